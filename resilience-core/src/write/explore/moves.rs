//! All that can happen next in a state, and which of it counts as a mishap.

use super::driver::Driver;
use super::rules::{Change, Choice, Reply, Rules};
use super::scenario::Place;
use super::state::{Stage, State, Told};
use super::world::{Checked, Fate, Invariant, require};
use crate::write::WriteState;

/// How often each caller calls. It calls again only if it has had no result.
const CALLS: [u8; 2] = [2, 1];

/// A fresh call may be told of so many earlier writes before it runs.
const LAST_CALL: u8 = 6;

const ENDINGS: [(Reply, Fate); 9] = [
    (Reply::Success, Fate::Landed),
    (Reply::Refused, Fate::NoEffect),
    (Reply::Lost, Fate::NoEffect),
    (Reply::Lost, Fate::Landed),
    (Reply::Lost, Fate::InFlight),
    (Reply::Answered, Fate::NoEffect),
    (Reply::Unclear, Fate::NoEffect),
    (Reply::Unclear, Fate::Landed),
    (Reply::Unfit, Fate::Landed),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    By(usize, Act),
    TimePasses,
    AnHourPasses,
    Lands {
        write: u8,
    },
    ApplicationSettles {
        write: u8,
    },
    /// The closing check: all doubts are settled, and this caller makes a fresh call.
    FreshCall(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Act {
    Calls,
    Reads,
    StopsWaiting,
    LooksUp,
    CannotTell,
    Swaps,
    Sends(Reply, Fate),
    Stores,
    StoresAndRetries,
    RecordsTheStep,
    Delivers,
    IsDropped,
    Crashes,
    Resumes,
    RollsBack,
}

impl Move {
    pub(super) fn is_inside_the_gate(self) -> bool {
        matches!(self, Self::By(_, Act::Reads | Act::LooksUp | Act::Swaps))
    }
}

pub(super) struct Successor {
    pub(super) step: Move,
    pub(super) is_mishap: bool,
    pub(super) state: Checked<State>,
}

impl State {
    /// Whether both callers have ended, and the closing check is over or has nobody to make it.
    pub(super) fn is_final(&self, rules: &Rules) -> bool {
        let is_served = |who: usize| {
            matches!(self.callers[who].stage, Stage::Idle(Some(Told::Success(_) | Told::KeyUsed)))
        };
        let is_closed = self.is_closed_to(1, rules) && self.callers[0].is_idle();
        self.newcomer.map_or(is_closed, is_served)
    }

    fn is_closed_to(&self, who: usize, rules: &Rules) -> bool {
        self.is_rolled_back && rules.scenario.shares_run(0, who)
    }

    pub(super) fn successors(&self, allows_mishaps: bool, rules: &mut Rules) -> Vec<Successor> {
        let mut successors = Vec::new();
        if self.is_final(rules) {
            return successors;
        }
        let allows_mishaps = allows_mishaps && self.newcomer.is_none();
        let mut offer = |step, is_mishap: bool, rules: &mut Rules| {
            if is_mishap && !allows_mishaps {
                return false;
            }
            let mut next = self.clone();
            let state = next.make(step, rules).and_then(|()| next.check_ledger(rules));
            let is_change = state.is_err() || next != *self;
            successors.extend(is_change.then(|| Successor {
                step,
                is_mishap,
                state: state.map(|()| next),
            }));
            is_change
        };
        let mut is_anyone_busy = false;
        for who in (0..2).filter(|&who| self.newcomer.is_none_or(|newcomer| newcomer == who)) {
            let is_at_rest = matches!(self.callers[who].stage, Stage::Idle(_) | Stage::Resume);
            for (act, is_mishap) in self.acts(who, rules) {
                let is_possible = offer(Move::By(who, act), is_mishap, rules);
                is_anyone_busy |= is_possible && !is_mishap && !is_at_rest;
            }
        }
        // An attempt never outlasts its timeout. A caller that stalls anywhere else is a mishap.
        if self.callers.iter().all(|caller| caller.stage != Stage::Send) {
            offer(Move::TimePasses, is_anyone_busy, rules);
            if rules.scenario.place == Place::OtherConversation && !is_anyone_busy {
                offer(Move::AnHourPasses, true, rules);
            }
        }
        for deed in &self.deeds {
            if deed.fate == Fate::InFlight || deed.compensation == Fate::InFlight {
                offer(Move::Lands { write: deed.write }, false, rules);
            }
        }
        for &record in self.ledger.iter().filter(|_| allows_mishaps) {
            if rules[record].write.is_in_doubt() {
                offer(Move::ApplicationSettles { write: rules[record].id }, true, rules);
            }
        }
        if self.newcomer.is_none() && self.callers.iter().all(|caller| caller.is_idle()) {
            for who in 0..2 {
                if !self.is_closed_to(who, rules) {
                    offer(Move::FreshCall(who), false, rules);
                }
            }
        }
        successors
    }

    /// What a caller can do, each with whether it is a mishap.
    fn acts(&self, who: usize, rules: &Rules) -> Vec<(Act, bool)> {
        let (caller, other) = (&self.callers[who], &self.callers[1 - who]);
        let is_in_rollback = self.is_closed_to(who, rules);
        let mut acts = match caller.stage {
            Stage::Idle(_) if self.newcomer.is_some() => return vec![(Act::Calls, false)],
            Stage::Idle(_) if is_in_rollback => return Vec::new(),
            Stage::Idle(told) => {
                let is_shared = rules.scenario.shares_run(0, 1);
                let is_up = !is_shared || other.stage != Stage::Resume;
                let is_quiet = !is_shared || other.is_idle();
                let is_open = matches!(told, Some(Told::NotDone | Told::InDoubt | Told::Nothing));
                let wants_more = !matches!(told, Some(Told::Success(_) | Told::KeyUsed));
                let acts = [
                    (Act::Calls, false, is_up && wants_more && caller.ask.call < CALLS[who]),
                    (Act::Resumes, told != Some(Told::Nothing), is_quiet && is_open),
                    (Act::RollsBack, false, is_quiet && who == 0 && told.is_some()),
                ];
                return acts.iter().filter(|act| act.2).map(|act| (act.0, act.1)).collect();
            }
            Stage::Resume => return vec![(Act::Resumes, false)],
            Stage::Read => vec![(Act::Reads, false), (Act::StopsWaiting, true)],
            Stage::LookUp { .. } => vec![(Act::LooksUp, false), (Act::CannotTell, true)],
            Stage::Swap(_) => vec![(Act::Swaps, false)],
            Stage::Send => {
                let is_call = caller.chores.is_empty();
                // The first call reaches a fallback for free, so that all mishaps can befall it there.
                let is_on_its_way = is_call
                    && (who, caller.ask.call, self.newcomer) == (0, 1, None)
                    && caller.ask.tool < rules.scenario.outages;
                let is_free =
                    |reply| reply == Reply::Success || reply == Reply::Refused && is_on_its_way;
                let endings = ENDINGS.iter().filter(|(reply, _)| is_call || *reply != Reply::Unfit);
                endings.map(|&(reply, fate)| (Act::Sends(reply, fate), !is_free(reply))).collect()
            }
            Stage::Store(Reply::Success) => vec![(Act::Stores, false)],
            Stage::Store(reply) => {
                vec![(Act::Stores, false), (Act::StoresAndRetries, reply == Reply::Refused)]
            }
            Stage::Record(..) => vec![(Act::RecordsTheStep, false)],
            Stage::Deliver(..) => vec![(Act::Delivers, false)],
        };
        acts.extend([(Act::Crashes, true), (Act::IsDropped, true)]);
        acts
    }

    fn make(&mut self, step: Move, rules: &mut Rules) -> Checked {
        match step {
            Move::By(who, act) => return self.act(who, act, rules),
            Move::TimePasses => self.age(false, rules)?,
            Move::AnHourPasses => self.age(true, rules)?,
            Move::Lands { write } => {
                let deed = self.deed(write).unwrap();
                let is_compensation = deed.compensation == Fate::InFlight;
                *(if is_compensation { &mut deed.compensation } else { &mut deed.fate }) =
                    Fate::Landed;
            }
            Move::ApplicationSettles { write } => self.settle(write, rules)?,
            Move::FreshCall(who) => {
                self.age(false, rules)?;
                self.age(false, rules)?;
                for record in self.ledger.clone() {
                    self.settle(rules[record].id, rules)?;
                }
                self.newcomer = Some(who);
                self.callers[1 - who] = Self::new(&rules.scenario).callers[1 - who].clone();
                self.callers[who].ask.call = CALLS[0];
                Driver { state: self, rules, who }.call();
            }
        }
        Ok(())
    }

    /// The application tells the truth about a doubt, once there is one to tell.
    fn settle(&mut self, id: u8, rules: &mut Rules) -> Checked {
        let record = self.stored(id, rules).unwrap();
        let facts = &rules[record];
        let is_undo = matches!(facts.write.state, WriteState::Undoing | WriteState::UndoInDoubt);
        let fate = self.deed(id).map(|deed| if is_undo { deed.compensation } else { deed.fate });
        if facts.write.is_in_doubt() && !facts.has_time_left && fate != Some(Fate::InFlight) {
            let source = (fate == Some(Fate::Landed)).then_some(id);
            let settled = rules.change(Some(record), Change::Settle(source))?;
            self.put(settled, rules);
        }
        Ok(())
    }

    fn act(&mut self, who: usize, act: Act, rules: &mut Rules) -> Checked {
        let (stage, call) = (self.callers[who].stage, self.callers[who].ask.call);
        if act == Act::Calls && self.newcomer.is_some() {
            let is_news = matches!(stage, Stage::Idle(Some(Told::Happened(_))));
            require(is_news && call < LAST_CALL, Invariant::HonestWorkRuns)?;
        }
        let mut driver = Driver { state: self, rules, who };
        match (act, stage) {
            (Act::Calls, _) => {
                driver.call();
                driver.read()?;
            }
            (Act::Reads, _) => _ = driver.read()?,
            (Act::StopsWaiting, _) => {
                let before = driver.state.clone();
                match driver.read()? {
                    Choice::Wait { is_for_attempt: true } => {
                        self.callers[who].asking().can_wait = false;
                    }
                    _ => *self = before,
                }
            }
            (Act::LooksUp, Stage::LookUp { is_patient }) => driver.look_up(is_patient)?,
            (Act::CannotTell, _) => driver.mark_verified(),
            (Act::Swaps, Stage::Swap(sequel)) => driver.compare_and_swap(sequel)?,
            (Act::Sends(reply, fate), _) => driver.send(reply, fate),
            (_, Stage::Store(reply)) if matches!(act, Act::Stores | Act::StoresAndRetries) => {
                driver.store(reply, act == Act::StoresAndRetries)?;
            }
            (Act::RecordsTheStep, Stage::Record(told, receipt)) => driver.record(told, receipt)?,
            (Act::Delivers, Stage::Deliver(told, receipt)) => driver.deliver(told, receipt)?,
            (Act::IsDropped, _) => driver.drop_call()?,
            (Act::Crashes, _) => {
                driver.stop(Stage::Resume);
                if rules.scenario.shares_run(0, 1) {
                    Driver { state: self, rules, who: 1 - who }.stop(Stage::Resume);
                }
            }
            (Act::Resumes, _) => driver.resume()?,
            (Act::RollsBack, _) => driver.roll_back(),
            _ => unreachable!("{act:?} at {stage:?}"),
        }
        Ok(())
    }
}
