//! Calls that are refused, repaired or fail, and tools whose schema is known only at run time.

use anyhow::{Result, ensure};
use resilience::Toolbox;
use resilience_bench::peers::{Assembled, Rig};
use resilience_bench::timing::Expect;
use resilience_bench::workloads::{Input, UNKNOWN_CITY};
use resilience_bench::{run_time_tools, workloads};
use rig_agent::tool::ToolSet;

use crate::Bench;

pub(crate) fn measure(bench: &Bench) -> Result<()> {
    let (small, large) = (Input::small(), Input::many_structs());
    let both = |row: &str, call, expect| {
        let ours = bench.ours(&bench.tools, call, expect);
        bench.row(row, ours, bench.theirs(&bench.assembled, call, expect))
    };
    for (size, input) in [("58 B", &small), ("1,000 structs", &large)] {
        let call = (input.tool, input.out_of_range.as_str());
        both(&format!("Refused, {size}"), call, Expect::Mention(input.faulty_field))?;
    }
    let unknown = small.arguments.replace(&small.answer, UNKNOWN_CITY);
    both("The tool fails, 58 B", (small.tool, &unknown), Expect::Mention(UNKNOWN_CITY))?;

    let quoted = |input: &Input, field, number| {
        input
            .arguments
            .replace(&format!(r#""{field}":{number}"#), &format!(r#""{field}":"{number}""#))
    };
    let trailing_comma = |input: &Input| input.arguments.replace('}', ",}");
    repaired(bench, "a quoted number, 58 B", &small, &quoted(&small, "days", 10))?;
    repaired(bench, "a trailing comma, 58 B", &small, &trailing_comma(&small))?;
    repaired(bench, "111 quoted numbers, 1,000 structs", &large, &quoted(&large, "quantity", 5))?;
    for (size, items) in [("100 KB", 1_900), ("1 MB", 19_000), ("8 MB", 150_000)] {
        let input = Input::order(items);
        repaired(bench, &format!("trailing commas, {size}"), &input, &trailing_comma(&input))?;
    }

    at_run_time::<workloads::Weather>(bench, "58 B", &small)?;
    at_run_time::<workloads::Order>(bench, "1,000 structs", &large)
}

/// No alternative repairs, so the comparison is with the same call written correctly.
fn repaired(bench: &Bench, fault: &str, input: &Input, faulty: &str) -> Result<()> {
    ensure!(faulty != input.arguments, "{fault}: there is nothing to repair");
    let expect = Expect::Exactly(&input.answer);
    let valid = async || Ok(bench.assembled.call(input.tool, &input.arguments).await);
    bench.row(
        &format!("Repaired: {fault}"),
        bench.ours(&bench.tools, (input.tool, faulty), expect),
        bench.contender("assembled, valid arguments", expect, valid),
    )
}

fn at_run_time<W: workloads::Workload>(bench: &Bench, size: &str, input: &Input) -> Result<()> {
    let schema = schemars::schema_for!(W).to_value();
    let ours = Toolbox::new([run_time_tools::ours(input.tool, &schema)?])?;
    let rig = ToolSet::from_dynamic_tools(vec![run_time_tools::rig(input.tool, &schema)?]);
    let theirs = Assembled::new(Rig(rig))?;
    let (call, expect) = ((input.tool, input.arguments.as_str()), run_time_tools::ANSWER);
    let row = format!("A run-time tool, {size}");
    bench.row(&row, bench.ours(&ours, call, expect), bench.theirs(&theirs, call, expect))
}
