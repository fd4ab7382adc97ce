//! What really happened, and the invariants that judge the gate by it. Nothing here reads a claim.

use super::scenario::{Ask, Place, Scenario, Tools, Verify, Wording};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Invariant {
    /// No permit is given for work that has had, or may yet have, its effect: see [`Deed::bars`].
    AtMostOneEffect,
    /// The ledger shows each effect as done or in doubt, and none as undone that stands.
    LedgerShowsEveryEffect,
    /// "Success" names a standing effect with the caller's arguments. "Not done" leaves none.
    CallersHearTheTruth,
    /// Only an effect is compensated, only once, and not if another run has its result.
    CompensationIsSafe,
    /// `apply` accepts every event that `decide`, `weigh` and the permit give it.
    NothingIllegal,
    /// From every state both callers can end, with no help but the passing of time.
    CallersCanEnd,
    /// Reads, lookups and swaps alone never lead back to an earlier state.
    GateNeverSpins,
    /// Once all doubts are settled, a fresh call runs or is told what has been done.
    HonestWorkRuns,
}

pub(super) type Checked<T = ()> = Result<T, Invariant>;

pub(super) fn require(holds: bool, invariant: Invariant) -> Checked {
    if holds { Ok(()) } else { Err(invariant) }
}

/// What has come of a request so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Fate {
    NoEffect,
    /// It lands before its settling time is over, or never.
    InFlight,
    Landed,
}

/// An effect that a write has had, or may yet have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Deed {
    pub(super) write: u8,
    pub(super) tool: u8,
    pub(super) who: usize,
    /// The calls that sent it. Only an idempotent one has several.
    pub(super) calls: u16,
    pub(super) fate: Fate,
    pub(super) compensation: Fate,
    /// Its reply was lost, so a model may take any other wording for a way to try again.
    pub(super) invites_rewording: bool,
    /// For each caller, whether it has heard that this happened.
    pub(super) heard: [bool; 2],
    /// The second caller has had its result.
    pub(super) is_taken: bool,
    /// The step that made it has been recorded as a success.
    pub(super) is_recorded: bool,
    pub(super) is_an_hour_old: bool,
}

impl Deed {
    pub(super) fn new(ask: Ask, write: u8, fate: Fate) -> Self {
        Self {
            write,
            tool: ask.tool,
            who: ask.who.into(),
            calls: ask.bit(),
            fate,
            compensation: Fate::NoEffect,
            invites_rewording: true,
            heard: [false; 2],
            is_taken: false,
            is_recorded: false,
            is_an_hour_old: false,
        }
    }

    pub(super) fn stands(&self) -> bool {
        self.fate == Fate::Landed && self.compensation != Fate::Landed
    }

    /// Whether an attempt for `ask` would do the same piece of work again.
    ///
    /// A call's path is the tools from the one it called to the one that runs. One piece of work is:
    /// - one call, with all its retries, fallbacks and resumes;
    /// - all calls with one key for a tool on both their paths;
    /// - without a key, a call and those that may be repeats of it. A repeat has the same arguments
    ///   for a tool on both paths or, with `hold = tool` after a lost reply, any arguments for a
    ///   tool that both called or ran. It is a further piece of work once its own caller, or the one
    ///   that asked first, has heard of the effect. To another conversation it also is after an
    ///   hour, unless it has the same arguments and the effect is still in doubt.
    pub(super) fn bars(&self, ask: Ask, is_in_doubt: bool, scenario: &Scenario) -> bool {
        let who = usize::from(ask.who);
        let (one, other) = (scenario.called_by(self.who), scenario.called_by(who));
        let mut shared = one.max(other)..=self.tool.min(ask.tool);
        let has_other_key = self.who != who && scenario.wording == Wording::OtherKey;
        if self.compensation == Fate::Landed || has_other_key {
            return false;
        }
        if self.calls & ask.bit() != 0 || shared.clone().any(|tool| scenario.has_key(tool)) {
            return true;
        }
        let is_identical = scenario.shares_arguments(self.who, who);
        let is_held = |tool| [one, self.tool].contains(&tool) && [other, ask.tool].contains(&tool);
        let holds_tools = scenario.tools != Tools::HoldCall && self.invites_rewording;
        let is_alike = shared.any(|tool| is_identical || holds_tools && is_held(tool));
        let is_stranger = self.who != who && scenario.place == Place::OtherConversation;
        let has_lapsed = self.is_an_hour_old && !(is_identical && is_in_doubt);
        let is_excused = self.heard[who] || self.heard[self.who] || is_stranger && has_lapsed;
        is_alike && !is_excused
    }

    pub(super) fn set_heard(&mut self, who: usize, scenario: &Scenario) {
        self.heard[who] = true;
        // Within a run, identical calls cannot be told apart.
        if scenario.shares_run(0, 1) && scenario.shares_arguments(0, 1) {
            self.heard = [true; 2];
        }
    }

    /// Whether `verify` finds it when asked about this write.
    pub(super) fn is_found(&self, write: u8, request: (u8, &str), scenario: &Scenario) -> bool {
        let is_like = (self.tool, scenario.arguments(self.who)) == request;
        self.stands() && (self.write == write || scenario.verify == Verify::ByArguments && is_like)
    }
}
