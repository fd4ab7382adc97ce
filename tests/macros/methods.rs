use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use resilience::{Signal, ToolError, Toolbox, tool, toolbox, tools};

use crate::{answer, names};

#[derive(Default)]
struct Counter(AtomicU32);

#[tools]
impl Counter {
    const STEP: u32 = 2;

    /// Counts.
    #[tool(name = "count")]
    async fn advance(&self, times: u32) -> u32 {
        self.0.fetch_add(times * Self::STEP, Relaxed) + times * Self::STEP
    }

    /// Always down.
    #[tool(effect = read, fallback = [unreachable_too, Self::peek])]
    async fn remote(&self) -> Result<u32, ToolError> {
        Err(ToolError::new(Signal::Transient, self.0.load(Relaxed)))
    }

    /// Reads the count.
    #[tool(effect = read)]
    async fn peek(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Needs no instance.
    #[tool]
    async fn step() -> u32 {
        Self::STEP
    }

    /// Is compiled out.
    #[cfg(any())]
    #[tool]
    async fn absent(&self, value: Missing) -> Missing {}
}

/// Always down.
#[tool(effect = read)]
async fn unreachable_too() -> Result<u32, ToolError> {
    Err(ToolError::new(Signal::Transient, "down"))
}

#[tokio::test]
async fn instances_and_functions_mix() {
    let counter = Counter::default();
    let tools = toolbox![counter, unreachable_too];
    assert_eq!(names(&tools), ["count", "remote", "peek", "step", "unreachable_too"]);
    assert_eq!(answer(&tools, "count", r#"{"times": 2}"#).await, "4");
    assert!(answer(&tools, "remote", "{}").await.ends_with('4'));
    assert_eq!(answer(&tools, "step", "{}").await, "2");
}

#[tokio::test]
async fn an_instance_in_an_arc_is_shared_with_its_owner() {
    let counter = Arc::new(Counter::default());
    for tools in [toolbox![&counter], toolbox![Arc::clone(&counter)]] {
        answer(&tools, "count", r#"{"times": 1}"#).await;
    }
    assert_eq!(counter.advance(1).await, 6);
}

#[test]
fn two_instances_of_one_type_fail_construction() {
    let more = toolbox![Counter::default()];
    let error = toolbox![Counter::default()].with(more.tools().cloned()).unwrap_err();
    assert!(error.to_string().contains("`count`"), "{error}");
}

/// This module does not import `tool`.
mod generic {
    pub(super) trait Store {
        type Item: serde::Serialize + 'static;

        fn get(&self) -> Self::Item;
    }

    impl Store for u8 {
        type Item = u8;

        fn get(&self) -> u8 {
            *self
        }
    }

    pub(super) struct Shelf<S>(pub(super) S);

    #[resilience::tools]
    impl<S: Store> Shelf<S> {
        /// Gets the item.
        #[tool]
        async fn get(&self) -> std::io::Result<S::Item> {
            Ok(self.0.get())
        }
    }
}

/// This module uses `tool` on methods alone, and its import must not count as unused.
mod imported {
    use resilience::{tool, tools};

    pub(super) struct Clock;

    #[tools]
    impl Clock {
        /// Tells the time.
        #[tool]
        async fn now(&self) -> u8 {
            12
        }
    }
}

/// In this module, `tool` is another crate's attribute.
mod foreign {
    use tokio::test as tool;

    struct Clock;

    #[resilience::tools]
    impl Clock {
        /// Tells the time.
        #[resilience::tool]
        async fn now(&self) -> u8 {
            12
        }
    }

    #[tool]
    async fn a_mark_may_be_written_in_full() {
        assert_eq!(crate::answer(&resilience::toolbox![Clock], "now", "{}").await, "12");
    }
}

#[tokio::test]
async fn the_type_may_be_generic() {
    fn shelf(store: impl generic::Store + Send + Sync + 'static) -> Toolbox {
        toolbox![generic::Shelf(store), imported::Clock]
    }

    assert_eq!(answer(&shelf(5), "get", "{}").await, "5");
}
