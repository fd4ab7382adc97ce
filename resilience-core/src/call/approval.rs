//! Finds out whether a call has to be approved.

use super::attempt::{Attempter, Miss};
use super::execution::Execution;
use super::outcome::Outcome;
use super::request::Call;
use super::{claims, hiding};
use crate::event::EventKind;
use crate::policy::CallState;
use crate::secrets::hide_secrets;
use crate::toolbox::{Candidate, Chain, Toolbox};
use crate::write::{JournalError, Receipt};

impl Attempter<'_, '_> {
    /// Asks the `approval` of this candidate and of each that it stands in for, so that neither a
    /// fallback nor a correction gets around one.
    pub(super) async fn need_no_approval(
        &mut self,
        chain: &Chain,
        state: &mut CallState<'_>,
    ) -> Result<(), Miss> {
        for tool in path_to(chain, self.tool).filter(|tool| tool.options.approval) {
            let Some(rule) = &tool.spec().hooks.approval else { return Err(Miss::Unapproved) };
            let error = match rule.call(self.arguments, self.hook_context(state), ()).await {
                Ok(false) => continue,
                Ok(true) => return Err(Miss::Unapproved),
                Err(error) => error,
            };
            self.attempts.count(&error, state);
            // A person can judge what the function could not. A bug or a bad key has to be seen.
            return Err(match error.signal().stops_run() {
                true => Miss::Failed { error, is_retryable: false },
                false => Miss::Unapproved,
            });
        }
        Ok(())
    }
}

/// `tool`, and then the candidates that led to it.
fn path_to<'a>(chain: &'a Chain, tool: &Candidate) -> impl Iterator<Item = &'a Candidate> {
    let own = chain.candidates().position(|candidate| std::ptr::eq(candidate, tool)).or(Some(0));
    std::iter::successors(own, |position| (*position > 0).then(|| chain.parent_of(*position)))
        .map(|position| chain.at(position))
}

impl Toolbox {
    /// The outcome of a call whose turn has not come, if it is sure to need approval.
    ///
    /// Nothing is run or stored. Any other answer may depend on the calls before it, so it is left
    /// for the call's own turn.
    pub(crate) async fn look_ahead(
        &self,
        call: &Call<'_>,
        state: &mut CallState<'_>,
    ) -> Result<Option<Outcome>, JournalError> {
        let Some((index, _)) = self.0.names.find(call.name) else {
            return Ok(None);
        };
        let (chain, tool) = (&self.0.chains[index], &self.0.chains[index].first);
        let Ok(Ok(accepted)) = tool.read(call.arguments, self.limits()) else { return Ok(None) };
        let arguments = accepted.text;
        let claims = claims::intent(call, tool, (&*arguments).into()).claims;
        let claims: Vec<_> = claims.iter().map(|claim| claim.id).collect();
        let holders = call.caller.ledger.find(None, &claims).await?;
        if hiding::objection(call, chain, &arguments).is_some()
            || holders.iter().any(|write| write.stands() || write.is_in_doubt())
        {
            return Ok(None);
        }

        let (mut unobserved, mut receipt) = (CallState::default(), Receipt::default());
        unobserved.limit(tool.options.deadline);
        let mut attempter = Execution::new(self, chain, call, &mut unobserved, &mut receipt)
            .attempter(tool, &arguments);
        attempter.unapproved = Some(chain);
        if !matches!(attempter.screen(&mut unobserved).await, Err(Miss::Unapproved)) {
            return Ok(None);
        }
        let written = hide_secrets(call.arguments).into_owned();
        state.emit(tool.name(), EventKind::Called { arguments: written });
        let outcome = Outcome::needs_approval(tool, tool.canonical(&arguments));
        state.emit(tool.name(), outcome.event());
        Ok(Some(outcome))
    }

    /// Whether a call by this name may have to be approved.
    pub(crate) fn may_need_approval(&self, name: &str) -> bool {
        self.find(name).is_some_and(|tool| tool.options.approval)
    }
}
