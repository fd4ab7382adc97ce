use std::io::{Error, ErrorKind::*};

use crate::error::{Signal, ToolError};

/// The standard library gives a failed name lookup no kind of its own.
const LOOKUP_FAILED: &str = "failed to lookup address information";

pub(super) fn classify(error: &Error) -> Option<ToolError> {
    if let Some(classified) = error.get_ref().and_then(|inner| inner.downcast_ref::<ToolError>()) {
        return Some(classified.clone());
    }
    let signal = match error.kind() {
        ConnectionRefused => return Some(never_connected(error)),
        TimedOut => Signal::Timeout,
        // An unreachable host is also reported for a connection that was already in use.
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
        | ResourceBusy
        | ExecutableFileBusy
        | Deadlock
        | StaleNetworkFileHandle => Signal::Transient,
        NotFound => Signal::NotFound,
        InvalidInput | InvalidFilename | IsADirectory | NotADirectory | FileTooLarge
        | ArgumentListTooLong => Signal::InvalidInput,
        PermissionDenied | AlreadyExists | DirectoryNotEmpty | ReadOnlyFilesystem => {
            Signal::Rejected
        }
        StorageFull | QuotaExceeded => Signal::Quota,
        _ if error.to_string().starts_with(LOOKUP_FAILED) => return Some(never_connected(error)),
        _ => return None,
    };
    // A missing file says nothing about the steps that the tool took before it looked.
    Some(ToolError::new(signal, error).in_doubt())
}

fn never_connected(error: &Error) -> ToolError {
    ToolError::new(Signal::Transient, error).refused()
}
