use sqlx::Error;
use sqlx::error::DatabaseError;

use crate::error::Signal::{self, *};
use crate::error::ToolError;
use crate::error::evidence::Evidence;

/// `None` leaves the decision to the error's source, such as an I/O error.
pub(super) fn classify(error: &Error) -> Option<ToolError> {
    Some(match error {
        Error::Database(error) => from_database(error.as_ref()),
        Error::RowNotFound => {
            ToolError::new(NotFound, "No row matched the query.").with_evidence(Evidence::Declined)
        }
        // These come from reading the rows of a statement that has run.
        Error::ColumnNotFound(_) | Error::ColumnIndexOutOfBounds { .. } => {
            ToolError::new(InvalidInput, error).reply_lost()
        }
        Error::ColumnDecode { .. } | Error::Decode(_) => ToolError::new(Unknown, "").reply_lost(),
        Error::Encode(_) => ToolError::new(InvalidInput, error),
        Error::Configuration(_) => ToolError::new(Auth, error),
        Error::PoolTimedOut => ToolError::new(Transient, error).refused(),
        // A missing file here is the database's socket, which is not for the model to correct.
        Error::Io(io) if io.kind() == std::io::ErrorKind::NotFound => {
            ToolError::new(Transient, error).refused()
        }
        _ => return None,
    })
}

/// What became of the statement.
enum Statement {
    Undone,
    MayHaveRun,
}

fn from_database(error: &dyn DatabaseError) -> ToolError {
    let code = error.code().unwrap_or_default();
    let (signal, statement) = match code.len() {
        5 => by_sqlstate(&code, error.message()),
        _ => code.parse().map_or((Unknown, Statement::MayHaveRun), by_sqlite_code),
    };
    let classified = ToolError::new(signal, error.message());
    match statement {
        Statement::Undone => classified.refused(),
        Statement::MayHaveRun if signal == Unknown => {
            classified.with_evidence(Evidence::Inconclusive)
        }
        Statement::MayHaveRun => classified.reply_lost(),
    }
}

/// PostgreSQL and MySQL. The first two characters are the class.
fn by_sqlstate(state: &str, message: &str) -> (Signal, Statement) {
    let signal = match (state.get(..2).unwrap_or_default(), state) {
        // The statement's completion, or the fate of the connection, is unknown.
        (_, "40003" | "57P01" | "57P02") | ("08", _)
            if !matches!(state, "08001" | "08004" | "08P01") =>
        {
            return (Transient, Statement::MayHaveRun);
        }
        (_, "40002") => Rejected,
        // Deadlock, serialisation failure, a held lock, too many connections, a server that is starting.
        ("40", _) | (_, "55P03" | "55006" | "53300" | "53200" | "57P03" | "08001" | "08004") => {
            Transient
        }
        (_, "HY000") if message.starts_with("Lock wait timeout") => Transient,
        (_, "57014" | "25P03" | "25P04" | "70100") => Timeout,
        ("28" | "3D", _) => Auth,
        (_, "53100") => Quota,
        // A constraint, a missing privilege, a read-only transaction, a trigger's refusal.
        ("23" | "27" | "2B" | "44" | "45", _) | (_, "42501" | "25006" | "P0001") => Rejected,
        ("0A" | "21" | "22" | "3F" | "42" | "54", _) => InvalidInput,
        _ => return (Unknown, Statement::MayHaveRun),
    };
    (signal, Statement::Undone)
}

fn by_sqlite_code(extended: u16) -> (Signal, Statement) {
    const ERROR: u16 = 1;
    const PERM: u16 = 3;
    const BUSY: u16 = 5;
    const LOCKED: u16 = 6;
    const READONLY: u16 = 8;
    const FULL: u16 = 13;
    const CANTOPEN: u16 = 14;
    const TOOBIG: u16 = 18;
    const CONSTRAINT: u16 = 19;
    const MISMATCH: u16 = 20;
    const AUTH: u16 = 23;
    const RANGE: u16 = 25;
    const NOTADB: u16 = 26;

    let signal = match extended & 0xff {
        ERROR | TOOBIG | MISMATCH | RANGE => InvalidInput,
        CONSTRAINT | PERM | READONLY | AUTH => Rejected,
        BUSY | LOCKED => Transient,
        FULL => Quota,
        CANTOPEN | NOTADB => Auth,
        _ => return (Unknown, Statement::MayHaveRun),
    };
    (signal, Statement::Undone)
}
