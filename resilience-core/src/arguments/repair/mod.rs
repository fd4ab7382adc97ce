//! Fits parsed arguments to their schema: repairs what is unambiguous, and lists the remaining
//! problems.

mod convert;
mod date;
mod findings;
mod fitter;
mod object;
mod union;
mod wrapper;

pub(super) use findings::{Fault, Fit, Problem};
pub(super) use fitter::Fitter;
