//! Where a run lives, and how its logic reaches that.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use super::actor::Actor;
use super::request::{Performed, Request};
use super::stop::Stop;
use crate::event::EventKind;
use crate::journal::Note;
use crate::sync::lock;
use crate::time::Timestamp;

/// Where a run lives: in this process, or on Temporal. A workflow that is generic over it runs on either.
///
/// It is sealed, so only this library implements it.
pub trait Host: Sealed {}

impl<H: Sealed> Host for H {}

/// What a host does. Its futures need not be `Send`, and the run's logic starts no timer or task.
#[doc(hidden)]
pub trait Sealed {
    /// Does what is asked, or repeats the response from before an interruption.
    fn perform(
        &self,
        request: Request<'_>,
        actor: &Actor,
    ) -> impl Future<Output = Result<Performed, Stop>>;

    /// Awaits all of `futures` together.
    fn join<F: Future<Output = ()>>(&self, futures: Vec<F>) -> impl Future<Output = ()>;

    /// Awaits `work` once no other work of this run is inside this method. Rollbacks go through it.
    fn exclusively<F: Future>(&self, work: F) -> impl Future<Output = F::Output>;

    /// Gives access to the run's notes, oldest first.
    fn notes<T>(&self, read: impl FnOnce(&[Note]) -> T) -> T;

    /// Whether a resumed run has yet to reach new work, so that it has not heard all of its results.
    fn is_replaying(&self) -> bool {
        false
    }

    /// The time, which is not recorded. Only what a step then records may depend on it.
    fn clock(&self) -> Timestamp {
        Timestamp::now()
    }

    /// Tells whoever follows the run about the text of the latest reply. It is no step.
    fn announce(&self, _kind: EventKind) {}
}

/// A run's host, to which every request goes in the name of one actor.
pub(crate) struct Acting<H> {
    pub(super) host: Arc<H>,
    pub(crate) actor: Actor,
    /// Stands in for `actor` while it answers a later message whose task has settings of its own.
    pub(super) stand_in: Mutex<Option<Arc<Actor>>>,
}

impl<H> Acting<H> {
    pub(super) fn new(host: Arc<H>, actor: Actor) -> Self {
        Self { host, actor, stand_in: Mutex::default() }
    }

    pub(super) fn stand_in(&self) -> Option<Arc<Actor>> {
        lock(&self.stand_in).clone()
    }
}

impl<H: Host> Acting<H> {
    pub(crate) async fn perform(&self, request: Request<'_>) -> Result<Performed, Stop> {
        let stand_in = self.stand_in();
        self.host.perform(request, stand_in.as_deref().unwrap_or(&self.actor)).await
    }
}

impl<H> Deref for Acting<H> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.host
    }
}
