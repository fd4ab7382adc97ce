//! What each kind of error says about the write that it ended.

use std::error::Error;
use std::{fmt, io};

use anyhow::{Context, anyhow};
use resilience::__private::tool_error;
use resilience::Signal::*;
use resilience::{Classify, ToolError};
use serde_json::json;

use crate::{ending, reply};

fn is_retryable_by_its_author(error: &ToolError) -> bool {
    format!("{error:?}").contains("retryable_by_its_author: true")
}

fn is_plain_message(error: &ToolError) -> bool {
    format!("{error:?}").contains("plain_message: true")
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Library(&'static str);

#[derive(Debug, thiserror::Error, Classify)]
enum Shop {
    #[error("{0}")]
    #[classify(rejected)]
    Rule(&'static str),
    #[error("not placed")]
    #[classify(rejected)]
    NotPlaced(#[source] Box<dyn Error + Send + Sync>),
    #[error("not placed")]
    #[classify(rejected, refused)]
    SurelyNotPlaced(#[source] io::Error),
    #[error("busy")]
    #[classify(transient)]
    Busy(#[source] Box<dyn Error + Send + Sync>),
    #[error("booking failed")]
    #[classify(transparent)]
    Booking(#[source] Box<Self>),
}

const ITINERARY: &str = "connection timed out on leg 2 of the itinerary is not bookable";

#[test]
fn statuses() {
    let wait = &[("retry-after", "3")][..];
    let late_sign = format!("<html>{} upstream timed out</html>", "padding ".repeat(1000));
    for (status, headers, body, expected) in [
        (400, &[][..], "the request timed out", "Refused"),
        (400, &[], r#"{"code":"context_length_exceeded"}"#, "Refused"),
        (409, &[], "the name is taken", "Refused"),
        (425, &[], "", "Refused"),
        (429, &[], "", "Refused"),
        (503, wait, "", "Refused"),
        (503, &[], r#"{"error":{"code":"server_is_overloaded"}}"#, "Refused"),
        (503, &[], "<Error><Code>SlowDown</Code></Error>", "Refused"),
        (529, &[], r#"{"error":{"type":"overloaded_error"}}"#, "Refused"),
        (408, &[], "", "Lost"),
        (409, &[], "still running", "Lost"),
        (409, &[("stripe-should-retry", "true")], "", "Lost"),
        (424, &[], "", "Lost"),
        (499, &[], "", "Lost"),
        (500, wait, r#"{"code":"overloaded_error"}"#, "Lost"),
        (502, wait, "", "Lost"),
        (503, &[], "", "Lost"),
        (503, &[], "<html><h1>Service Unavailable</h1></html>", "Lost"),
        (503, wait, "reset reason: connection termination", "Lost"),
        (503, wait, &late_sign, "Lost"),
        (529, &[], "", "Lost"),
        (200, &[], r#"{"error":{"code":"card_declined"}}"#, "Unclear"),
        (200, &[], r#"{"error":{"code":502}}"#, "Lost"),
    ] {
        let error = reply(status, headers, body);
        assert_eq!(ending(&error), expected, "{status} {body}");
        assert_eq!(error.proves_refusal(), expected == "Refused");
        assert!(!is_retryable_by_its_author(&error.with_signal(Transient)));
    }
    assert_eq!(ending(&reply(409, &[], "wait").with_signal(Transient)), "Lost");
}

#[test]
fn a_message_is_answered_and_read_in_every_form() {
    let city = "Oslo\n\"x\"";
    for (error, text) in [
        (tool_error!("no city"), "no city"),
        (tool_error!(String::from("no city")), "no city"),
        (tool_error!(anyhow!("no city")), "no city"),
        (tool_error!(anyhow!("no city {city}")), "no city Oslo\n\"x\""),
        (tool_error!(anyhow!("no city").context("a").context(7)), "7: a: no city"),
        (tool_error!(None::<u8>.context("no city").unwrap_err()), "no city"),
        (
            tool_error!(None::<u8>.with_context(|| "no".to_owned()).context("a").unwrap_err()),
            "a: no",
        ),
        (tool_error!(Box::<dyn Error>::from("no city")), "no city"),
        (tool_error!(anyhow!(Box::<dyn Error + Send + Sync>::from("no")).context("a")), "a: no"),
        (tool_error!(io::Error::other("no city")), "no city"),
        (tool_error!(anyhow!(io::Error::other("no city")).context("a")), "a: no city"),
        (tool_error!(anyhow!("bad password=hunter22")), "bad password=[redacted]"),
    ] {
        assert_eq!((&*ending(&error), &*error.feedback()), ("Answered", text));
        assert!(error.signal() == Unknown && is_plain_message(&error));
    }
    for lost in [anyhow!("read ECONNRESET").context("a"), anyhow!("a").context("HTTP 502")] {
        let error = tool_error!(lost);
        assert!(ending(&error) == "Lost" && !is_plain_message(&error));
    }
}

#[test]
fn an_error_type_is_unclear_and_withheld() {
    /// Prints alike in both forms, as redis's error does.
    #[derive(thiserror::Error)]
    #[error("{0}")]
    struct Alike(String);
    impl fmt::Debug for Alike {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            fmt::Display::fmt(self, f)
        }
    }
    #[derive(Debug, thiserror::Error)]
    #[error("driver")]
    struct Driver(#[source] Box<dyn Error + Send + Sync>);

    for error in [
        tool_error!(Library("shard 7")),
        tool_error!(anyhow!(Library("shard 7")).context("shard 7")),
        tool_error!(anyhow!(Alike("shard 7".into()))),
        tool_error!(Driver("shard 7".into())),
        tool_error!(Box::<dyn Error + Send + Sync>::from(anyhow!(Library("shard 7")))),
        tool_error!(io::Error::other(Library("shard 7"))),
        tool_error!(io::Error::new(io::ErrorKind::InvalidData, "shard 7")),
    ] {
        assert_eq!(ending(&error), "Unclear", "{error:?}");
        assert!(!error.feedback().contains("shard") && !is_plain_message(&error));
    }
    assert_eq!(ending(&tool_error!(Driver(Library("broken pipe").into()))), "Lost");
}

#[test]
fn io_errors() {
    use io::ErrorKind as Kind;
    for (kind, expected) in [
        (Kind::ConnectionRefused, "Refused"),
        (Kind::NotFound, "Answered"),
        (Kind::PermissionDenied, "Answered"),
        (Kind::AlreadyExists, "Answered"),
        (Kind::StorageFull, "Unclear"),
        (Kind::ConnectionReset, "Lost"),
        (Kind::TimedOut, "Lost"),
        (Kind::WouldBlock, "Lost"),
    ] {
        let error = tool_error!(anyhow!(io::Error::from(kind)).context("saving"));
        assert_eq!(ending(&error), expected, "{kind}");
        assert!(!is_plain_message(&error) && !is_retryable_by_its_author(&error));
    }
    let hidden = io::Error::new(Kind::NotFound, io::Error::from(Kind::TimedOut));
    assert_eq!(ending(&hidden.into()), "Lost");
}

#[test]
fn the_authors_refusal_holds_unless_a_cause_shows_a_lost_reply() {
    let reset = || io::Error::from(io::ErrorKind::ConnectionReset);
    let unreadable = serde_json::from_str::<u8>("\"a\"").unwrap_err();
    for (error, expected) in [
        (Shop::Rule("the deadline for changes has passed"), "Refused"),
        (Shop::Rule(ITINERARY), "Refused"),
        (Shop::Booking(Shop::Rule(ITINERARY).into()), "Refused"),
        (Shop::NotPlaced(Library("sold out").into()), "Refused"),
        (Shop::NotPlaced(reply(400, &[], "HTTP 502").into()), "Refused"),
        (Shop::SurelyNotPlaced(reset()), "Refused"),
        (Shop::Booking(Shop::SurelyNotPlaced(reset()).into()), "Refused"),
        (Shop::Rule("error sending request for url (https://pay.example/)"), "Lost"),
        (Shop::NotPlaced(reset().into()), "Lost"),
        (Shop::NotPlaced(unreadable.into()), "Lost"),
        (Shop::NotPlaced(Library("timed out").into()), "Lost"),
        (Shop::NotPlaced(reply(503, &[], "").into()), "Lost"),
        (Shop::NotPlaced(ToolError::new(Transient, "busy").into()), "Lost"),
        (Shop::Booking(Shop::NotPlaced(reset().into()).into()), "Lost"),
    ] {
        assert_eq!(ending(&error.classify()), expected, "{error:?}");
    }
}

#[test]
fn only_the_authors_transient_with_no_sign_is_retryable_by_its_author() {
    let reset = || io::Error::from(io::ErrorKind::ConnectionReset);
    for error in [
        ToolError::new(Transient, "busy"),
        tool_error!(anyhow!(ToolError::new(Transient, "busy")).context("a")),
        Shop::Busy(Library("locked").into()).classify(),
        ToolError::from("busy").with_signal(Transient),
        tool_error!(Library("busy")).with_signal(Transient),
    ] {
        assert!(is_retryable_by_its_author(&error) && ending(&error) == "Lost", "{error:?}");
    }
    for error in [
        ToolError::new(Transient, "connection reset"),
        ToolError::new(Timeout, ""),
        ToolError::new(Transient, "").with_signal(Timeout),
        ToolError::new(Rejected, "connection timed out"),
        ToolError::new(Bug, "panicked"),
        ToolError::from("HTTP 502"),
        Shop::Busy(reset().into()).classify(),
        Shop::Busy(reply(500, &[], "").into()).classify(),
        reset().into(),
    ] {
        let error = error.with_signal(Transient);
        assert!(!is_retryable_by_its_author(&error) && ending(&error) == "Lost", "{error:?}");
    }
}

#[test]
fn a_hook_classifies_a_message_but_settles_no_doubt() {
    let rejected = |text: &str| ToolError::from(text).with_signal(Rejected);
    assert!(rejected("sold out").proves_refusal() && !is_plain_message(&rejected("sold out")));
    assert_eq!(ending(&rejected("Request timed out")), "Lost");
    assert_eq!(ending(&rejected("Request timed out").refused()), "Refused");
}

#[test]
fn an_error_keeps_its_ending_in_a_journal() {
    for error in [
        ToolError::from("no city"),
        ToolError::from("x".repeat(9000) + " ECONNRESET"),
        ToolError::new(Transient, "busy").with_hint("Later."),
        reply(503, &[("retry-after", "3")], ""),
        tool_error!(Library("shard 7")),
    ] {
        let stored = serde_json::to_string(&error).unwrap();
        assert_eq!(serde_json::from_str::<ToolError>(&stored).unwrap(), error);
    }
}

#[test]
fn an_older_stored_error_gets_the_safe_ending() {
    for (signal, refusal, status, cause, expected) in [
        ("rejected", "by_signal", None, "sold out", "Refused"),
        ("rate_limit", "by_signal", Some(429), "HTTP 429", "Refused"),
        ("transient", "proven", None, "connection refused", "Refused"),
        ("unknown", "by_signal", None, "no city", "Unclear"),
        ("unknown", "by_signal", None, "operation timed out", "Lost"),
        ("transient", "by_signal", None, "busy", "Lost"),
        ("transient", "proven", Some(503), "HTTP 503", "Lost"),
        ("rejected", "by_signal", Some(409), "HTTP 409", "Lost"),
        ("not_found", "unproven", None, "no row", "Lost"),
        ("rejected", "timed_out", None, "", "Lost"),
    ] {
        let stored = json!({
            "signal": signal, "cause": cause, "own_text": {"always": cause}, "refusal": refusal,
            "status": status, "wait": {"secs": 2, "nanos": 0},
        });
        let error: ToolError = serde_json::from_str(&stored.to_string()).unwrap();
        assert_eq!((&*ending(&error), error.status()), (expected, status), "{stored}");
        assert!(!is_retryable_by_its_author(&error));
    }
}
