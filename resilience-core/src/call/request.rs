//! A call as it is asked for.

use crate::id::Id;
use crate::tool::Caller;
use crate::write::Step;

pub(crate) struct Call<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a str,
    /// The canonical arguments that somebody has approved.
    pub(crate) approved: Option<&'a str>,
    pub(crate) step: Option<Step>,
    /// The write that this very step had begun when its run was interrupted.
    pub(crate) resumes: Option<Id>,
    /// The same write stands earlier in the model's reply.
    pub(crate) is_duplicate: bool,
}

impl<'a> Call<'a> {
    pub(crate) fn bare(caller: &'a Caller, name: &'a str, arguments: &'a str) -> Self {
        Self {
            caller,
            name,
            arguments,
            approved: None,
            step: None,
            resumes: None,
            is_duplicate: false,
        }
    }
}
