//! A request for approval, and the decision on it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::arguments::{Limits, Parameters};
use crate::error::{ErrorKind, JournalError};
use crate::secrets::{hide_secrets, scrub_secrets};
use crate::time::Timestamp;

/// A call that awaits a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// The run's id.
    pub run: String,
    /// The step to decide on.
    pub step: u64,
    /// The tool's name.
    pub tool: String,
    /// The arguments that an approval covers, as JSON.
    pub arguments: String,
    /// When it is too late to decide, if the tool states `approval_expires`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
    /// The JSON schema that an edit has to fit. A request that version 0.1.0 made has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Arc<Value>>,
}

/// What a tool says about its requests for approval.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub(crate) lifetime: Option<Duration>,
    pub(crate) schema: Option<Arc<Value>>,
}

/// The answer to a request for approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// The call may run, once, with exactly the arguments that were shown.
    Approve,
    /// It may run, once, with these arguments instead: a whole JSON object. The model is told.
    Edit(String),
    /// It may not. The model reads the reason.
    Deny(String),
    /// Nobody decided in time, so it does not run. A run records this by itself.
    Expired,
}

impl Approval {
    pub(crate) fn new(run: &str, step: u64, tool: &str, arguments: &str) -> Self {
        let (run, tool, arguments) = (run.to_owned(), tool.to_owned(), arguments.to_owned());
        Self { run, step, tool, arguments, expires: None, schema: None }
    }

    pub(crate) fn on_terms(self, terms: &Terms, now: Timestamp) -> Self {
        let expires = terms.lifetime.map(|lifetime| now.after(lifetime));
        Self { expires, schema: terms.schema.clone(), ..self }
    }

    #[doc(hidden)]
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    /// Whether `shown`, which the application brought back, names this very call.
    #[doc(hidden)]
    pub fn is_call_of(&self, shown: &Self) -> bool {
        (&self.run, self.step, &self.tool, &self.arguments)
            == (&shown.run, shown.step, &shown.tool, &shown.arguments)
    }

    /// Why `decision` cannot be taken now. The request then stays as it is.
    #[doc(hidden)]
    pub fn objection(&self, decision: &Decision, now: Timestamp) -> Option<JournalError> {
        let Self { tool, step, .. } = self;
        if let Some(expired) = self.expires.filter(|_| self.has_expired(now)) {
            let why = format!("the request for `{tool}` at step {step} expired at {expired}");
            return Some(ErrorKind::Conflict.because(why));
        }
        if *decision == Decision::Expired {
            return Some(ErrorKind::Invalid.because("only a run records an expiry; deny the call"));
        }
        let Decision::Edit(arguments) = decision else { return None };
        let schema = self.schema.as_deref().cloned();
        let schema = schema.unwrap_or_else(|| serde_json::json!({"type": "object"}));
        // A person can be asked what they meant, so nothing is repaired.
        let parameters = Parameters::from_schema(schema).ok()?;
        let refusal = parameters.read(arguments, &Limits::default(), false, |_| Ok(())).err()?;
        let why = format!("the edit does not fit `{tool}`: {}", refusal.feedback);
        Some(ErrorKind::Invalid.because(why))
    }

    /// The error for a decision that comes too late, or is for another call.
    #[doc(hidden)]
    pub fn not_awaited(&self) -> JournalError {
        let Self { step, run, .. } = self;
        let why = format!("that call does not await a decision at step {step} of `{run}`");
        ErrorKind::Conflict.because(why)
    }
}

impl Decision {
    /// The decision as it may be stored. An edit cannot be scrubbed, since it has to run as written.
    #[doc(hidden)]
    pub fn without_secrets(self) -> Result<Self, JournalError> {
        match self {
            Self::Deny(reason) => Ok(Self::Deny(hide_secrets(&reason).into_owned())),
            Self::Edit(arguments) if scrub_secrets(&arguments) != arguments => {
                let why = "the edit holds a registered secret, which a journal must not keep";
                Err(ErrorKind::Invalid.because(why))
            }
            decision => Ok(decision),
        }
    }

    /// The decision as an event shows it. Only the tool needs the credentials in an edit.
    #[doc(hidden)]
    pub fn shown(&self) -> Self {
        match self {
            Self::Edit(arguments) => Self::Edit(hide_secrets(arguments).into_owned()),
            decision => decision.clone(),
        }
    }
}
