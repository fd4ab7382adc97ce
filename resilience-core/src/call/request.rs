//! A call as it is asked for.

use crate::id::Id;
use crate::tool::Caller;
use crate::write::Step;

pub(crate) struct Call<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a str,
    /// What somebody has approved: the canonical arguments, or `arguments` as that person wrote them.
    pub(crate) approved: Option<&'a str>,
    pub(crate) step: Option<Step>,
    /// The write that this very step had begun when its run was interrupted.
    pub(crate) resumes: Option<Id>,
    /// The same write stands earlier in the model's reply.
    pub(crate) is_duplicate: bool,
}

impl<'a> Call<'a> {
    pub(super) fn is_approved_as(&self, canonical: &str) -> bool {
        self.approved.is_some_and(|approved| approved == canonical || approved == self.arguments)
    }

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
