//! Memory under load: many runs at once, and many calls in a row.
//!
//! `cargo run --release -p resilience-bench --bin load -- [ROW]`
//!
//! The figures are bytes asked of the allocator, without its own overhead.

mod crowd;
mod marathon;

use anyhow::Result;
use peak_alloc::PeakAlloc;
use resilience_bench::timing::Filter;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

#[tokio::main]
async fn main() -> Result<()> {
    let filter = Filter::from_args()?;
    if filter.wants_row(crowd::TITLE) {
        crowd::measure().await?;
    }
    marathon::measure(&filter).await
}

fn live_bytes() -> f64 {
    HEAP.current_usage() as f64
}
