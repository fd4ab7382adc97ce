//! The kinds of limit on an agent's run, and what its budgets leave for the next reply.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Which of an agent's limits was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// Model steps.
    Steps,
    /// Tool calls.
    ToolCalls,
    /// Tokens.
    Tokens,
    /// Time.
    Time,
    /// The model kept repeating calls that brought nothing new.
    Repeats,
    /// The run's money.
    Cost,
    /// The money of the run's scope.
    ScopeCost,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Steps => "the limit on steps was reached",
            Self::ToolCalls => "the limit on tool calls was reached",
            Self::Tokens => "the limit on tokens was reached",
            Self::Time => "the time limit was reached",
            Self::Repeats => "the model kept repeating a call that brings nothing new",
            Self::Cost => "the run's budget is used up",
            Self::ScopeCost => "the scope's budget is used up",
        })
    }
}

/// The budgets outlast a resume. So the host applies them, and only to a step that it cannot replay.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Allowance {
    /// The run has spent its own budget.
    pub(crate) is_used_up: bool,
    pub(crate) of_scope: Vec<ScopeBudget>,
}

/// What the runs of a scope may spend together, in billionths.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScopeBudget {
    pub(crate) amount: u64,
    /// How far back spending counts. `None` is for ever.
    pub(crate) period: Option<Duration>,
}
