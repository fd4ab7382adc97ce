use std::io::{Error, ErrorKind::*};

use crate::error::evidence::Evidence::{Declined, Inconclusive, LostReply};
use crate::error::text::display;
use crate::error::{Signal, ToolError};

/// The standard library gives a failed name lookup no kind of its own.
const LOOKUP_FAILED: &str = "failed to lookup address information";

/// What `read_to_string` and `read_line` say, in std and in tokio.
const NOT_UTF8: &str = "stream did not contain valid UTF-8";

pub(super) fn classify(error: &Error) -> Option<ToolError> {
    if let Some(classified) = error.get_ref().and_then(|inner| inner.downcast_ref::<ToolError>()) {
        return Some(classified.clone());
    }
    let (signal, evidence) = match error.kind() {
        ConnectionRefused => return Some(never_connected(error)),
        TimedOut => (Signal::Timeout, LostReply),
        // An unreachable host is also reported for a connection that was already in use, and
        // `WouldBlock` for a socket's read timeout.
        ConnectionReset
        | ConnectionAborted
        | NotConnected
        | BrokenPipe
        | UnexpectedEof
        | HostUnreachable
        | NetworkUnreachable
        | NetworkDown
        | AddrNotAvailable
        | Interrupted
        | WouldBlock
        | StaleNetworkFileHandle => (Signal::Transient, LostReply),
        ResourceBusy | ExecutableFileBusy | Deadlock => (Signal::Transient, Declined),
        NotFound => (Signal::NotFound, Declined),
        InvalidInput | InvalidFilename | IsADirectory | NotADirectory | ArgumentListTooLong => {
            (Signal::InvalidInput, Declined)
        }
        PermissionDenied | AlreadyExists | DirectoryNotEmpty | ReadOnlyFilesystem => {
            (Signal::Rejected, Declined)
        }
        // These strike when part of the data is written.
        FileTooLarge => (Signal::InvalidInput, Inconclusive),
        StorageFull | QuotaExceeded => (Signal::Quota, Inconclusive),
        InvalidData if is_not_utf8(error) => {
            let text = "the file is not UTF-8 text";
            return Some(ToolError::from_parts(Signal::InvalidInput, Declined, text));
        }
        _ if display(error).starts_with(LOOKUP_FAILED) => return Some(never_connected(error)),
        _ => return None,
    };
    Some(ToolError::from_parts(signal, evidence, &display(error)))
}

fn is_not_utf8(error: &Error) -> bool {
    display(error) == NOT_UTF8 || error.get_ref().is_some_and(|inner| super::is_utf8_error(inner))
}

fn never_connected(error: &Error) -> ToolError {
    ToolError::new(Signal::Transient, error).refused()
}
