use std::error::Error;
use std::io;

use resilience::{Signal, ToolError, tool, toolbox};
use serde::Serialize;

use crate::{answer, feedback};

#[derive(Serialize)]
struct Point {
    x: u8,
}

type Reply = Result<Point, ToolError>;

#[tokio::test]
async fn a_tool_returns_a_value_or_a_result_under_any_name() {
    #[tool(description = "Nothing.")]
    async fn unit() {}

    #[tool(description = "Text.")]
    async fn text() -> &'static str {
        "plain"
    }

    #[tool(description = "An alias.")]
    async fn alias() -> Reply {
        Ok(Point { x: 1 })
    }

    #[tool(description = "An opaque type.")]
    async fn opaque() -> io::Result<impl Serialize> {
        Ok([1, 2])
    }

    let tools = toolbox![unit, text, alias, opaque];
    answer(&tools, "unit", "{}").await;
    assert_eq!(answer(&tools, "text", "{}").await, "plain");
    assert_eq!(answer(&tools, "alias", "{}").await, r#"{"x":1}"#);
    assert_eq!(answer(&tools, "opaque", "{}").await, "[1,2]");
}

#[tokio::test]
async fn every_kind_of_error_is_accepted() {
    #[tool(description = "Fails.", effect = read)]
    async fn string() -> Result<(), String> {
        Err("say this".into())
    }

    #[tool(description = "Fails.", effect = read)]
    async fn report() -> anyhow::Result<()> {
        Err(anyhow::Error::new(io::Error::from(io::ErrorKind::ConnectionRefused))
            .context("dialling"))
    }

    #[tool(description = "Fails.", effect = read)]
    async fn boxed() -> Result<u8, Box<dyn Error>> {
        Ok("withheld".parse()?)
    }

    let tools = toolbox![string, report, boxed];
    assert!(feedback(&tools, "string", "{}").await.contains("say this"));
    assert_eq!(tools.call("report", "{}").await.error().unwrap().signal(), Signal::Transient);
    assert!(!feedback(&tools, "boxed", "{}").await.contains("digit"));
}

#[tokio::test]
async fn classify_sees_the_original_error() {
    #[derive(Debug, thiserror::Error)]
    #[error("code {0}")]
    struct Foreign(u8);

    fn signal(error: &Foreign) -> Option<Signal> {
        (error.0 == 1).then_some(Signal::NotFound)
    }

    fn whole(error: &Foreign) -> ToolError {
        ToolError::new(Signal::Rejected, format_args!("declined with {error}"))
    }

    #[tool(description = "Fails.", effect = read, classify = signal)]
    async fn first(code: u8) -> Result<(), Foreign> {
        Err(Foreign(code))
    }

    #[tool(description = "Fails.", effect = read, classify = whole)]
    async fn second() -> Result<(), Foreign> {
        Err(Foreign(9))
    }

    let tools = toolbox![first, second];
    for (arguments, expected) in
        [(r#"{"code": 1}"#, Signal::NotFound), (r#"{"code": 2}"#, Signal::Unknown)]
    {
        assert_eq!(tools.call("first", arguments).await.error().unwrap().signal(), expected);
    }
    assert!(feedback(&tools, "second", "{}").await.contains("declined with code 9"));
}
