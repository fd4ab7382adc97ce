//! What the options that adapt add to one successful call.
//!
//! `cargo run --release -p resilience-bench --bin adaptive_cost -- [ROW [CONTENDER [CALLS]]]`

use std::hint::black_box;

use alloc_counter::AllocCounterSystem;
use anyhow::Result;
use resilience::adaptive::Routing;
use resilience::{Tool, ToolBuilder, Toolbox, tool};
use resilience_bench::table;
use resilience_bench::timing::{self, Contender, Expect, Filter};

#[global_allocator]
static ALLOCATOR: AllocCounterSystem = AllocCounterSystem;

/// Forecast for a city.
#[tool(effect = read, retry = 3, timeout = "5s", fallback = [get_forecast])]
async fn get_weather(city: String) -> String {
    city
}

/// The same from elsewhere.
#[tool(effect = read)]
async fn get_forecast(city: String) -> String {
    city
}

type Setting = (&'static str, fn(ToolBuilder) -> ToolBuilder);

const SETTINGS: [Setting; 8] = [
    ("none", |tool| tool),
    ("timeout = auto", |tool| tool.auto_timeout(..)),
    ("hedge = auto", ToolBuilder::auto_hedge),
    ("route", |tool| tool.route(Routing::Latency)),
    ("all three", |tool| tool.auto_timeout(..).auto_hedge().route(Routing::Quality)),
    ("concurrency = auto", ToolBuilder::auto_concurrency),
    ("concurrency = 8", |tool| tool.concurrency(8)),
    ("breaker(by = city)", |tool| tool.breaker(Default::default()).breaker_by("city")),
];

fn main() -> Result<()> {
    let (filter, runtime) = (Filter::from_args()?, timing::runtime()?);
    let mut contenders = Vec::new();
    for (name, set) in SETTINGS {
        let tools = Toolbox::new([set(Tool::of(get_weather).configure()).build()?])?;
        let call =
            async move || Ok(tools.call("get_weather", black_box(r#"{"city":"Oslo"}"#)).await);
        contenders.push(Contender::new(name, &runtime, Expect::Exactly("Oslo"), call));
    }
    let costs = timing::race(&filter, contenders)?;
    table::header(&["Options that adapt", "Time", "Added", "Allocations"]);
    for ((name, _), cost) in SETTINGS.iter().zip(&costs) {
        let added = cost.zip(costs[0]).map(|(cost, plain)| cost.nanos - plain.nanos);
        let time = table::cell(*cost, |cost| table::time(cost.nanos));
        let allocations = table::cell(*cost, |cost| format!("{:.0}", cost.allocations));
        table::row(name, [time, table::cell(added, table::time), allocations]);
    }
    Ok(())
}
