//! `#[instrument]` on a tool names its span as it would on any function.

use resilience::{tool, toolbox, tools};
use tracing::{Span, instrument};

fn span_name() -> &'static str {
    Span::current().metadata().map_or("", |span| span.name())
}

#[tool(description = "d")]
#[instrument]
async fn free() -> &'static str {
    span_name()
}

#[derive(Debug)]
struct Shop;

#[tools]
impl Shop {
    #[tool(description = "d")]
    #[instrument]
    async fn bare(&self) -> &'static str {
        span_name()
    }

    #[tracing::instrument(skip(self), fields(name = "a field"))]
    #[tool(description = "d")]
    async fn with_options(&self) -> &'static str {
        span_name()
    }

    #[tool(description = "d")]
    #[cfg_attr(test, instrument(skip_all))]
    async fn conditional(&self) -> &'static str {
        span_name()
    }

    #[tool(description = "d", name = "stated")]
    #[instrument(skip_all, name = "stated")]
    async fn with_name(&self) -> &'static str {
        span_name()
    }

    #[tool(description = "d", name = "positional")]
    #[instrument("positional")]
    async fn with_string(&self) -> &'static str {
        span_name()
    }
}

#[tokio::test]
async fn a_span_has_the_name_of_its_function_unless_another_is_stated() {
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let tools = toolbox![free, Shop];
    for name in ["free", "bare", "with_options", "conditional", "stated", "positional"] {
        assert_eq!(tools.call(name, "{}").await.text(), name);
    }
    assert_eq!(Shop.bare().await, "bare");
}
