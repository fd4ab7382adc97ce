//! The paths beside the successful call, each next to the closest alternative.
//!
//! `cargo run --release -p resilience-bench --bin untuned -- [ROW [CONTENDER [CALLS]]]`

mod arguments;
mod mcp;
mod runs;
mod scale;
mod stream;

use alloc_counter::AllocCounterSystem;
use anyhow::{Context, Result};
use resilience::Toolbox;
use resilience_bench::peers::{Assembled, Rig};
use resilience_bench::timing::{self, Answer, Contender, Expect, Filter};
use resilience_bench::{table, workloads};
use tokio::runtime::Runtime;

#[global_allocator]
static ALLOCATOR: AllocCounterSystem = AllocCounterSystem;

const OURS: &str = "resilience";

fn main() -> Result<()> {
    let bench = Bench {
        filter: Filter::from_args()?,
        runtime: timing::runtime()?,
        tools: workloads::toolbox(),
        assembled: Assembled::new(Rig::default())?,
    };
    table::header(&["Path", "Time", "Allocations", "Alternative", "Its time", "Over ours"]);
    arguments::measure(&bench)?;
    runs::measure(&bench)?;
    scale::measure(&bench)?;
    stream::measure(&bench)?;
    mcp::measure(&bench)?;
    Ok(())
}

/// What all rows share.
struct Bench {
    filter: Filter,
    runtime: Runtime,
    tools: Toolbox,
    assembled: Assembled,
}

impl Bench {
    fn contender<'a, A: Answer>(
        &'a self,
        name: &'static str,
        expect: Expect<'a>,
        call: impl AsyncFnMut() -> Result<A> + 'a,
    ) -> Contender<'a> {
        Contender::new(name, &self.runtime, expect, call)
    }

    /// A bare call of one of our toolboxes.
    fn ours<'a>(
        &'a self,
        tools: &'a Toolbox,
        (name, arguments): (&'a str, &'a str),
        expect: Expect<'a>,
    ) -> Contender<'a> {
        self.contender(OURS, expect, async move || Ok(tools.call(name, arguments).await))
    }

    /// A call of an assembled stack.
    fn theirs<'a>(
        &'a self,
        stack: &'a Assembled,
        (name, arguments): (&'a str, &'a str),
        expect: Expect<'a>,
    ) -> Contender<'a> {
        self.contender("assembled", expect, async move || Ok(stack.call(name, arguments).await))
    }

    /// Times the two, and prints their row.
    fn row(&self, name: &str, ours: Contender<'_>, theirs: Contender<'_>) -> Result<()> {
        if !self.filter.wants_row(name) {
            return Ok(());
        }
        let alternative = theirs.name().to_owned();
        let costs = timing::race(&self.filter, vec![ours, theirs]).context(name.to_owned())?;
        let [ours, theirs] = [costs[0], costs[1]].map(|cost| cost.map(|cost| cost.nanos));
        let allocations = table::cell(costs[0], |cost| format!("{:.0}", cost.allocations));
        let [our_time, their_time] = [ours, theirs].map(|nanos| table::cell(nanos, table::time));
        let ratio = table::ratio(theirs, ours);
        table::row(name, [our_time, allocations, alternative, their_time, ratio]);
        Ok(())
    }
}
