//! Every type that a tool may fail with.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use resilience::__private::tool_error;
use resilience::Signal::*;
use resilience::ToolError;

#[derive(Debug, thiserror::Error)]
#[error("cannot load the profile")]
struct Wrapper<E: Error + 'static>(#[source] E);

fn reset() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}

#[test]
fn a_cause_is_found_under_any_wrapper() {
    let deep = anyhow::Error::new(Wrapper(reset())).context("step 2");
    assert_eq!(tool_error!(deep).to_string(), "step 2: cannot load the profile: connection reset");
    for error in [
        tool_error!(deep),
        tool_error!(Wrapper(Arc::new(reset()))),
        tool_error!(Arc::new(Wrapper(reset()))),
        tool_error!(io::Error::other(reset())),
        tool_error!(Box::<dyn Error + Send + Sync>::from(Wrapper(reset()))),
        tool_error!(Box::<dyn Error + Send + Sync>::from(anyhow::Error::new(reset()).context("x"))),
    ] {
        assert_eq!((error.signal(), error.proves_refusal()), (Transient, false), "{error}");
    }
}

#[test]
fn an_erased_generic_class_shows_nothing_and_proves_nothing() {
    #[derive(Debug, thiserror::Error, resilience::Classify)]
    #[error("sold out")]
    #[classify(rejected, hint = "Offer another.")]
    struct SoldOut<T>(T);

    for error in [
        tool_error!(anyhow::Error::new(SoldOut(1))),
        tool_error!(Box::<dyn Error>::from(SoldOut(1))),
    ] {
        assert_eq!((error.signal(), &*error.to_string()), (Unknown, "sold out"));
        assert!(!error.is_retryable() && !error.proves_refusal());
        assert!(!error.feedback().contains("sold"));
    }
}

#[test]
fn a_tool_error_keeps_everything_inside_anyhow() {
    let inner = ToolError::new(NotFound, "no city").with_hint("Try Oslo.");
    let error = tool_error!(anyhow::Error::new(inner).context("shard 7"));
    assert_eq!(
        (&*error.feedback(), &*error.to_string()),
        ("shard 7: no city. Try Oslo.", "shard 7: no city")
    );
}

#[test]
fn a_missing_file_or_a_bad_reply_proves_nothing() {
    let read = || Ok::<_, ToolError>(std::fs::read(tempfile::tempdir()?.path().join("absent"))?);
    let error = read().unwrap_err();
    assert_eq!((error.signal(), error.proves_refusal()), (NotFound, false));

    let parse = || Ok::<u8, ToolError>(serde_json::from_str("<html>")?);
    assert!(!parse().unwrap_err().with_signal(InvalidInput).proves_refusal());
}

#[tokio::test(start_paused = true)]
async fn an_elapsed_timer_is_a_timeout() {
    let elapsed = tokio::time::timeout(Duration::from_secs(1), std::future::pending::<()>()).await;
    assert_eq!(tool_error!(anyhow::Error::new(elapsed.unwrap_err())).signal(), Timeout);
}

#[test]
fn a_circular_chain_ends() {
    #[derive(Debug)]
    struct Circle;
    impl fmt::Display for Circle {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("again")
        }
    }
    impl Error for Circle {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&Circle)
        }
    }
    assert_eq!(tool_error!(Circle).to_string(), "again");
}
