//! What the benchmarks share: the tools, the alternatives, and a way to time them side by side.

pub mod peers;
pub mod run_time_tools;
pub mod table;
pub mod timing;
pub mod workloads;
