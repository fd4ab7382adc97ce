//! The cost of one successful call: a name and JSON text in, text out.
//!
//! `cargo run --release -p resilience-bench --bin calls -- [ROW [CONTENDER [CALLS]]]`
//!
//! rig turns on serde_json's `preserve_order` and `float_roundtrip`, and so they are on for all.

use std::hint::black_box;

use alloc_counter::AllocCounterSystem;
use anyhow::{Context, Result, ensure};
use resilience_bench::peers::{Assembled, Rig, Rmcp, by_hand};
use resilience_bench::table;
use resilience_bench::timing::{self, Contender, Cost, Expect, Filter};
use resilience_bench::workloads::{self, Input};

#[global_allocator]
static ALLOCATOR: AllocCounterSystem = AllocCounterSystem;

const CONTENDERS: [&str; 6] =
    ["resilience", "serde_json", "rig", "rmcp", "assembled", "as a write"];

fn main() -> Result<()> {
    let filter = Filter::from_args()?;
    let runtime = timing::runtime()?;
    let (ours, rig, rmcp) = (workloads::toolbox(), Rig::default(), runtime.block_on(Rmcp::start()));
    let (assembled, writes) = (Assembled::new(Rig::default())?, workloads::writes()?);

    let inputs = [
        ("58 B", Input::small()),
        ("1 KB nested", Input::nested()),
        ("100 KB string", Input::long_string()),
        ("1,000 structs", Input::many_structs()),
    ];
    let mut rows = Vec::new();
    for (row, input) in inputs.iter().filter(|(row, _)| filter.wants_row(row)) {
        let refusal = Expect::Mention(input.faulty_field);
        let outcome = runtime.block_on(ours.call(input.tool, &input.out_of_range));
        let result = runtime.block_on(assembled.call(input.tool, &input.out_of_range));
        ensure!(!outcome.is_success() && !result.is_success(), "{row}: a value out of range ran");
        refusal.check(&outcome).and(refusal.check(&result)).context(*row)?;

        let (tool, text) = (|| black_box(input.tool), || black_box(input.arguments.as_str()));
        let (names, on, expect) = (CONTENDERS, &runtime, Expect::Exactly(&input.answer));
        let contenders = vec![
            Contender::new(names[0], on, expect, async || Ok(ours.call(tool(), text()).await)),
            Contender::new(names[1], on, expect, async || by_hand(tool(), text())),
            Contender::new(names[2], on, expect, async || Ok(rig.call(tool(), text()).await)),
            Contender::new(names[3], on, expect, async || rmcp.call(tool(), text()).await),
            Contender::new(names[4], on, expect, async || Ok(assembled.call(tool(), text()).await)),
            Contender::new(names[5], on, expect, async || Ok(writes.call(tool(), text()).await)),
        ];
        rows.push((*row, timing::race(&filter, contenders).context(*row)?));
    }
    ensure!(!rows.is_empty(), "no row has such a name");

    print_costs("Time", &rows, |cost| table::time(cost.nanos));
    print_costs("Allocations", &rows, |cost| format!("{:.0}", cost.allocations));
    print_ratios(&rows);
    Ok(())
}

type Row = (&'static str, Vec<Option<Cost>>);

fn print_costs(title: &str, rows: &[Row], show: fn(Cost) -> String) {
    table::header(&[&[title], &CONTENDERS[..]].concat());
    for (name, costs) in rows {
        table::row(name, costs.iter().map(|cost| table::cell(*cost, show)));
    }
}

fn print_ratios(rows: &[Row]) {
    table::header(&[
        "Their time over ours",
        "assembled",
        "the faster of rig and rmcp",
        "serde_json",
    ]);
    for (name, costs) in rows {
        let [ours, floor, rig, rmcp, assembled] =
            std::array::from_fn(|index| costs[index].map(|cost| cost.nanos));
        let bare = rig.zip(rmcp).map(|(rig, rmcp)| rig.min(rmcp));
        table::row(name, [assembled, bare, floor].map(|theirs| table::ratio(theirs, ours)));
    }
}
