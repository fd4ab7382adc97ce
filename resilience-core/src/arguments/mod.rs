//! Reads what a model sent against the schema that it was shown.
//!
//! Valid text goes straight into its type, in one pass that also checks the schema (`typed`).
//! Anything else is parsed leniently (`syntax`), fitted to the schema (`repair`), and then either
//! checked afresh or refused (`feedback`).

mod canonical;
mod export;
mod feedback;
mod limits;
mod names;
mod parameters;
mod path;
mod repair;
mod repair_kind;
mod schema;
mod spelling;
mod syntax;
mod typed;

pub use export::{Definition, Dialect};
pub use feedback::Refusal;
use limits::DEPTH_CEILING;
pub use limits::Limits;
pub use names::Names;
pub(crate) use names::means;
pub use parameters::{Accepted, Parameters};
pub use repair_kind::{Repair, RepairKind};
pub(crate) use syntax::Embedded;
pub use typed::{Input, Mismatch};
