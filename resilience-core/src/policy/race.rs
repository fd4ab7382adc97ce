//! Runs user code: contains its panics, and races a second request against a slow one.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::task::Poll;

use crate::error::{Signal, ToolError};

/// Calls `function`, and turns a panic into a `bug`.
pub(crate) fn contain_call<T>(function: impl FnOnce() -> T) -> Result<T, ToolError> {
    catch_unwind(AssertUnwindSafe(function)).map_err(|payload| ToolError::from_panic(&*payload))
}

/// Awaits `future`, and turns a panic into a `bug`.
pub(crate) fn contain<T>(
    mut future: Pin<&mut impl Future<Output = Result<T, ToolError>>>,
) -> impl Future<Output = Result<T, ToolError>> {
    poll_fn(move |cx| {
        contain_call(|| future.as_mut().poll(cx)).unwrap_or_else(|bug| Poll::Ready(Err(bug)))
    })
}

impl ToolError {
    /// The `bug` that a caught panic amounts to.
    #[cold]
    #[doc(hidden)]
    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::new(Signal::Bug, format_args!("panicked: {message}"))
    }
}

/// The first success of two requests, or the last failure. The loser is dropped, and
/// `on_first_failure` sees the failure that came first.
pub(super) async fn first_success<T>(
    first: impl Future<Output = Result<T, ToolError>>,
    second: impl Future<Output = Result<T, ToolError>>,
    on_first_failure: impl FnOnce(&ToolError),
) -> Result<T, ToolError> {
    let (mut first, mut second) = (pin!(first), pin!(second));
    let (first_ended, result) = poll_fn(|cx| match first.as_mut().poll(cx) {
        Poll::Ready(result) => Poll::Ready((true, result)),
        Poll::Pending => second.as_mut().poll(cx).map(|result| (false, result)),
    })
    .await;
    match result.inspect_err(on_first_failure) {
        Err(error) if error.signal().falls_back() && first_ended => second.await,
        Err(error) if !error.signal().stops_run() && !first_ended => first.await,
        result => result,
    }
}
