//! Writes, and calls in runs. No alternative keeps a ledger or a journal, so each row stands beside
//! the plain call of the assembled stack.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use resilience::{Runner, tool, toolbox};
use resilience_bench::timing::{Contender, Expect};
use resilience_bench::workloads::Input;

use crate::{Bench, OURS};

/// An open run keeps all its steps, so runs are as long as an agent's are by default.
const CALLS_PER_RUN: u32 = 50;

/// Report the weather in a city.
#[tool]
async fn report(city: String, days: u8, unit: String) -> String {
    std::hint::black_box((days, unit));
    city
}

/// Save a file.
#[tool]
async fn save(path: String, content: String) -> String {
    std::hint::black_box(path);
    content.len().to_string()
}

/// Read the weather in a city.
#[tool(effect = read, retry = 3, timeout = "5s")]
async fn look(city: String, days: u8, unit: String) -> String {
    std::hint::black_box((days, unit));
    city
}

/// Count the bytes of a file.
#[tool(effect = read, retry = 3, timeout = "5s")]
async fn count(path: String, content: String) -> String {
    std::hint::black_box(path);
    content.len().to_string()
}

/// Pay for an order.
#[tool(effect = write, key = order_id)]
async fn pay(order_id: String, amount_cents: u64) -> String {
    std::hint::black_box(order_id);
    amount_cents.to_string()
}

pub(crate) fn measure(bench: &Bench) -> Result<()> {
    let (small, large) = (Input::small(), Input::long_string());
    let new_runner = || Runner::new(toolbox![report, save, look, count, pay]);
    let plain = |input| plain_call(bench, input);

    for (size, tool, input) in [("58 B", "report", &small), ("100 KB", "save", &large)] {
        let (runner, expect) = (new_runner(), Expect::Exactly(&input.answer));
        let bare = bench.ours(runner.tools(), (tool, &input.arguments), expect);
        bench.row(&format!("A default `#[tool]`, bare, {size}"), bare, plain(input))?;
        let in_runs = in_runs(bench, new_runner(), tool, expect, Arguments::Same(&input.arguments));
        bench.row(&format!("A default `#[tool]`, in a run, {size}"), in_runs, plain(input))?;
    }
    for (size, tool, input) in [("58 B", "look", &small), ("100 KB", "count", &large)] {
        let expect = Expect::Exactly(&input.answer);
        let in_runs = in_runs(bench, new_runner(), tool, expect, Arguments::Same(&input.arguments));
        bench.row(&format!("A read, in a run, {size}"), in_runs, plain(input))?;
    }

    let (runner, paid, mut orders) = (new_runner(), Expect::Exactly("500"), Arguments::orders());
    let bare = async || Ok(runner.tools().call("pay", orders.next()).await);
    bench.row("A keyed write, bare", bench.contender(OURS, paid, bare), plain(&small))?;
    let in_runs = in_runs(bench, new_runner(), "pay", paid, Arguments::orders());
    bench.row("A keyed write, in a run", in_runs, plain(&small))?;

    let (runner, expect) = (Runner::new(bench.tools.clone()), Expect::Exactly(&small.answer));
    let whole_run = async || {
        let run = runner.start().await?;
        let outcome = run.call(small.tool, &small.arguments).await?;
        run.finish().await?;
        Ok(outcome)
    };
    bench.row("A whole run of one call", bench.contender(OURS, expect, whole_run), plain(&small))
}

fn plain_call<'a>(bench: &'a Bench, input: &'a Input) -> Contender<'a> {
    bench.theirs(&bench.assembled, (input.tool, &input.arguments), Expect::Exactly(&input.answer))
}

/// Times the calls, and not the start or the end of their runs.
fn in_runs<'a>(
    bench: &'a Bench,
    runner: Runner,
    tool: &'a str,
    expect: Expect<'a>,
    mut arguments: Arguments<'a>,
) -> Contender<'a> {
    Contender::from_batch(OURS, move |calls| {
        bench.runtime.block_on(async {
            let mut time = Duration::ZERO;
            for made in (0..calls).step_by(CALLS_PER_RUN as usize) {
                let run = runner.start().await?;
                let call = async || Ok(run.call(tool, arguments.next()).await?);
                time += expect.time(CALLS_PER_RUN.min(calls - made), call).await?;
                run.finish().await?;
            }
            Ok(time)
        })
    })
}

/// The arguments of one call after another.
enum Arguments<'a> {
    Same(&'a str),
    Orders { count: u64, text: String },
}

impl Arguments<'_> {
    /// Those of `pay`, each with a new key.
    fn orders() -> Self {
        Self::Orders { count: 0, text: String::new() }
    }

    fn next(&mut self) -> &str {
        match self {
            Self::Same(text) => text,
            Self::Orders { count, text } => {
                *count += 1;
                text.clear();
                let _ = write!(text, r#"{{"order_id":"order-{count}","amount_cents":500}}"#);
                text
            }
        }
    }
}
