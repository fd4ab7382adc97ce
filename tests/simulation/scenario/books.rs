//! The record of all that happened outside the library. The oracle reads nothing else.

use std::borrow::Cow;
use std::time::Duration;

use fastrand::Rng;
use resilience::journal::{Write, WriteState};
use resilience::{Conversation, Report, Timestamp};
use serde::{Deserialize, Serialize};

use super::plan::{Ask, Item};

/// Orders events, of which many share one moment on a paused clock.
pub(crate) type Tick = u64;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Books {
    pub(crate) seed: u64,
    pub(crate) tick: Tick,
    /// When they were last saved.
    pub(crate) saved: Option<Timestamp>,
    pub(crate) is_calm: bool,
    pub(crate) calls: Vec<Call>,
    /// The receipt of an effect is the position of the attempt that had it.
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) undos: Vec<Undoing>,
    pub(crate) reports: Vec<Account>,
    /// The journal's writes when all was over.
    pub(crate) journal: Vec<Listed>,
    pub(crate) places: Vec<Place>,
    pub(crate) kills: Vec<Tick>,
    /// Who saw another conversation's private words.
    pub(crate) leaks: Vec<RunId>,
    /// Stops that nothing in the scenario calls for.
    pub(crate) stops: Vec<String>,
    /// The features that came into play, and when.
    pub(crate) marks: Vec<(Tick, Cow<'static, str>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunId {
    pub(crate) conversation: usize,
    pub(crate) turn: usize,
}

/// One call of a script, however often a resumed run asks for it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) run: RunId,
    pub(crate) batch: usize,
    pub(crate) position: usize,
    pub(crate) ask: Ask,
    pub(crate) began: Tick,
    pub(crate) began_at: Timestamp,
    /// Whether it got as far as the tool's own code.
    pub(crate) has_run: bool,
    pub(crate) heard: Vec<Heard>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Heard {
    pub(crate) tick: Tick,
    pub(crate) at: Timestamp,
    pub(crate) is_success: bool,
    pub(crate) text: String,
}

/// A request on its way to the service, and back.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Transit {
    pub(crate) run: RunId,
    pub(crate) key: String,
    pub(crate) sent: Tick,
    pub(crate) sent_at: Timestamp,
    /// When its sender stopped waiting.
    pub(crate) ended: Option<(Tick, Timestamp)>,
    pub(crate) ending: Ending,
    pub(crate) lands: Option<Timestamp>,
    /// How long it can outlast its sender.
    pub(crate) lag: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Succeeded,
    Refused,
    Answered,
    Unclear,
    Lost,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) transit: Transit,
    pub(crate) batch: usize,
    pub(crate) called: usize,
    pub(crate) tool: usize,
    pub(crate) item: Item,
    /// The earlier effect that the service knows under this idempotency key.
    pub(crate) repeats: Option<usize>,
    /// A lookup, the application or a result that was turned down has said that it happened.
    pub(crate) was_found: bool,
    /// When the application said that it did not happen, or that it has been undone.
    pub(crate) dismissed: Option<Tick>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Undoing {
    pub(crate) transit: Transit,
    pub(crate) receipt: Option<usize>,
    /// The idempotency key of the write.
    pub(crate) write: String,
}

/// A run's report.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) run: RunId,
    pub(crate) at: Timestamp,
    /// It is that of a rollback with no fault and no doubt in its way.
    pub(crate) is_of_calm_rollback: bool,
    pub(crate) writes: Vec<Listed>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub(crate) key: String,
    pub(crate) state: WriteState,
}

/// How far a conversation has come, as its application would store it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) turn: usize,
    pub(crate) batch: usize,
    pub(crate) conversation: Conversation,
    pub(crate) rolled_back: Vec<usize>,
    /// What it asks for once the faults are over.
    pub(crate) unfinished: Option<Vec<Ask>>,
}

impl std::fmt::Debug for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rolled back {:?}, unfinished {:?}", self.rolled_back, self.unfinished)
    }
}

impl Books {
    pub(crate) fn next_tick(&mut self) -> Tick {
        self.tick += 1;
        self.tick
    }

    pub(crate) fn dice(&mut self) -> Rng {
        Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ self.next_tick()).fork()
    }

    pub(crate) fn mark(&mut self, feature: &'static str) {
        self.marks.push((self.tick, feature.into()));
    }

    /// The attempts that have an effect, now or later, with their receipts.
    pub(crate) fn effects(&self) -> impl Iterator<Item = (usize, &Attempt)> {
        self.attempts.iter().enumerate().filter(|(_, attempt)| attempt.transit.lands.is_some())
    }

    pub(crate) fn effect_of(&self, key: &str) -> Option<(usize, &Attempt)> {
        self.effects().find(|(_, effect)| effect.transit.key == key)
    }

    pub(crate) fn undos_of(&self, receipt: usize) -> impl Iterator<Item = &Transit> {
        let undos = self.undos.iter().filter(move |undo| undo.receipt == Some(receipt));
        undos.map(|undo| &undo.transit)
    }

    pub(crate) fn is_undone(&self, receipt: usize, at: Timestamp) -> bool {
        self.undos_of(receipt).any(|undo| undo.has_landed(at))
    }

    pub(crate) fn stands(&self, receipt: usize, at: Timestamp) -> bool {
        self.attempts[receipt].transit.has_landed(at) && !self.is_undone(receipt, at)
    }

    /// Notes that the calls of a batch are being made.
    pub(crate) fn begin(&mut self, run: RunId, batch: usize, asks: &[(usize, &Ask)]) {
        self.places[run.conversation].batch = batch;
        for &(position, ask) in asks {
            if self.call(run, batch, position).is_none() {
                let (began, began_at, ask) = (self.next_tick(), Timestamp::now(), ask.clone());
                let (has_run, heard) = (false, Vec::new());
                self.calls.push(Call {
                    run,
                    batch,
                    position,
                    ask,
                    began,
                    began_at,
                    has_run,
                    heard,
                });
            }
        }
    }

    pub(crate) fn call(&mut self, run: RunId, batch: usize, position: usize) -> Option<&mut Call> {
        let is_it =
            |call: &&mut Call| (call.run, call.batch, call.position) == (run, batch, position);
        self.calls.iter_mut().find(is_it)
    }

    /// Notes what a caller was told, unless it has heard just that before.
    pub(crate) fn hear(&mut self, call: (RunId, usize, usize), is_success: bool, text: &str) {
        let (tick, at) = (self.next_tick(), Timestamp::now());
        let heard = &mut self.call(call.0, call.1, call.2).expect("a call that began").heard;
        if heard.iter().all(|heard| heard.text != text) {
            heard.push(Heard { tick, at, is_success, text: text.to_owned() });
        }
    }

    pub(crate) fn file(&mut self, run: RunId, report: &Report) {
        let writes = [&report.doubts, &report.standing, &report.undone].into_iter().flatten();
        let (at, writes) = (Timestamp::now(), writes.map(Listed::from).collect());
        let is_rollback = self.places[run.conversation].rolled_back.contains(&run.turn);
        let is_of_calm_rollback = self.is_calm && is_rollback;
        self.reports.push(Account { run, at, is_of_calm_rollback, writes });
    }
}

impl Transit {
    pub(crate) fn has_landed(&self, at: Timestamp) -> bool {
        self.lands.is_some_and(|lands| lands <= at)
    }

    /// Its sender has stopped waiting, so it lands within its lag if it ever does.
    pub(crate) fn end(&mut self, tick: Tick, at: Timestamp) {
        self.ended.get_or_insert((tick, at));
        self.lands = self.lands.map(|lands| lands.min(at.after(self.lag)));
    }
}

impl Heard {
    pub(crate) fn receipt(&self) -> Option<usize> {
        receipt_in(&self.text)
    }

    /// The call was refused, because an earlier one turned out to have happened.
    pub(crate) fn is_news(&self) -> bool {
        self.text.contains("did happen")
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.text.contains("stored result")
    }

    pub(crate) fn is_doubt(&self) -> bool {
        self.text.contains("may have happened")
    }

    pub(crate) fn is_used_key(&self) -> bool {
        self.text.contains("already done for this")
    }

    pub(crate) fn is_duplicate(&self) -> bool {
        self.text.contains("An identical call stands earlier")
    }

    pub(crate) fn is_cut_short(&self) -> bool {
        self.text.starts_with("The run stopped")
    }
}

impl From<&Write> for Listed {
    fn from(write: &Write) -> Self {
        Self { key: write.id.to_string(), state: write.state }
    }
}

impl RunId {
    pub(crate) fn name(self) -> String {
        format!("{}-{}", self.conversation, self.turn)
    }

    pub(crate) fn parse(name: &str) -> Self {
        let (conversation, turn) = name.split_once('-').unwrap();
        Self { conversation: conversation.parse().unwrap(), turn: turn.parse().unwrap() }
    }
}

pub(crate) fn receipt(number: usize) -> String {
    format!("receipt {number}")
}

pub(crate) fn receipt_in(text: &str) -> Option<usize> {
    text.split_once("receipt ")?
        .1
        .split(|letter: char| !letter.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}
