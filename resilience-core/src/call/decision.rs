//! Turns a decision of the gate into a result, or into words for the model.

use super::attempt::Miss;
use super::execution::{Execution, Failure, Source};
use crate::error::{Signal, ToolError};
use crate::id::Id;
use crate::output::Output;
use crate::write::{Halt, Refusal, Write};

impl Execution<'_, '_, '_> {
    /// `error` is how this call's last attempt failed.
    pub(super) fn obey(
        &mut self,
        halt: Halt<Miss>,
        error: Option<ToolError>,
    ) -> Result<Output, Failure> {
        let rejected = |text: &str| ToolError::new(Signal::Rejected, text);
        let (write, refusal) = match halt {
            Halt::Answered(write, receipt) => {
                self.receipt.replace(receipt);
                return Ok(self.answer(*write));
            }
            Halt::Refused(write, refusal, receipt) => {
                self.receipt.replace(receipt);
                (write, refusal)
            }
            Halt::Redirected(write) | Halt::UndoFirst(write) => (write, Refusal::InDoubt),
            Halt::Journal(error) => return Err(error.into()),
            Halt::Contended(error) => return Err(Failure::Final(error)),
            Halt::Declined(_) | Halt::Nothing => {
                return Err(Failure::Final(rejected("It was not run.")));
            }
        };
        let unknown =
            || rejected("The outcome of an earlier call is unknown, so this one was not run.");
        Err(match refusal {
            Refusal::InDoubt => {
                let own = write.error.clone().filter(|_| self.is_own(&write));
                Failure::InDoubt(write, error.or(own).unwrap_or_else(unknown))
            }
            Refusal::FallbackHeld => Failure::Held(unknown()),
            Refusal::Undone => Failure::Final(rejected("It was done, and has since been undone.")),
            Refusal::KeyUsed => {
                let key = self.toolbox.maker_of(&write).map(|tool| tool.options.key.join("`, `"));
                let key = key.filter(|key| !key.is_empty());
                let key = key.unwrap_or_else(|| self.chain.first.options.key.join("`, `"));
                Failure::Final(rejected(&format!(
                    "It was already done for this `{key}` with other arguments, so this call was not run."
                )))
            }
            Refusal::Happened => {
                let caller = self.call.caller;
                let is_private = caller.is_anonymous || caller.requester.is_stranger_to(&write);
                let result = write.result.filter(|_| !is_private);
                let result = result.map(|result| format!(" The earlier result: {}", result.text()));
                Failure::Final(rejected(&format!(
                    "An earlier call whose outcome was unknown did happen, so this one was not run. \
                     Call again only if you mean a further one.{}",
                    result.unwrap_or_default()
                )))
            }
        })
    }

    fn is_own(&self, write: &Write) -> bool {
        self.intent.as_ref().is_some_and(|intent| intent.own == Some(write.id))
    }

    /// Takes the result of a write that has happened.
    fn answer(&mut self, write: Write) -> Output {
        self.credit(&write);
        let has_passed_on = write.run.as_deref() != self.call.caller.requester.run.as_deref();
        self.source.is_stored = !self.is_own(&write) || write.is_adopted || has_passed_on;
        if self.source.is_stored && self.call.caller.is_anonymous {
            self.source = Source::default();
            let text = "This was already done, so it was not done again.".to_owned();
            return Output::plain(text);
        }
        write.result.unwrap_or_else(|| Output::missing("It was done. Its result was not kept."))
    }

    /// Notes which candidate, with which arguments, the result comes from.
    pub(super) fn credit(&mut self, write: &Write) {
        let is_this_call = self.intent.as_ref().is_some_and(|intent| intent.asked == write.asked);
        let as_it_ran = Id::of(&[&write.tool]).with(write.digest());
        if is_this_call && write.tool == write.called && write.asked != as_it_ran {
            self.source.corrected = Some(write.arguments.clone());
        }
        self.source.tool = Some(write.tool.clone());
    }
}
