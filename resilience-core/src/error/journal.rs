//! Why a journal did not do what was asked.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Signal, ToolError};
use crate::id::Id;

/// The journal could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Sent", into = "Sent")]
pub struct JournalError {
    kind: ErrorKind,
    message: String,
}

/// Tells a request that the journal has refused from a journal that has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The journal holds no such run, write or event.
    NotFound,
    /// The request does not fit how things stand: the call has been decided, or the write is not in doubt.
    Conflict,
    /// The request itself is wrong, such as an edit that does not fit the tool's schema.
    Invalid,
    /// Anything else, such as an outage or damage. A change may have been made all the same.
    Failed,
}

/// Temporal's histories of version 0.1.0 hold the message alone.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Sent {
    Failed(String),
    Refused { kind: ErrorKind, message: String },
}

impl ErrorKind {
    /// An error of this kind.
    #[doc(hidden)]
    pub fn because(self, message: impl fmt::Display) -> JournalError {
        JournalError { kind: self, message: message.to_string() }
    }
}

impl JournalError {
    /// A failure with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        ErrorKind::Failed.because(message)
    }

    /// Whether the request was refused, and why, or the journal has failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn unknown_write(write: Id) -> Self {
        ErrorKind::NotFound.because(format_args!("the write {write} is not known"))
    }

    /// Why the gate starts no write during a shutdown.
    pub(crate) fn shutdown() -> Self {
        Self::new("it takes no new write during a shutdown")
    }
}

impl fmt::Display for JournalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for JournalError {}

impl From<JournalError> for ToolError {
    fn from(error: JournalError) -> Self {
        Self::new(Signal::Transient, format_args!("the journal failed: {error}")).refused()
    }
}

impl From<JournalError> for Sent {
    fn from(JournalError { kind, message }: JournalError) -> Self {
        match kind {
            ErrorKind::Failed => Self::Failed(message),
            kind => Self::Refused { kind, message },
        }
    }
}

impl From<Sent> for JournalError {
    fn from(sent: Sent) -> Self {
        match sent {
            Sent::Failed(message) => Self { kind: ErrorKind::Failed, message },
            Sent::Refused { kind, message } => Self { kind, message },
        }
    }
}
