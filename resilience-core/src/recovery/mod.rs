//! Background recovery: resumes interrupted runs, and asks `verify` about what they left open.

mod crew;
mod late;
mod notice;
mod pace;
mod runs;
mod setup;
mod writes;

pub use notice::Notice;
pub use setup::Recovery;
