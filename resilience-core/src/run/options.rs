//! What the application says when it opens a run.

use super::held::Held;
use crate::id::Id;
use crate::journal::{Followers, Spool};
use crate::policy::Observer;
use crate::tool::CallerData;

#[derive(Default)]
pub(crate) struct RunOptions {
    pub(crate) id: Option<String>,
    pub(crate) scope: Option<String>,
    pub(crate) conversation: Option<String>,
    pub(crate) data: Option<CallerData>,
    pub(crate) observer: Option<Observer>,
    pub(crate) followers: Option<Followers>,
    pub(crate) aim: Aim,
    /// The run, if its lease has been taken already.
    pub(crate) held: Option<Box<Held>>,
    /// The unfinished run that a new one's conversation names.
    pub(crate) follows: Option<String>,
    pub(crate) on_sleep: Option<OnSleep>,
}

/// The run to create, unless its id is taken.
pub(crate) struct NewRun<'a> {
    pub(crate) thread: Id,
    /// What an agent is asked, as JSON.
    pub(crate) input: Option<String>,
    /// The messages that `input` omits, and what writes it out whole.
    pub(crate) omitted: Option<(Spool, &'a (dyn Fn() -> Option<String> + Sync))>,
}

/// Called when a run begins to sleep.
pub(super) type OnSleep = Box<dyn Fn() + Send + Sync>;

/// Why a run is opened.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Aim {
    /// The caller states the whole task, which may have been started before.
    #[default]
    Start,
    /// The caller knows only the run's id.
    Resume,
    /// A later message of its conversation leads to it.
    Join,
    Rollback,
}
