use resilience::{Runner, Tool, tool, toolbox, tools};

#[tool(description = "d")]
async fn search() {}

mod web {
    #[resilience::tool(description = "d")]
    pub async fn search() {}
}

async fn plain() {}

struct Shop;

#[tools]
impl Shop {
    #[tool(description = "d")]
    async fn search(&self) {}

    #[tool(description = "d", name = "search")]
    async fn find(&self) {}
}

fn two_functions() {
    let _ = toolbox![search, web::search];
}

async fn function_and_instance(shop: Shop) {
    let _ = toolbox![search, shop];
}

fn not_listable(made_at_run_time: Tool) {
    let _ = toolbox![plain, made_at_run_time, Shop::search];
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Filter;

#[tool(description = "d")]
async fn filtered(_filter: Filter) {}

async fn typed_calls(runner: Runner) {
    let run = runner.start().await.unwrap();
    let _ = run.invoke(filtered, Filter);
}

fn main() {}
