#![doc = include_str!("../../docs/testing.md")]

mod conformance;
mod fault;
mod faults;
mod replay;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::conformance::{Violation, check_journal, check_store};
pub use self::fault::Fault;
pub use self::faults::{Faults, FaultyModel, Injection, Target};
pub use self::replay::{Divergence, replay};
#[doc(no_inline)]
pub use crate::model::{Reply, ScriptedModel};

/// No user code runs under these locks, so a poisoned one still holds whole data.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
