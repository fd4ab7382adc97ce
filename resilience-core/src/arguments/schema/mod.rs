//! A schema compiled to a graph, which checks the common keywords and guides repair.
//!
//! The graph refuses no value that the schema allows. A node with a keyword that the graph does not
//! check is marked `uncommon`, and [`Standard`], the full validator, decides for it.

mod compile;
mod derived;
mod formats;
mod graph;
mod nesting;
mod node;
pub(super) mod normal;
mod standard;
mod unions;

pub(super) use compile::Origin;
pub(super) use derived::derive;
pub(super) use graph::Graph;
pub(super) use nesting::check_depth;
pub(super) use node::{ANY, Field, NEVER, Node, NodeIndex, Shape, Types};
pub(super) use standard::Standard;
