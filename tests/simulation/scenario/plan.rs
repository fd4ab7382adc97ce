//! What a seed decides beforehand: the tools, and what each conversation asks of them.

use std::time::Duration;

use fastrand::Rng;
use resilience::{Effect, Hold};
use serde::{Deserialize, Serialize};

/// The limit of an attempt, and so its settling time too.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) const HOUR: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) tools: Vec<Spec>,
    pub(crate) conversations: Vec<Script>,
    /// How many requests in a hundred meet a fault.
    pub(crate) fault_rate: u8,
    /// Whether the application settles doubts while the runs are under way.
    pub(crate) settles_early: bool,
}

#[derive(Debug)]
pub(crate) struct Spec {
    pub(crate) name: String,
    /// The tool that falls back on this one. Every tool can be called directly too.
    pub(crate) parent: Option<usize>,
    pub(crate) effect: Option<Effect>,
    pub(crate) stated_hold: Option<Hold>,
    pub(crate) is_keyed: bool,
    /// It refuses most requests, so that calls get deep into the chain.
    pub(crate) is_often_down: bool,
    pub(crate) lookup: Option<Lookup>,
    pub(crate) retries: u32,
    pub(crate) corrects: bool,
    pub(crate) has_policy: bool,
    pub(crate) has_before: bool,
    pub(crate) has_check: bool,
    pub(crate) compensates: bool,
    pub(crate) verifies_compensation: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lookup {
    ByArguments,
    ByIdempotencyKey,
}

/// A workflow has one turn. An agent continues its conversation in a new run for each turn.
#[derive(Debug)]
pub(crate) struct Script {
    pub(crate) is_agent: bool,
    pub(crate) is_scoped: bool,
    pub(crate) turns: Vec<Turn>,
}

#[derive(Clone, Debug)]
pub(crate) struct Turn {
    pub(crate) pause: Duration,
    /// The calls of a batch run in parallel, or stand in one reply of the model.
    pub(crate) batches: Vec<Vec<Ask>>,
    pub(crate) end: End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum End {
    Finish,
    RollBack,
    /// A workflow that is taken up again once the faults are over.
    StayOpen,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ask {
    pub(crate) tool: usize,
    pub(crate) item: Item,
    /// The same arguments in another order, which makes no other call.
    pub(crate) is_respelled: bool,
    /// It is made even if this turn has heard that the work is done.
    pub(crate) insists: bool,
}

/// The arguments of every tool. A key is the `work`, and a reworded call has other `words`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct Item {
    pub(crate) work: usize,
    pub(crate) words: String,
    pub(crate) is_corrected: bool,
}

/// Words that only this conversation uses, and that no other may see.
pub(crate) fn private_words(conversation: usize) -> String {
    format!("private words of {conversation}")
}

fn chance(dice: &mut Rng, percent: u8) -> bool {
    dice.u8(..100) < percent
}

impl Plan {
    pub(crate) fn new(seed: u64) -> Self {
        let dice = &mut Rng::with_seed(seed);
        let parent = |index| (index > 0 && chance(dice, 85)).then(|| dice.usize(..index));
        let parents: Vec<_> = (0..=seed as usize % 4).map(parent).collect();
        let spec = |index| Spec::new(index, &parents, dice);
        let tools: Vec<_> = (0..parents.len()).map(spec).collect();
        let count = dice.usize(1..=3);
        let conversations = (0..count).map(|index| Script::new(index, tools.len(), dice)).collect();
        Self { tools, conversations, fault_rate: dice.u8(20..80), settles_early: chance(dice, 40) }
    }

    /// Whether two conversations share keys and doubts.
    pub(crate) fn share(&self, one: usize, other: usize) -> bool {
        one == other || self.conversations[one].is_scoped && self.conversations[other].is_scoped
    }

    /// `tool` and the tools that fall back on it, nearest first.
    pub(crate) fn ancestry(&self, tool: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(tool), |&tool| self.tools[tool].parent)
    }

    /// Whether a call of `called` can end up at `tool`.
    pub(crate) fn leads_to(&self, called: usize, tool: usize) -> bool {
        self.ancestry(tool).any(|ancestor| ancestor == called)
    }
}

impl Spec {
    fn new(index: usize, parents: &[Option<usize>], dice: &mut Rng) -> Self {
        let falls_back = parents.contains(&Some(index));
        let is_in_chain = falls_back || parents[index].is_some();
        let (verb, effect) = match dice.u8(..if is_in_chain { 6 } else { 9 }) {
            0..4 => ("tool", Some(Effect::Write)),
            4..6 => ("tool", Some(Effect::Idempotent)),
            6 => ("send", None),
            _ => ("booking", None),
        };
        let is_write = effect == Some(Effect::Write);
        let holds = [None, Some(Hold::Tool), Some(Hold::Call), Some(Hold::None)];
        let stated_hold = dice.choice(holds).flatten().filter(|_| is_write);
        // With no hold, identical writes overlap, and their arguments cannot tell them apart.
        let lookup = match stated_hold != Some(Hold::None) && dice.bool() {
            true => Lookup::ByArguments,
            false => Lookup::ByIdempotencyKey,
        };
        let lookup = (is_write && falls_back || chance(dice, 50)).then_some(lookup);
        let may_retry = verb != "send" && (!is_write || lookup.is_some());
        let compensates = chance(dice, 80);
        Self {
            name: format!("{verb}_{index}"),
            parent: parents[index],
            effect,
            stated_hold,
            is_keyed: chance(dice, 35),
            is_often_down: is_in_chain && chance(dice, if falls_back { 50 } else { 20 }),
            lookup,
            retries: if may_retry && chance(dice, 50) { dice.u32(1..3) } else { 0 },
            corrects: chance(dice, 30),
            has_policy: chance(dice, 25),
            has_before: chance(dice, 20),
            has_check: chance(dice, 20),
            compensates,
            verifies_compensation: compensates && dice.bool(),
        }
    }

    /// What a lost call without a key holds back, as the manual has it.
    pub(crate) fn hold(&self) -> Hold {
        let is_plainly_a_write =
            self.effect == Some(Effect::Write) || self.name.starts_with("send");
        self.stated_hold.unwrap_or(if is_plainly_a_write { Hold::Tool } else { Hold::Call })
    }
}

impl Script {
    fn new(conversation: usize, tools: usize, dice: &mut Rng) -> Self {
        let is_agent = dice.bool();
        let count = if is_agent { dice.usize(1..=3) } else { 1 };
        let turns = (0..count).map(|_| Turn::new(conversation, tools, is_agent, dice)).collect();
        Self { is_agent, is_scoped: chance(dice, 80), turns }
    }
}

impl Turn {
    fn new(conversation: usize, tools: usize, is_agent: bool, dice: &mut Rng) -> Self {
        let pause = Duration::from_millis(dice.u64(..4000));
        let pause = if chance(dice, 12) { HOUR + 60 * pause } else { pause };
        let end = match dice.u8(..10) {
            0..3 => End::RollBack,
            3..8 if !is_agent => End::StayOpen,
            _ => End::Finish,
        };
        let batch = |_| {
            let width = if chance(dice, 30) { dice.usize(2..=3) } else { 1 };
            (0..width).map(|_| Ask::new(conversation, tools, dice)).collect()
        };
        Self { pause, batches: (0..if is_agent { 2 } else { 4 }).map(batch).collect(), end }
    }
}

impl Ask {
    fn new(conversation: usize, tools: usize, dice: &mut Rng) -> Self {
        let words = if chance(dice, 25) { private_words(conversation) } else { "usual".into() };
        Self {
            tool: if chance(dice, 70) { 0 } else { dice.usize(..tools) },
            item: Item { work: dice.usize(..3).min(dice.usize(..3)), words, is_corrected: false },
            is_respelled: chance(dice, 20),
            insists: chance(dice, 20),
        }
    }

    pub(crate) fn arguments(&self) -> String {
        let Item { work, words, .. } = &self.item;
        match self.is_respelled {
            true => format!(r#"{{ "is_corrected": false, "words": "{words}", "work": {work} }}"#),
            false => format!(r#"{{"work":{work},"words":"{words}","is_corrected":false}}"#),
        }
    }
}
