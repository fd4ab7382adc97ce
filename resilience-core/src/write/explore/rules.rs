//! Calls the real `decide`, `apply`, `weigh`, `delivery` and `make_way`, and remembers their answers.
//!
//! The clock stands still and the writes grow older, so that states do not differ by the time of day.

use std::time::{Duration, UNIX_EPOCH};

use foldhash::HashMap;

use super::scenario::{Ask, Mistake, SETTLING, Scenario, TOOLS, Verify, write_id};
use super::world::{Checked, Invariant};
use crate::error::{Ending, Signal, ToolError};
use crate::id::Id;
use crate::output::{Output, Verdict};
use crate::time::Timestamp;
use crate::write::apply::{Event, apply};
use crate::write::decide::{Decision, Link, decide, delivery};
use crate::write::verify::{Proof, weigh};
use crate::write::{Claim, Finding, Intent, Purpose, Refusal, Requester, Write};

// The only moments that a write can name, in seconds.
const LONG_AGO: u64 = 0;
const SETTLED: u64 = 9_000;
const JUST_NOW: u64 = 9_998;
const NOW: u64 = 10_000;
const TIMEOUT: u64 = 10_005;

fn at(seconds: u64) -> Timestamp {
    (UNIX_EPOCH + Duration::from_secs(seconds)).into()
}

/// One content of a write. Equal contents have equal records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Record(u32);

pub(super) struct Facts {
    pub(super) write: Write,
    pub(super) id: u8,
    pub(super) tool: u8,
    /// A bit for each claim.
    pub(super) claims: u128,
    /// The write whose effect its result names.
    pub(super) source: Option<u8>,
    pub(super) has_time_left: bool,
}

/// A [`Decision`], with the records that the gate's loop makes of it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Choice {
    Answer { read: Record, taken: Record, delivered: Option<Record> },
    Wait { is_for_attempt: bool },
    Verify { read: Record, is_patient: bool },
    Refuse { read: Record, refusal: Refusal, delivered: Option<Record> },
    Undo(Record),
    Store(Record),
    EndDelivery(Record),
    Redirect(Record),
    Start(Option<Record>),
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Change {
    Start(Ask),
    End(Reply),
    Deliver,
    Interrupt,
    /// The application says which effect it made, if any.
    Settle(Option<u8>),
    Age {
        by_an_hour: bool,
    },
}

/// How an attempt ends for its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reply {
    Success,
    Unfit,
    Refused,
    Answered,
    Unclear,
    Lost,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Weighed {
    Store(Record),
    TooEarly,
    Nothing,
}

pub(super) struct Rules {
    pub(super) scenario: Scenario,
    facts: Vec<Facts>,
    records: HashMap<String, Record>,
    claim_bits: HashMap<Id, u128>,
    sought: HashMap<(u8, u8, bool), u128>,
    choices: HashMap<(Ask, Vec<Record>), Checked<Choice>>,
    changes: HashMap<(Option<Record>, Change), Checked<Record>>,
    proofs: HashMap<(Record, Option<u8>, Vec<Record>), Checked<Weighed>>,
}

impl std::ops::Index<Record> for Rules {
    type Output = Facts;

    fn index(&self, record: Record) -> &Facts {
        &self.facts[record.0 as usize]
    }
}

impl Rules {
    pub(super) fn new(scenario: Scenario) -> Self {
        let (facts, records, claim_bits, sought, choices, changes, proofs) = Default::default();
        Self { scenario, facts, records, claim_bits, sought, choices, changes, proofs }
    }

    /// The claims whose owners concern `ask`.
    pub(super) fn sought(&mut self, ask: Ask) -> u128 {
        let key = (ask.who, ask.tool, ask.is_redirected);
        if !self.sought.contains_key(&key) {
            let requester = self.scenario.requester(ask.who.into());
            let bits = self.bits(self.scenario.intent(ask, &requester).sought());
            self.sought.insert(key, bits);
        }
        self.sought[&key]
    }

    pub(super) fn decide(&mut self, ask: Ask, holders: Vec<Record>) -> Checked<Choice> {
        let key = (ask, holders);
        if let Some(known) = self.choices.get(&key) {
            return *known;
        }
        let choice = self.choose(ask, &key.1);
        *self.choices.entry(key).or_insert(choice)
    }

    fn choose(&mut self, ask: Ask, holders: &[Record]) -> Checked<Choice> {
        let writes: Vec<_> = holders.iter().map(|&holder| self[holder].write.clone()).collect();
        let requester = self.scenario.requester(ask.who.into());
        let mut wanted = self.intent(ask, writes.first(), &requester);
        for (&holder, write) in holders.iter().zip(&writes) {
            if ask.verified >> self[holder].id & 1 == 1 {
                wanted.mark_verified(write);
            }
        }
        let read = |write: &Write| holders[writes.iter().position(|it| it.id == write.id).unwrap()];
        Ok(match decide(&wanted, &writes, at(NOW)) {
            Decision::Answer(write) => {
                let taken = self.apply(write, Event::Taken(&wanted))?;
                let after = self[taken].write.clone();
                let delivered = delivery(&wanted, &after).map(|event| self.apply(&after, event));
                Choice::Answer { read: read(write), taken, delivered: delivered.transpose()? }
            }
            Decision::Wait(_, until) => Choice::Wait { is_for_attempt: until.is_none() },
            Decision::Verify { write, is_patient } => {
                Choice::Verify { read: read(write), is_patient }
            }
            Decision::Refuse(write, refusal) => {
                let event = match self.scenario.makes(Mistake::AnyoneReleasesNews) {
                    true => Event::Released(write.claims.iter().map(|claim| claim.id).collect()),
                    false => Link::between(&wanted, write).make_way(),
                };
                let delivered = (refusal == Refusal::Happened).then(|| self.apply(write, event));
                Choice::Refuse { read: read(write), refusal, delivered: delivered.transpose()? }
            }
            Decision::Undo(write) => Choice::Undo(read(write)),
            Decision::Record(write, event) => Choice::Store(self.apply(write, event)?),
            Decision::EndDelivery(write) => Choice::EndDelivery(read(write)),
            Decision::Redirect(write) => Choice::Redirect(read(write)),
            Decision::Start(write) => Choice::Start(write.map(read)),
            Decision::Nothing => Choice::Nothing,
        })
    }

    fn intent<'a>(&self, ask: Ask, about: Option<&'a Write>, by: &'a Requester) -> Intent<'a> {
        match about.filter(|_| ask.is_rollback()) {
            Some(write) => {
                let intent = Intent::about(write, ask.purpose, by);
                Intent { settling: SETTLING, can_wait: ask.can_wait, ..intent }
            }
            None => self.scenario.intent(ask, by),
        }
    }

    /// What becomes of a record. Only a start can do without one.
    pub(super) fn change(&mut self, record: Option<Record>, change: Change) -> Checked<Record> {
        if let Some(known) = self.changes.get(&(record, change)) {
            return *known;
        }
        let changed = match (record, change) {
            (_, Change::Start(ask)) => self.start(record, ask),
            (Some(record), Change::End(reply)) => self.end(record, reply),
            (Some(record), Change::Deliver) => {
                Ok(self.record(self[record].write.clone().delivered(at(NOW))))
            }
            (Some(record), Change::Interrupt) => {
                Ok(self.record(self[record].write.clone().interrupted(at(NOW))))
            }
            (Some(record), Change::Settle(source)) => {
                let settled = self[record].write.clone().settled(verdict(source), at(NOW));
                settled.map(|write| self.record(write)).map_err(|_| Invariant::NothingIllegal)
            }
            (Some(record), Change::Age { by_an_hour }) => {
                let ends = match self[record].write.ends {
                    ends if by_an_hour || ends == Some(at(LONG_AGO)) => LONG_AGO,
                    ends if ends == Some(at(TIMEOUT)) => JUST_NOW,
                    _ => SETTLED,
                };
                Ok(self.record(Write { ends: Some(at(ends)), ..self[record].write.clone() }))
            }
            (None, _) => unreachable!(),
        };
        *self.changes.entry((record, change)).or_insert(changed)
    }

    fn start(&mut self, record: Option<Record>, ask: Ask) -> Checked<Record> {
        let write = record.map(|record| self[record].write.clone());
        let requester = self.scenario.requester(ask.who.into());
        let (wanted, ends) = (self.intent(ask, write.as_ref(), &requester), Some(at(TIMEOUT)));
        let event = match ask.purpose {
            Purpose::Undo => Event::UndoStarted(&wanted, ends),
            _ => Event::Started(&wanted, ends),
        };
        self.apply(&write.clone().unwrap_or_else(|| wanted.draft(at(NOW))), event)
    }

    fn end(&mut self, record: Record, reply: Reply) -> Checked<Record> {
        let (write, result) = (self[record].write.clone(), receipt(self[record].id));
        let error = |signal| ToolError::new(signal, "it failed");
        let failed = |ending, signal| Event::Failed(ending, Some(error(signal)));
        let event = match reply {
            Reply::Success => Event::Succeeded(Some(&result)),
            Reply::Unfit => Event::Unfit(result.clone(), error(Signal::Unknown)),
            Reply::Refused => failed(Ending::Refused, Signal::Transient),
            Reply::Answered => failed(Ending::Answered, Signal::Rejected),
            Reply::Unclear => failed(Ending::Unclear, Signal::Unknown),
            Reply::Lost if self.scenario.makes(Mistake::TakesLostForRefused) => {
                failed(Ending::Refused, Signal::Transient)
            }
            Reply::Lost => Event::INTERRUPTED,
        };
        self.apply(&write, event)
    }

    /// Weighs a lookup that has seen the effect of the write `source`, or none.
    pub(super) fn weigh(
        &mut self,
        record: Record,
        source: Option<u8>,
        family: Vec<Record>,
    ) -> Checked<Weighed> {
        let key = (record, source, family);
        if let Some(known) = self.proofs.get(&key) {
            return *known;
        }
        let write = self[record].write.clone();
        let family: Vec<_> = key.2.iter().map(|&other| self[other].write.clone()).collect();
        let is_exact = self.scenario.verify == Verify::ByKey;
        let finding = Finding { verdict: verdict(source), is_exact, objection: None };
        let is_hasty = self.scenario.makes(Mistake::BelievesEarlyLookups);
        let looked = if is_hasty { write.settles_at() } else { at(NOW) };
        let weighed = match weigh(&write, finding, &family, looked) {
            Proof::Event(event) => self.apply(&write, event).map(Weighed::Store),
            Proof::TooEarly(_) => Ok(Weighed::TooEarly),
            Proof::Nothing => Ok(Weighed::Nothing),
        };
        *self.proofs.entry(key).or_insert(weighed)
    }

    fn apply(&mut self, write: &Write, event: Event<'_>) -> Checked<Record> {
        let mut write = apply(write.clone(), event, at(NOW)).or(Err(Invariant::NothingIllegal))?;
        write.is_shared &= !self.scenario.makes(Mistake::ForgetsWhoTookAResult);
        Ok(self.record(write))
    }

    fn record(&mut self, mut write: Write) -> Record {
        write.ends = write.ends.map(|ends| if ends == at(NOW) { at(JUST_NOW) } else { ends });
        write.claims.sort_by_key(|claim| claim.id);
        let next = Record(self.facts.len() as u32);
        let record = *self.records.entry(format!("{write:?}")).or_insert(next);
        if record == next {
            let facts = Facts {
                id: u8::from_str_radix(&write.id.to_string(), 16).unwrap(),
                tool: TOOLS.iter().position(|tool| *tool == write.tool).unwrap() as u8,
                claims: self.bits(write.claims.iter().copied()),
                source: write.result.as_ref().and_then(|result| result.text().parse().ok()),
                has_time_left: write.ends == Some(at(TIMEOUT)),
                write,
            };
            debug_assert_eq!(write_id(facts.id), facts.write.id);
            self.facts.push(facts);
        }
        record
    }

    fn bits(&mut self, claims: impl Iterator<Item = Claim>) -> u128 {
        claims.fold(0, |bits, claim| {
            let next = 1 << self.claim_bits.len();
            bits | *self.claim_bits.entry(claim.id).or_insert(next)
        })
    }
}

/// The result that names the effect of this write.
fn receipt(write: u8) -> Output {
    Output::plain(write.to_string())
}

fn verdict(source: Option<u8>) -> Verdict<Output> {
    source.map_or(Verdict::DidNotHappen, |source| Verdict::Happened(receipt(source)))
}
