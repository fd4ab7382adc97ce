//! What can go wrong with the file, and how that is worded.

use std::io;
use std::path::Path;

use resilience_core::journal::missing;
use rusqlite::ErrorCode;

use crate::JournalError;

pub(super) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub(super) enum Error {
    Missing,
    Foreign,
    Newer {
        format: i32,
        known: i32,
    },
    Damaged(String),
    /// Another connection kept the write lock for too long.
    Locked,
    NoRun(String),
    Journal(JournalError),
    Other(String),
}

impl Error {
    /// The error as users read it, for the journal at `path`.
    pub(super) fn at(&self, path: &Path) -> JournalError {
        let path = path.display();
        JournalError::new(match self {
            Self::Missing => format!("there is no journal at `{path}`"),
            Self::Foreign => format!("`{path}` is not a journal"),
            Self::Newer { format, known } => format!(
                "`{path}` has format {format}, which is newer than this library's format {known}"
            ),
            Self::Damaged(what) => format!("`{path}` is damaged: {what}"),
            Self::Locked => format!("`{path}` is kept locked by another process"),
            Self::NoRun(run) => return missing(run),
            Self::Journal(error) => return error.clone(),
            Self::Other(cause) => format!("cannot use `{path}`: {cause}"),
        })
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            Some(ErrorCode::DatabaseCorrupt) => Self::Damaged(error.to_string()),
            Some(ErrorCode::DatabaseBusy) => Self::Locked,
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}
