//! A thousand tools in one toolbox, and two threads on one tool.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use resilience::Toolbox;
use resilience_bench::peers::{Assembled, Rig};
use resilience_bench::run_time_tools;
use resilience_bench::timing::{self, Answer, Contender, Expect};
use resilience_bench::workloads::{Input, Weather};
use rig_agent::tool::ToolSet;

use crate::{Bench, OURS};

pub(crate) fn measure(bench: &Bench) -> Result<()> {
    let input = Input::small();
    many_tools(bench, &input)?;

    let (ours, theirs, expect) = (&bench.tools, &bench.assembled, Expect::Exactly(&input.answer));
    let our_call = async || Ok(ours.call(input.tool, &input.arguments).await);
    let their_call = async || Ok(theirs.call(input.tool, &input.arguments).await);
    bench.row(
        "Two threads on one tool, 58 B",
        Contender::from_batch(OURS, |calls| on_two_threads(calls, expect, &our_call)),
        Contender::from_batch("assembled", |calls| on_two_threads(calls, expect, &their_call)),
    )
}

fn many_tools(bench: &Bench, input: &Input) -> Result<()> {
    let rows =
        ["1,000 tools: build and drop", "1,000 tools: a call", "1,000 tools: an unknown name"];
    if !rows.iter().any(|row| bench.filter.wants_row(row)) {
        return Ok(());
    }
    let names: Vec<_> = (0..1000).map(|index| format!("get_weather_in_region_{index}")).collect();
    let schema = schemars::schema_for!(Weather).to_value();
    let build_ours = || -> Result<Toolbox> {
        let tools = names.iter().map(|name| run_time_tools::ours(name, &schema));
        Ok(Toolbox::new(tools.collect::<Result<Vec<_>>>()?)?)
    };
    let build_theirs = || {
        let tools = names.iter().map(|name| run_time_tools::rig(name, &schema));
        Assembled::new(Rig(ToolSet::from_dynamic_tools(tools.collect::<Result<_>>()?)))
    };

    let (name, arguments, expect) = (&*names[700], &*input.arguments, run_time_tools::ANSWER);
    bench.row(
        rows[0],
        bench.contender(OURS, expect, async || Ok(build_ours()?.call(name, arguments).await)),
        bench.contender("assembled", expect, async || {
            Ok(build_theirs()?.call(name, arguments).await)
        }),
    )?;
    let (ours, theirs, unknown) = (build_ours()?, build_theirs()?, "fetch_weather_for_region");
    for (row, name, expect) in
        [(rows[1], name, expect), (rows[2], unknown, Expect::Mention(unknown))]
    {
        let call = (name, arguments);
        bench.row(row, bench.ours(&ours, call, expect), bench.theirs(&theirs, call, expect))?;
    }
    Ok(())
}

/// How long this thread takes for so many calls, while another makes the same call without a pause.
fn on_two_threads<A: Answer>(
    calls: u32,
    expect: Expect<'_>,
    call: &(impl AsyncFn() -> Result<A> + Sync),
) -> Result<Duration> {
    const STARTING: u32 = 0;
    const CALLING: u32 = 1;
    const DONE: u32 = 2;
    let (phase, ours, other) = (AtomicU32::new(STARTING), timing::runtime()?, timing::runtime()?);
    thread::scope(|scope| {
        let rival = scope.spawn(|| {
            phase.store(CALLING, Ordering::Relaxed);
            other.block_on(async {
                while phase.load(Ordering::Relaxed) != DONE {
                    expect.check(&call().await?)?;
                }
                anyhow::Ok(())
            })
        });
        while phase.load(Ordering::Relaxed) == STARTING {
            std::hint::spin_loop();
        }
        let time = ours.block_on(expect.time(calls, call));
        phase.store(DONE, Ordering::Relaxed);
        rival.join().map_err(|_| anyhow!("the other thread panicked"))?.and(time)
    })
}
