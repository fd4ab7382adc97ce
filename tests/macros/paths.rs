//! A tool is an ordinary function, and any path to it registers it.

use resilience::{Effect, Tool, Toolbox, tool, toolbox};

use self::search::search;
use self::search::search as other;
use crate::{answer, names};

mod search {
    #[derive(serde::Serialize)]
    pub(super) struct Hit(pub(super) usize);

    /// Searches.
    #[resilience::tool(effect = read)]
    pub(super) async fn search(query: &str) -> Hit {
        Hit(query.len())
    }
}

/// Has the name of a crate.
#[tool]
async fn serde_json() -> String {
    serde_json::json!(1).to_string()
}

#[tokio::test]
async fn a_tool_may_share_its_name_with_a_module_or_a_crate() {
    for tools in [toolbox![search], toolbox![other], toolbox![search::search,]] {
        assert_eq!(answer(&tools, "search", r#"{"query": "abc"}"#).await, "3");
    }
    assert_eq!(answer(&toolbox![serde_json], "serde_json", "{}").await, "1");
}

#[tokio::test]
async fn the_function_can_be_called_spawned_and_recursive() {
    /// Counts down.
    #[tool]
    async fn depth(levels: u8) -> u8 {
        if levels == 0 { 0 } else { 1 + Box::pin(depth(levels - 1)).await }
    }

    let query = String::from("four");
    assert_eq!(search(&query).await.0, 4);
    assert_eq!(tokio::spawn(depth(3)).await.unwrap(), 3);
    assert_eq!(tokio::spawn(async move { search(&query).await.0 }).await.unwrap(), 4);
}

#[tokio::test]
async fn a_tool_may_list_itself_and_a_tool_that_falls_back_to_it() {
    /// Delegates.
    #[tool(effect = read, fallback = inner)]
    async fn outer() -> usize {
        0
    }

    /// Counts the tools of a nested agent.
    #[tool(effect = read)]
    async fn inner() -> usize {
        toolbox![outer, self::search].tools().len()
    }

    assert_eq!(answer(&toolbox![inner], "inner", "{}").await, "2");
}

#[test]
fn a_function_gives_a_tool_to_configure() {
    let renamed = Tool::of(search).configure().name("find").build().unwrap();
    assert_eq!(renamed.effect(), Effect::Read);
    assert_eq!(names(&toolbox![search].with([renamed]).unwrap()), ["search", "find"]);
    assert!(Toolbox::new([Tool::of(search), Tool::of(other)]).is_err());
    assert!(names(&toolbox![]).is_empty());
}

#[test]
#[should_panic(expected = "tool `pattern`")]
fn a_schema_that_cannot_work_names_its_tool() {
    /// Has a bad pattern.
    #[tool]
    async fn pattern(#[schemars(regex(pattern = "("))] _text: String) {}

    let _ = toolbox![pattern];
}
