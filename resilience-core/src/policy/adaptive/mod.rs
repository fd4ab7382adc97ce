//! The options that adapt: timeouts, hedges and routes that follow an [`Estimator`](super::Estimator).

mod company;
mod hedges;
mod learner;
mod quality;
mod router;
mod standing;
mod week;

pub(crate) use learner::{Learner, Plan};
pub(crate) use quality::{Judge, Score};
pub(crate) use router::{Pick, Router};
pub(crate) use week::Past;
