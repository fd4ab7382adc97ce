//! Tools of another crate, `tests/library`, which is of edition 2021.

use lookup::lookup;
use resilience::{Signal, ToolError, tool, toolbox};

use crate::{answer, feedback, names};

const WORD: &str = r#"{"word": "elm"}"#;

#[tokio::test]
async fn tools_are_listed_in_their_own_crate_or_in_another() {
    let listed_here =
        toolbox![lookup, lookup::remote, lookup::generation, lookup::Total::default()];
    for tools in [lookup::all(), listed_here] {
        assert_eq!(names(&tools), ["lookup", "remote", "generation", "add"]);
        assert_eq!(answer(&tools, "lookup", WORD).await, "elm: a word");
        assert!(answer(&tools, "remote", WORD).await.contains("elm: a word"));
        assert_eq!(answer(&tools, "generation", r#"{"gen": 2}"#).await, "2");
        assert_eq!(answer(&tools, "add", r#"{"gen": 5}"#).await, "5");
        assert!(feedback(&tools, "lookup", r#"{"word": ""}"#).await.contains("word"));
    }
}

#[tokio::test]
async fn a_fallback_may_be_in_another_crate_and_have_its_name() {
    /// Always down.
    #[tool(effect = read, fallback = lookup)]
    async fn imported(word: String) -> Result<String, ToolError> {
        Err(ToolError::new(Signal::Transient, word))
    }

    /// Always down, as is its fallback, which has a fallback of its own.
    #[tool(effect = read, fallback = lookup::remote)]
    async fn chained(word: &str) -> Result<String, ToolError> {
        Err(ToolError::new(Signal::Transient, word))
    }

    let tools = toolbox![imported, chained, lookup::lookup];
    for name in names(&tools) {
        assert!(answer(&tools, name, WORD).await.contains("elm: a word"), "{name}");
    }
    assert_eq!(lookup("oak").await, "oak: a word");
}
