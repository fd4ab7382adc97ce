//! Calls a hook with those of the offered values that it asks for, in the form that it asks for.
//!
//! An offer is a list `(slot, (slot, ()))`. The type `How` records the choices, and is inferred.

use std::borrow::Borrow;
use std::marker::PhantomData;

use super::Signature;

pub fn call<'a, F, Wanted, How>(hook: F, offer: &'a mut impl Offer<'a, Wanted, How>) -> F::Output
where
    F: Signature<Wanted>,
{
    hook.apply(offer.supply())
}

/// A value that the hook must take, such as a parameter of the tool.
pub type Required<T> = Slot<T, true>;

/// A value that the hook may leave out, such as `self` or the context.
pub type Optional<T> = Slot<T, false>;

pub struct Slot<T, const REQUIRED: bool>(Option<T>);

impl<T, const REQUIRED: bool> Slot<T, REQUIRED> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

#[diagnostic::on_unimplemented(
    message = "the parameters of this function do not fit the tool",
    label = "its parameters differ",
    note = "`before`, `verify`, `correct` and `compensate` take the tool's parameters in order, by value or by reference",
    note = "after those, `correct` may take `&ToolError`, `compensate` may take `Undo<T>`, and each may take `Context`",
    note = "`check` takes `&T`, `classify` takes the tool's `&E`, and `on_error` takes `&ToolError`"
)]
pub trait Offer<'a, Wanted, How> {
    fn supply(&'a mut self) -> Wanted;
}

pub struct Taken<Form, Rest>(PhantomData<(Form, Rest)>);
pub struct Left<Rest>(PhantomData<Rest>);

#[diagnostic::do_not_recommend]
impl Offer<'_, (), ()> for () {
    fn supply(&mut self) {}
}

#[diagnostic::do_not_recommend]
impl<'a, T, Tail, First, Others, Form, Rest, const REQUIRED: bool>
    Offer<'a, (First, Others), Taken<Form, Rest>> for (Slot<T, REQUIRED>, Tail)
where
    T: Give<'a, First, Form>,
    Tail: Offer<'a, Others, Rest>,
{
    fn supply(&'a mut self) -> (First, Others) {
        let first = T::give(&mut self.0.0).expect("an offer is supplied once");
        (first, self.1.supply())
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T, Tail, Wanted, Rest> Offer<'a, Wanted, Left<Rest>> for (Optional<T>, Tail)
where
    Tail: Offer<'a, Wanted, Rest>,
{
    fn supply(&'a mut self) -> Wanted {
        self.1.supply()
    }
}

/// A `String` can be given as `String` or as `&str`, and an `Option<String>` as `Option<&str>` too.
pub trait Give<'a, Wanted, Form>: Sized {
    fn give(slot: &'a mut Option<Self>) -> Option<Wanted>;
}

pub enum Moved {}
pub enum Lent {}
pub enum LentInside {}

impl<T> Give<'_, T, Moved> for T {
    fn give(slot: &mut Option<T>) -> Option<T> {
        slot.take()
    }
}

impl<'a, T: Borrow<U>, U: ?Sized> Give<'a, &'a U, Lent> for T {
    fn give(slot: &'a mut Option<T>) -> Option<&'a U> {
        slot.as_ref().map(T::borrow)
    }
}

impl<'a, T: Borrow<U>, U: ?Sized> Give<'a, Option<&'a U>, LentInside> for Option<T> {
    fn give(slot: &'a mut Option<Self>) -> Option<Option<&'a U>> {
        slot.as_ref().map(|value| value.as_ref().map(T::borrow))
    }
}
