//! Reading, repairing and refusing a model's arguments, and the schemas that it is shown.

mod canonical;
mod cases;
mod dialects;
mod feedback;
mod limits;
mod properties;
mod random;
mod repair;
mod schemas;
mod support;
mod types;
