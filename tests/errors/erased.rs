//! What is left of an error inside anyhow or a box.

use std::error::Error;
use std::io;
use std::sync::{Arc, Mutex};

use anyhow::Context as _;
use resilience::__private::tool_error;
use resilience::{Classify, Signal, ToolError, tool, toolbox};

use crate::ending;

#[derive(Debug, thiserror::Error, Classify)]
enum Shop<'a> {
    #[error("no {0}")]
    #[classify(not_found, hint = "Search first.")]
    Missing(&'a str),
    #[error("shard 7 is down")]
    #[classify(transient)]
    Down,
    #[error("bad key")]
    #[classify(auth)]
    Key(#[source] io::Error),
    #[error(transparent)]
    #[classify(transparent)]
    Other(anyhow::Error),
}

#[derive(Debug, thiserror::Error)]
#[error("at 10.0.0.7")]
struct Wrapper(#[source] Shop<'static>);

fn under_context(error: impl Error + Send + Sync + 'static) -> ToolError {
    let report = Err::<(), _>(error).context("reading a.rs").context("step 2").unwrap_err();
    ToolError::from_error(report.as_ref())
}

#[test]
fn a_derived_class_is_kept() {
    let errors: [fn() -> Shop<'static>; 4] = [
        || Shop::Missing("tea"),
        || Shop::Down,
        || Shop::Key(io::ErrorKind::NotFound.into()),
        || Shop::Other(Shop::Down.into()),
    ];
    for error in errors {
        let direct = error().classify();
        for erased in [
            under_context(error()),
            under_context(Arc::new(error())),
            under_context(Wrapper(error())),
            ToolError::from(Box::<dyn Error>::from(error())),
            ToolError::from(io::Error::new(io::ErrorKind::InvalidInput, error())),
        ] {
            assert_eq!(
                (erased.signal(), ending(&erased)),
                (direct.signal(), ending(&direct)),
                "{erased}"
            );
        }
    }
}

#[test]
fn a_class_is_kept_in_a_box_inside_anyhow() {
    let boxed = |error: Shop<'static>| anyhow::anyhow!(Box::<dyn Error + Send + Sync>::from(error));
    let missing = tool_error!(boxed(Shop::Missing("tea")).context("step 2"));
    assert_eq!(missing.feedback(), "step 2: no tea. Search first.");
    assert_eq!(tool_error!(boxed(Shop::Down)).signal(), Signal::Transient);
}

#[test]
fn a_tool_error_is_kept_as_context_and_hides_no_lost_reply() {
    for (kind, expected) in
        [(io::ErrorKind::NotFound, "Refused"), (io::ErrorKind::TimedOut, "Lost")]
    {
        let class = ToolError::new(Signal::Rejected, "sold out");
        let report = anyhow::Error::from(io::Error::from(kind)).context(class).context("step 2");
        let error = tool_error!(report);
        assert_eq!((error.signal(), &*error.feedback()), (Signal::Rejected, "step 2: sold out"));
        assert_eq!(ending(&error), expected);
    }
}

#[test]
fn a_parsers_error_is_read_with_its_context() {
    #[derive(Debug, thiserror::Error)]
    #[error(
        "TOML parse error at line 3, column 9\n  |\n3 | dsn = swordfish\n  |  ^\ninvalid string"
    )]
    struct Toml;

    let json = |text| under_context(serde_json::from_str::<Vec<u8>>(text).unwrap_err());
    for (error, read, expected) in [
        (json("[1\n\n2]"), "expected `,` or `]` at line 3 column 1", "Unclear"),
        (json(r#"["7"]"#), r#"invalid type: string "7", expected u8 at line 1 column 4"#, "Lost"),
        (json(r#"["swordfish"]"#), "invalid type: string, expected u8 at line 1 column 12", "Lost"),
        (under_context("x".parse::<u8>().unwrap_err()), "invalid digit found in string", "Unclear"),
        (under_context("x".parse::<f32>().unwrap_err()), "invalid float literal", "Unclear"),
        (under_context(Toml), "TOML parse error at line 3, column 9\ninvalid string", "Unclear"),
    ] {
        assert_eq!(error.feedback(), format!("step 2: reading a.rs: {read}"));
        assert_eq!((error.signal(), &*ending(&error)), (Signal::Unknown, expected));
    }
}

#[test]
fn a_class_may_ask_for_its_own_chain() {
    #[derive(Debug, thiserror::Error, Classify)]
    #[error("outer")]
    #[classify(with = by_chain)]
    struct Outer(#[source] Shop<'static>);

    fn by_chain(error: &Outer) -> ToolError {
        ToolError::from_error(error)
    }
    assert_eq!(under_context(Outer(Shop::Down)).signal(), Signal::Transient);
}

#[test]
fn context_is_read_only_around_a_cause_that_is_read() {
    let missing = under_context(Wrapper(Shop::Missing("tea")));
    assert_eq!(missing.feedback(), "step 2: reading a.rs: no tea. Search first.");
    assert_eq!(under_context(Shop::Down).feedback(), "The service is temporarily unavailable.");
}

#[test]
fn a_file_that_is_not_utf8_says_so() {
    let error = under_context(io::read_to_string(&[0xff][..]).unwrap_err());
    assert_eq!(error.feedback(), "step 2: reading a.rs: the file is not UTF-8 text");
    assert_eq!(ending(&error), "Answered");
    let output = under_context(String::from_utf8(vec![0xff]).unwrap_err());
    assert!(output.feedback().contains("not UTF-8"));
    assert_eq!(ending(&output), "Unclear");
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn the_log_names_a_withheld_type_once() {
    /// Fails on a thread, which logs to the caller's subscriber and span.
    #[tool(effect = read)]
    fn parse() -> anyhow::Result<u8> {
        tracing::warn!("from the thread");
        u8::try_from(300).context("narrowing")
    }
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_writer(move || writer.clone()).finish();
    let _guard = tracing::subscriber::set_default(subscriber);
    for _ in 0..2 {
        let _ = toolbox![parse].call("parse", "{}").await;
    }
    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let advice: Vec<_> = log.lines().filter(|line| line.contains("derive(Classify)")).collect();
    assert!(matches!(advice[..], [line] if line.contains("TryFromIntError")), "{log}");
    assert!(
        log.lines().any(|line| line.contains("from the thread") && line.contains("execute_tool")),
        "{log}"
    );
}
