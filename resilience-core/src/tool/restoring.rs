//! Hands a tool's own code the secrets behind placeholders, and takes them out of what it answers.
//!
//! This happens past the gate, so journals, approvals and events only ever hold the placeholders.

use super::context::Context;
use crate::error::{Signal, ToolError};
use crate::output::{Output, Verdict};
use crate::secrets::{self, Restored};

/// The `arguments` with their secrets, if they hold any placeholder.
pub(crate) fn restore(arguments: &str, context: &Context) -> Result<Option<Restored>, ToolError> {
    if secrets::first_in_arguments(arguments).is_none() {
        return Ok(None);
    }
    let restored = secrets::restore(arguments, context.audience());
    restored.map(Some).map_err(|unknown| ToolError::new(Signal::InvalidInput, unknown).refused())
}

/// An answer that may echo a restored value, in a place where nothing marks it as a secret.
pub(crate) trait Conceal {
    fn conceal(self, values: &[String]) -> Self;
}

impl Conceal for () {
    fn conceal(self, _: &[String]) {}
}

impl Conceal for bool {
    fn conceal(self, _: &[String]) -> Self {
        self
    }
}

impl Conceal for Output {
    fn conceal(mut self, values: &[String]) -> Self {
        self.removed = self.removed.take_values(&mut self.text, values);
        self
    }
}

impl Conceal for Verdict<Output> {
    fn conceal(self, values: &[String]) -> Self {
        match self {
            Self::Happened(output) => Self::Happened(output.conceal(values)),
            Self::Several(outputs) => {
                Self::Several(outputs.into_iter().map(|output| output.conceal(values)).collect())
            }
            other => other,
        }
    }
}

impl<T: Conceal> Conceal for Result<T, ToolError> {
    fn conceal(self, values: &[String]) -> Self {
        self.map(|answer| answer.conceal(values)).map_err(|error| error.without(values))
    }
}
