//! Calls outside any run.

use serde::Serialize;

use super::outcome::Outcome;
use super::request::Call;
use crate::approval::Approval;
use crate::id::Id;
use crate::output::Verdict;
use crate::policy::CallState;
use crate::tool::Caller;
use crate::toolbox::Toolbox;
use crate::write::{JournalError, Receipt};

impl Toolbox {
    /// Calls a tool outside any run, with the name and the argument text that a model wrote.
    ///
    /// Keys and doubts are then shared by all bare calls of this toolbox, for ten minutes.
    /// Calls on behalf of different users belong in runs.
    pub fn call(&self, name: &str, arguments: &str) -> impl Future<Output = Outcome> + Send {
        self.call_bare(&self.0.shared.bare, name, arguments, None)
    }

    /// Like [`call`](Self::call), for callers that cannot be told apart: none gets a stored result.
    #[doc(hidden)]
    pub fn call_anonymously(
        &self,
        name: &str,
        arguments: &str,
    ) -> impl Future<Output = Outcome> + Send {
        self.call_bare(&self.0.shared.anonymous, name, arguments, None)
    }

    /// The same for a call that may have been approved, as [`Outcome::approval`] had asked.
    #[doc(hidden)]
    pub async fn call_anonymously_as_approved(
        &self,
        (name, arguments): (&str, &str),
        approval: Option<&Approval>,
    ) -> Outcome {
        let approved = approval.map(|approval| &*approval.arguments);
        self.call_bare(&self.0.shared.anonymous, name, arguments, approved).await
    }

    async fn call_bare(
        &self,
        caller: &Caller,
        name: &str,
        arguments: &str,
        approved: Option<&str>,
    ) -> Outcome {
        let remembered = &self.0.shared.waits;
        let mut state = CallState::default();
        if !remembered.is_empty()
            && let Some((waits, _)) = remembered.get(Id::of(&[name, arguments]))
        {
            state.waits = waits;
        }
        let (call, mut receipt) =
            (Call { approved, ..Call::bare(caller, name, arguments) }, Receipt::default());
        let outcome = self.perform(&call, &mut state, &mut receipt).await;
        receipt.deliver();
        if let Some(wait) = state.waits.longest() {
            remembered.put(Id::of(&[name, arguments]), state.waits, 0, wait, None);
        }
        outcome
    }

    /// Settles the doubt of a bare call, which [`Outcome::doubt`] names.
    pub async fn settle<T: Serialize + 'static>(
        &self,
        doubt: Id,
        verdict: Verdict<T>,
    ) -> Result<(), JournalError> {
        let verdict = verdict.erase().map_err(JournalError::new)?;
        self.0.shared.bare.ledger.settle(doubt, verdict).await
    }
}
