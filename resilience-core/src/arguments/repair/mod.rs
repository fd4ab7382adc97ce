//! Fits parsed arguments to their schema: mends what has one reading, and lists what has not.

mod convert;
mod date;
mod findings;
mod fitter;
mod object;
mod union;
mod wrapper;

pub(super) use findings::{Fault, Fit, Problem};
pub(super) use fitter::Fitter;
