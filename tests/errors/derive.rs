use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use resilience::__private::tool_error;
use resilience::Signal::{self, *};
use resilience::{Classify, ToolError};
use thiserror::Error;

const LIMIT: u8 = 14;

#[derive(Debug, Error, Classify)]
enum Weather {
    #[error("no city is named {0}")]
    #[classify(not_found, hint = "Try {1:?}, not {0} or {{0}}.")]
    UnknownCity(String, &'static str),
    #[error("bad range")]
    #[classify(invalid_input, hint = "{type} in {path} is over {LIMIT}.")]
    Range { r#type: u8, path: PathBuf },
    #[error("shard 7 is restarting")]
    #[classify(transient, refused, retry_after = "1.5s")]
    Restarting,
    #[error("busy")]
    #[classify(rate_limit, retry_after = 0)]
    Busy(Option<Duration>),
    #[error("slow down")]
    #[classify(rate_limit, retry_after = Duration::from_secs(*seconds))]
    Throttled { seconds: u64 },
    #[error(transparent)]
    #[classify(transparent)]
    Io(#[from] io::Error),
    #[error("shard {shard} failed")]
    #[classify(transparent, hint = "Use the archive.")]
    Shard { shard: u8, source: anyhow::Error },
    #[error("code {0}")]
    #[classify(with = by_code)]
    Coded(u16),
}

fn by_code(code: &u16) -> Signal {
    if *code == 1 { Rejected } else { Bug }
}

#[test]
fn hints_name_fields() {
    let city = Weather::UnknownCity("Wien".into(), "Vienna").classify();
    assert_eq!(city.feedback(), r#"no city is named Wien. Try "Vienna", not Wien or {0}."#);
    let range = Weather::Range { r#type: 20, path: "a.txt".into() }.classify();
    assert_eq!(range.hint(), Some("20 in a.txt is over 14."));
}

#[test]
fn waits_and_refusals() {
    let wait = |error: Weather| ToolError::from(error).record().wait_ms;
    assert_eq!(wait(Weather::Restarting), Some(1500));
    assert_eq!(wait(Weather::Busy(None)), None);
    assert_eq!(wait(Weather::Busy(Some(Duration::from_secs(3)))), Some(3000));
    assert_eq!(wait(Weather::Throttled { seconds: 4 }), Some(4000));

    let restarting = tool_error!(Arc::new(Weather::Restarting));
    assert!(restarting.proves_refusal() && !restarting.feedback().contains("shard"));
}

#[test]
fn delegation() {
    assert_eq!(Weather::Io(io::ErrorKind::TimedOut.into()).classify().signal(), Timeout);
    assert_eq!(Weather::Coded(1).classify().feedback(), "code 1");
    assert_eq!(Weather::Coded(2).classify().signal(), Bug);

    let source = ToolError::from(Weather::Coded(1)).into();
    let error = Weather::Shard { shard: 7, source }.classify();
    assert_eq!(error.feedback(), "code 1. Use the archive.");
    assert_eq!(error.to_string(), "shard 7 failed: code 1");
}

#[test]
fn a_default_covers_variants_without_a_class() {
    #[derive(Debug, Error, Classify)]
    #[classify(transient, refused, hint = "Later.")]
    #[error("failed")]
    enum Shop {
        Plain,
        #[classify(hint = "Soon.")]
        Hinted,
        #[classify(timeout)]
        Own,
    }
    let facts = |error: Shop| {
        let error = error.classify();
        (error.signal(), error.hint().map(str::to_owned), error.proves_refusal())
    };
    assert_eq!(facts(Shop::Plain), (Transient, Some("Later.".into()), true));
    assert_eq!(facts(Shop::Hinted), (Transient, Some("Soon.".into()), true));
    assert_eq!(facts(Shop::Own), (Timeout, None, false));
}

#[test]
fn structs_need_only_display() {
    #[derive(Classify)]
    #[classify(with = Self::judge, retry_after = wait)]
    struct Upstream<'a> {
        error: &'a str,
        wait: Duration,
    }
    impl Upstream<'_> {
        fn judge(&self) -> ToolError {
            ToolError::new(Rejected, self.error)
        }
    }
    impl fmt::Display for Upstream<'_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.error)
        }
    }
    let error = ToolError::from(Upstream { error: "closed", wait: Duration::from_secs(1) });
    assert_eq!(error.feedback(), "closed. Wait 1 second before trying again.");
}

#[test]
fn generics_keep_the_inner_class() {
    #[derive(Debug, Error, Classify)]
    enum Layer<E, K, const N: usize> {
        #[error("inner")]
        #[classify(transparent)]
        Inner(#[source] E),
        #[error("missing")]
        #[classify(not_found, hint = "No {0}.")]
        Missing(K),
        #[error("nested")]
        #[classify(transparent)]
        Nested(Box<Self>),
    }
    type Stack = Layer<Weather, u8, 2>;
    let nested = Stack::Nested(Box::new(Stack::Inner(Weather::Coded(1))));
    assert_eq!(ToolError::from(nested).signal(), Rejected);
    assert_eq!(Stack::Missing(3).classify().hint(), Some("No 3."));
}

#[derive(Debug, Error, Classify)]
enum Never {}

const _: fn(Never) -> ToolError = ToolError::from;
