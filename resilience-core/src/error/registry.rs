//! Finds the derived class of an error whose type is erased, since stable Rust cannot ask it for a trait.

use std::cell::RefCell;
use std::error::Error;
use std::ptr;

use super::causes::downcast;
use super::{Classify, ToolError};

type Link<'a> = &'a (dyn Error + 'static);

/// One type that derives `Classify`.
#[derive(Debug)]
pub struct Derived(pub fn(Link<'_>) -> Option<ToolError>);

inventory::collect!(Derived);

thread_local! {
    /// The addresses of the errors that this thread is classifying, each with the name of its type.
    static OPEN: RefCell<Vec<(usize, &'static str)>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn recognise(link: Link<'_>) -> Option<ToolError> {
    inventory::iter::<Derived>().find_map(|derived| (derived.0)(link))
}

/// The class of `link`, if it is an `E`.
pub(super) fn classify_as<E: Classify + Error + 'static>(link: Link<'_>) -> Option<ToolError> {
    let error = downcast::<E>(link)?;
    // A `with` function may hand its own error to `from_error`, which leads back here.
    let identity = (ptr::from_ref(error).addr(), std::any::type_name::<E>());
    if OPEN.with_borrow(|open| open.contains(&identity)) {
        return None;
    }
    OPEN.with_borrow_mut(|open| open.push(identity));
    let _close = Close;
    Some(error.classify())
}

struct Close;

impl Drop for Close {
    fn drop(&mut self) {
        OPEN.with_borrow_mut(Vec::pop);
    }
}
