//! One state of the whole system, and the ledger's part in it.

use std::fmt::Write as _;

use super::rules::{Change, Record, Reply, Rules};
use super::scenario::{Ask, Mistake, Scenario, TOOLS};
use super::world::{Checked, Deed, Fate, Invariant, require};
use crate::write::WriteState;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct State {
    /// In the order in which each write was last stored as running.
    pub(super) ledger: Vec<Record>,
    pub(super) deeds: Vec<Deed>,
    pub(super) callers: [Caller; 2],
    /// The first caller's run has begun its rollback.
    pub(super) is_rolled_back: bool,
    /// In the closing check: who makes the fresh call.
    pub(super) newcomer: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Caller {
    pub(super) stage: Stage,
    pub(super) ask: Ask,
    /// Writes to resolve or undo before the call goes on, the next one last.
    pub(super) chores: Vec<Ask>,
    pub(super) held: Option<Held>,
}

/// What a caller does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// It has yet to call, or may call again after this outcome.
    Idle(Option<Told>),
    Read,
    LookUp {
        is_patient: bool,
    },
    Swap(Sequel),
    /// It has a permit.
    Send,
    Store(Reply),
    Record(Told, Receipt),
    Deliver(Told, Receipt),
    Resume,
}

impl Stage {
    /// Whether the caller has a permit, or the receipt that it became.
    pub(super) fn is_under_way(self) -> bool {
        use Stage::*;
        matches!(self, Send | Store(_) | Record(_, Receipt::Success) | Deliver(_, Receipt::Success))
    }
}

/// What a swap is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sequel {
    Start,
    Read,
    MarkVerified,
    Answer { delivered: Option<Record> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Told {
    /// With the write whose effect the result names.
    Success(Option<u8>),
    /// Not run, because this other write happened.
    Happened(u8),
    KeyUsed,
    NotDone,
    InDoubt,
    /// The call was dropped.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Receipt {
    Empty,
    /// Stores the held record once the outcome is delivered.
    IfDelivered,
    /// The held record is a success that awaits its delivery.
    Success,
}

/// A caller's own copy of a write. Every put has a new version, so flags can stand for versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Held {
    pub(super) id: u8,
    /// A new write has none.
    pub(super) record: Option<Record>,
    pub(super) is_stale: bool,
    /// Another attempt has begun since it was read.
    pub(super) is_superseded: bool,
}

impl Caller {
    /// What the gate is being asked.
    pub(super) fn asking(&mut self) -> &mut Ask {
        self.chores.last_mut().unwrap_or(&mut self.ask)
    }

    pub(super) fn is_idle(&self) -> bool {
        matches!(self.stage, Stage::Idle(_))
    }

    pub(super) fn record(&self) -> Record {
        self.held.and_then(|held| held.record).unwrap()
    }

    pub(super) fn turn_to(&mut self, stage: Stage) {
        (self.stage, self.held) = (stage, None);
    }

    pub(super) fn hold(&mut self, stage: Stage, record: Record, rules: &Rules) {
        let (id, record) = (rules[record].id, Some(record));
        self.stage = stage;
        self.held = Some(Held { id, record, is_stale: false, is_superseded: false });
    }

    /// Changes its copy, which stays as fresh or as stale as it was.
    pub(super) fn amend(&mut self, record: Record) {
        self.held.as_mut().unwrap().record = Some(record);
    }
}

impl State {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let caller = |who| {
            let ask = Ask::new(scenario, who, 0);
            Caller { stage: Stage::Idle(None), ask, chores: Vec::new(), held: None }
        };
        let (ledger, deeds, callers) = (Vec::new(), Vec::new(), [caller(0), caller(1)]);
        Self { ledger, deeds, callers, is_rolled_back: false, newcomer: None }
    }

    pub(super) fn stored(&self, id: u8, rules: &Rules) -> Option<Record> {
        self.ledger.iter().copied().find(|&record| rules[record].id == id)
    }

    pub(super) fn deed(&mut self, write: u8) -> Option<&mut Deed> {
        self.deeds.iter_mut().find(|deed| deed.write == write)
    }

    /// The lowest of this caller's numbers that nothing refers to.
    pub(super) fn unused_id(&self, who: usize, rules: &Rules) -> u8 {
        let is_used = |id: u8| {
            let refers = |caller: &Caller| {
                caller.held.is_some_and(|held| held.id == id)
                    || caller.chores.iter().chain([&caller.ask]).any(|ask| ask.own == Some(id))
            };
            self.stored(id, rules).is_some()
                || self.deeds.iter().any(|deed| deed.write == id)
                || self.callers.iter().any(refers)
        };
        (who as u8..16).step_by(2).find(|&id| !is_used(id)).unwrap()
    }

    /// Stores `record` in place of the version that a caller holds, as `Ledger::put` does.
    pub(super) fn swap(&mut self, who: usize, record: Record, rules: &Rules) -> bool {
        let held = self.callers[who].held.unwrap();
        let is_current = !held.is_stale || rules.scenario.makes(Mistake::PutIgnoresTheVersion);
        let is_stored = is_current && self.put(record, rules);
        self.callers[who].held = Some(Held { record: Some(record), is_stale: !is_stored, ..held });
        is_stored
    }

    /// Stores `record` in place of the latest version, unless another write owns one of its claims.
    pub(super) fn put(&mut self, record: Record, rules: &Rules) -> bool {
        let new = &rules[record];
        let is_rival =
            |&old: &Record| rules[old].id != new.id && rules[old].claims & new.claims != 0;
        if self.ledger.iter().any(is_rival) {
            return false;
        }
        let is_start = new.write.state == WriteState::Running;
        let place = self.ledger.iter().position(|&old| rules[old].id == new.id);
        place.map(|place| self.ledger.remove(place));
        if !new.write.is_void() {
            self.ledger.insert(place.filter(|_| !is_start).unwrap_or(self.ledger.len()), record);
        }
        for caller in &mut self.callers {
            if let Some(held) = caller.held.as_mut().filter(|held| held.id == new.id) {
                (held.is_stale, held.is_superseded) = (true, held.is_superseded || is_start);
            }
            for ask in caller.chores.iter_mut().chain([&mut caller.ask]).filter(|_| is_start) {
                ask.verified &= !(1 << new.id);
            }
        }
        true
    }

    /// Lets the timeout of what runs pass, and the settling time of all else.
    pub(super) fn age(&mut self, by_an_hour: bool, rules: &mut Rules) -> Checked {
        let mut deeds = std::mem::take(&mut self.deeds);
        for deed in &mut deeds {
            let stored = self.stored(deed.write, rules);
            if by_an_hour || !stored.is_some_and(|record| rules[record].has_time_left) {
                for fate in [&mut deed.fate, &mut deed.compensation] {
                    *fate = if *fate == Fate::InFlight { Fate::NoEffect } else { *fate };
                }
            }
            deed.is_an_hour_old |= by_an_hour;
        }
        deeds.retain(|deed| deed.fate != Fate::NoEffect);
        self.deeds = deeds;
        let copies = self.callers.iter_mut().flat_map(|caller| {
            let delivered = match &mut caller.stage {
                Stage::Swap(Sequel::Answer { delivered }) => delivered.as_mut(),
                _ => None,
            };
            caller.held.as_mut().and_then(|held| held.record.as_mut()).into_iter().chain(delivered)
        });
        for record in self.ledger.iter_mut().chain(copies) {
            *record = rules.change(Some(*record), Change::Age { by_an_hour })?;
        }
        Ok(())
    }

    pub(super) fn check_ledger(&self, rules: &Rules) -> Checked {
        let is_shown = |deed: &Deed| {
            let state = self.stored(deed.write, rules).map(|record| rules[record].write.state);
            match state {
                None | Some(WriteState::NotDone) => false,
                Some(WriteState::Undoing | WriteState::UndoInDoubt) => true,
                Some(WriteState::Undone) => deed.compensation == Fate::Landed,
                Some(_) => deed.compensation == Fate::NoEffect,
            }
        };
        let mut landed = self.deeds.iter().filter(|deed| deed.fate == Fate::Landed);
        require(landed.all(is_shown), Invariant::LedgerShowsEveryEffect)
    }

    /// The ledger and the effects, for a trace.
    pub(super) fn describe(&self, rules: &Rules) -> String {
        let mut text = String::new();
        for facts in self.ledger.iter().map(|&record| &rules[record]) {
            let (tool, write) = (TOOLS[usize::from(facts.tool)], &facts.write);
            let claims = write.claims.iter().map(|claim| match claim.reserved_for {
                _ if claim.is_key => "key",
                None if claim.is_wide => "tool",
                None => "call",
                Some(_) if claim.is_wide => "reserved tool",
                Some(_) => "reserved call",
            });
            let claims = claims.collect::<Vec<_>>().join(", ");
            _ = write!(text, " [write {} by {tool}: {:?}; {claims}]", facts.id, write.phase());
        }
        for deed in &self.deeds {
            let undone = if deed.compensation == Fate::Landed { ", undone" } else { "" };
            _ = write!(text, " (effect {}: {:?}{undone})", deed.write, deed.fate);
        }
        text
    }
}
