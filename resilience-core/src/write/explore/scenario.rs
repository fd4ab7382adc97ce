//! Who calls which tools, and the intents that `call/claims.rs` makes of that.

use std::time::Duration;

use resilience_rules::Effect;

use crate::id::Id;
use crate::write::{Claim, Intent, Purpose, Requester, Step};

/// A tool and its two fallbacks, in the order in which they are tried.
pub(super) const TOOLS: [&str; 3] = ["primary", "middle", "last"];
pub(super) const SETTLING: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tools {
    Keyed,
    /// Only the primary has a key. Its fallbacks have `hold = tool`.
    KeyedPrimary,
    HoldTool,
    HoldCall,
    /// With `hold = tool`, at a service that knows a repeat by its idempotency key.
    Idempotent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verify {
    Absent,
    /// It finds the first effect with the same arguments, whichever write made that.
    ByArguments,
    ByKey,
}

/// The second caller's arguments, beside the first one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wording {
    Same,
    Reworded,
    OtherKey,
}

/// Where the second caller is, beside the first one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    SameRun,
    OtherRun,
    OtherRunInScope,
    OtherConversation,
}

/// A fault that is put in on purpose, to show that the exploration finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mistake {
    BelievesEarlyLookups,
    FallbackDropsItsPath,
    AnyoneReleasesNews,
    PutIgnoresTheVersion,
    ForgetsWhoTookAResult,
    TakesLostForRefused,
    ForgetsItsLookups,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Scenario {
    pub(super) tools: Tools,
    pub(super) verify: Verify,
    /// The tool that the second caller calls. The first calls the primary.
    pub(super) target: u8,
    pub(super) wording: Wording,
    pub(super) place: Place,
    /// How many candidates may refuse the first call before that counts as a mishap.
    pub(super) outages: u8,
    pub(super) mistake: Option<Mistake>,
}

impl Scenario {
    pub(super) fn all(tools: Tools, verify: Verify) -> Vec<Self> {
        use {Place::*, Wording::*};
        let other_key = (tools == Tools::KeyedPrimary).then_some(OtherKey);
        let mut all = Vec::new();
        for place in [SameRun, OtherRun, OtherRunInScope, OtherConversation] {
            for wording in [Same, Reworded].into_iter().chain(other_key) {
                let targets = 0..if wording == OtherKey { 1 } else { 3 };
                let with = |target| Self {
                    tools,
                    verify,
                    target,
                    wording,
                    place,
                    outages: 2,
                    mistake: None,
                };
                all.extend(targets.map(with));
            }
        }
        all
    }

    pub(super) fn makes(&self, mistake: Mistake) -> bool {
        self.mistake == Some(mistake)
    }

    pub(super) fn called_by(&self, who: usize) -> u8 {
        [0, self.target][who]
    }

    pub(super) fn shares_run(&self, one: usize, other: usize) -> bool {
        one == other || self.place == Place::SameRun
    }

    pub(super) fn shares_arguments(&self, one: usize, other: usize) -> bool {
        one == other || self.wording == Wording::Same
    }

    pub(super) fn has_key(&self, tool: u8) -> bool {
        self.tools == Tools::Keyed || self.tools == Tools::KeyedPrimary && tool == 0
    }

    pub(super) fn run(&self, who: usize) -> &'static str {
        if self.shares_run(0, who) { "first run" } else { "second run" }
    }

    pub(super) fn arguments(&self, who: usize) -> &'static str {
        if self.shares_arguments(0, who) { "these words" } else { "other words" }
    }

    pub(super) fn requester(&self, who: usize) -> Requester {
        let is_elsewhere = who == 1 && self.place == Place::OtherConversation;
        let is_scoped = matches!(self.place, Place::OtherRunInScope | Place::OtherConversation);
        Requester {
            sub_agent: None,
            run: Some(self.run(who).into()),
            scope: is_scoped.then(|| "scope".into()),
            thread: Some(Id::of(&[if is_elsewhere { "other chat" } else { "chat" }])),
        }
    }

    fn claims(&self, who: usize, tool: u8) -> Vec<Claim> {
        let of_tool = Id::of(&[TOOLS[usize::from(tool)]]);
        let key = if who == 1 && self.wording == Wording::OtherKey { "other key" } else { "key" };
        let call = Claim::on_call(of_tool, Id::digest(self.arguments(who)));
        match self.tools {
            _ if self.has_key(tool) => vec![Claim::on_key(of_tool, [key].into_iter())],
            Tools::HoldCall => vec![call],
            _ => vec![call, Claim::on_tool(of_tool)],
        }
    }

    pub(super) fn intent<'a>(&self, ask: Ask, requester: &'a Requester) -> Intent<'a> {
        let who = usize::from(ask.who);
        let (first, arguments) = (self.called_by(who), self.arguments(who));
        let mut claims = self.claims(who, ask.tool);
        for passed in (first..ask.tool).filter(|_| !self.makes(Mistake::FallbackDropsItsPath)) {
            let is_carried =
                |claim: &Claim| passed == first || !claim.is_wide && !ask.is_redirected;
            claims.extend(self.claims(who, passed).into_iter().filter(is_carried));
        }
        let (called, tool) = (TOOLS[usize::from(first)], TOOLS[usize::from(ask.tool)]);
        Intent {
            purpose: ask.purpose,
            requester,
            step: Some(ask.step()),
            id: write_id(ask.id.unwrap_or_default()),
            own: ask.own.map(write_id),
            called,
            asked: Id::of(&[called, arguments]),
            tool,
            arguments: arguments.into(),
            digest: Id::digest(arguments),
            effect: if self.tools == Tools::Idempotent {
                Effect::Idempotent
            } else {
                Effect::Write
            },
            family: (self.verify != Verify::Absent).then(|| Id::of(&[tool])),
            compensable: true,
            settling: SETTLING,
            claims,
            watched: None,
            verified: Vec::new(),
            can_wait: ask.can_wait,
            is_belated: ask.is_belated,
        }
    }
}

/// The parts of an [`Intent`] that vary. Writes go by small numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ask {
    pub(super) who: u8,
    /// Counts this caller's calls.
    pub(super) call: u8,
    pub(super) purpose: Purpose,
    pub(super) tool: u8,
    pub(super) is_redirected: bool,
    /// Its success came too late to be stored, so it asks what has become of its write.
    pub(super) is_belated: bool,
    pub(super) id: Option<u8>,
    pub(super) own: Option<u8>,
    /// A bit for each write whose last attempt `verify` has been asked about.
    pub(super) verified: u16,
    pub(super) can_wait: bool,
}

impl Ask {
    pub(super) fn new(scenario: &Scenario, who: usize, call: u8) -> Self {
        Self {
            who: who as u8,
            call,
            purpose: Purpose::Call,
            tool: scenario.called_by(who),
            is_redirected: false,
            is_belated: false,
            id: None,
            own: None,
            verified: 0,
            can_wait: true,
        }
    }

    pub(super) fn step(self) -> Step {
        Step { number: u64::from(self.call * 2 + self.who), ..Step::unrecorded() }
    }

    /// The bit that stands for this call in a set of calls.
    pub(super) fn bit(self) -> u16 {
        1 << (self.call * 2 + self.who)
    }

    pub(super) fn is_rollback(self) -> bool {
        matches!(self.purpose, Purpose::Resolve | Purpose::Undo)
    }
}

pub(super) fn write_id(number: u8) -> Id {
    format!("{number:x}").parse().unwrap()
}
