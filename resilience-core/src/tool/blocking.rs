//! Runs a plain function on tokio's blocking pool, where nothing can interrupt it.

use std::sync::{Arc, Mutex};

use tokio::time::Instant;
use tracing::{Dispatch, Span, dispatcher};

use super::context::Context;
use crate::error::{Progress, Signal, ToolError};
use crate::id::Id;
use crate::output::Output;
use crate::policy::contain_call;
use crate::sync::lock;
use crate::write::Overrun;

enum Stage {
    Queued,
    Running,
    /// The attempt is over, and the function is not. Only a write is reported as such.
    Overrunning {
        _write: Option<Overrun>,
    },
    Over,
}

/// Runs `function` with the attempt's progress and span. If the future is dropped first, a function
/// that is still queued never starts, and one that has started keeps its slot and its doubt.
#[doc(hidden)]
pub async fn run_blocking(
    context: Context,
    function: impl FnOnce(Context) -> Result<Output, ToolError> + Send + 'static,
) -> Result<Output, ToolError> {
    let progress = Progress::current();
    let stage = Arc::new(Mutex::new(Stage::Queued));
    let _waiter =
        Waiter { stage: Arc::clone(&stage), write: progress.as_deref().map(Progress::key) };
    let (span, subscriber) = (Span::current(), dispatcher::get_default(Dispatch::clone));
    let job = tokio::task::spawn_blocking(move || {
        let _slot = context.slot();
        // A busy runtime may notice the timeout late, so the clock is read here too.
        let is_late = context.deadline().is_some_and(|limit| limit <= Instant::now());
        match &mut *lock(&stage) {
            stage @ Stage::Queued if !is_late => *stage = Stage::Running,
            _ => {
                return Err(ToolError::new(Signal::Timeout, "no thread was free in time").refused());
            }
        }
        let traced =
            || dispatcher::with_default(&subscriber, || span.in_scope(|| function(context)));
        let result = contain_call(|| Progress::during(progress, traced));
        *lock(&stage) = Stage::Over;
        result?
    });
    job.await.unwrap_or_else(|error| Err(ToolError::new(Signal::Bug, error)))
}

/// Tells the thread, by being dropped, that nobody awaits it any more.
struct Waiter {
    stage: Arc<Mutex<Stage>>,
    write: Option<Id>,
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut stage = lock(&self.stage);
        *stage = match *stage {
            Stage::Running => Stage::Overrunning { _write: self.write.map(Overrun::begin) },
            _ => Stage::Over,
        };
    }
}
