//! What can be made to go wrong with an attempt.

use std::future::pending;
use std::time::Duration;

use tokio::time::sleep;

use crate::{Context, Signal, ToolError};

/// What goes wrong with an attempt. The library sees no more of it than it would of a real fault.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// It fails with this error, and the function does not run. A write is still left in doubt,
    /// unless the error proves a refusal.
    Error(ToolError),
    /// The function starts this much later.
    Delay(Duration),
    /// The function does not run, and no answer ever comes.
    Hang,
    /// The function runs, and this error comes back in place of its result.
    ErrorAfterCommit(ToolError),
    /// The function runs, and its result never comes back.
    HangAfterCommit,
}

impl Fault {
    /// An [`Error`](Self::Error) with this signal.
    pub fn error(signal: Signal) -> Self {
        Self::Error(injected(signal))
    }

    /// An [`ErrorAfterCommit`](Self::ErrorAfterCommit) with this signal.
    pub fn error_after_commit(signal: Signal) -> Self {
        Self::ErrorAfterCommit(injected(signal))
    }

    /// Runs `attempt` under this fault. A tool's attempt has a `context`.
    pub(super) async fn strike<T>(
        self,
        context: Option<&Context>,
        attempt: impl Future<Output = Result<T, ToolError>>,
    ) -> Result<T, ToolError> {
        let mut request = InFlight(context);
        match self {
            Self::Error(error) => {
                if error.proves_refusal() {
                    request.arrive();
                }
                Err(error)
            }
            Self::Hang => pending().await,
            Self::Delay(delay) => {
                sleep(delay).await;
                request.arrive();
                attempt.await
            }
            Self::ErrorAfterCommit(error) => {
                request.arrive();
                attempt.await.and(Err(error))
            }
            Self::HangAfterCommit => {
                request.arrive();
                attempt.await?;
                pending().await
            }
        }
    }
}

fn injected(signal: Signal) -> ToolError {
    ToolError::new(signal, "an injected fault")
}

/// A request on its way. The library knows that the function has not started, but of a real service
/// it could not know that, so one that is dropped on its way counts as possibly carried out.
struct InFlight<'a>(Option<&'a Context>);

impl InFlight<'_> {
    fn arrive(&mut self) {
        self.0 = None;
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(context) = self.0 {
            context.committed();
        }
    }
}
