//! Keeps a chat going while its calls await approval.
//!
//! A message that arrives then joins the run that waits. So the chat has one transcript, and each
//! call one request for approval.

use std::collections::HashSet;

use super::Conversation;
use super::awaited::Awaited;
use super::caps::within_caps;
use super::driver::{Driver, Slot};
use super::repeats::Repeats;
use crate::call::Degraded;
use crate::error::Signal;
use crate::model::{Message, Reply, ToolCall};
use crate::run::{Host, Stop};

type Ending<T> = Result<(T, Option<Degraded>), Stop>;

/// The result of a call that waits while the chat goes on.
pub(super) const SET_ASIDE: &str = "This call awaits approval, and has not been run. It runs by itself \
    once it is approved, so do not make it again. You cannot withdraw it.";

impl Conversation {
    /// Takes back the promise that a call will run. A conversation that waits begins a run of its
    /// own only if the one that it waits in is rolled back or gone.
    pub(super) fn note_lapse(&mut self) {
        if self.waiting.is_none() {
            return;
        }
        let promise = self.messages.iter_mut().rev().find_map(|message| match message {
            Message::Tool(result) if result.text == SET_ASIDE => Some(&mut result.text),
            _ => None,
        });
        if let Some(text) = promise {
            text.push_str(
                "\n[That task has since been given up, so no call awaits approval any more.]",
            );
        }
    }
}

impl<T, H: Host> Driver<'_, T, H> {
    /// Answers the prompt, and then each later message and each decision on a call that was set aside.
    pub(super) async fn converse(&mut self) -> Ending<T> {
        self.run.replay_until_message();
        let mut ending = self.answer().await;
        let mut has_new_message = false;
        loop {
            let has_replied = match &ending {
                // A resumed run goes on with its work here, so a message has no lasting place.
                _ if self.asker.has_closed => return ending,
                Ok(_) => true,
                // A message that is turned away must not keep an approved call from running.
                Err(Stop::Model(_)) if std::mem::take(&mut self.asker.has_given_up) => true,
                Err(Stop::Guardrail(why)) if why.signal() == Signal::Rejected => true,
                Err(Stop::Approval(_)) if self.can_set_aside() => false,
                Err(_) => return ending,
            };
            self.forget_calls_that_ran();
            if let Some(first) = self.set_aside.first().filter(|_| has_replied) {
                match self.run.await_decision(&first.name, &first.arguments).await {
                    Ok(()) => {
                        ending = Box::pin(self.take_up_calls()).await;
                        continue;
                    }
                    // A new reply is returned, though the run goes on waiting.
                    Err(Stop::Approval(_)) if has_new_message || self.meter.has_new_step() => {}
                    Err(stop @ Stop::Approval(_)) => ending = Err(stop),
                    Err(stop) => return Err(stop),
                }
            }
            let Some(message) = self.run.next_message() else { return ending };
            has_new_message = !self.run.take_message().await?;
            self.set_calls_aside();
            // A user who asks again is no loop.
            self.repeats = Repeats::default();
            self.meter.forget_acts();
            let prompt = self.asker.prompt;
            let taken = match self.run.take_role_of(&message) {
                Ok(has_other_models) => {
                    self.asker.route.current.take_if(|_| has_other_models);
                    Box::pin(self.take_prompt(message.text, message.images)).await
                }
                Err(stop) => Err(stop),
            };
            ending = match taken {
                Ok(()) => Box::pin(self.answer()).await,
                Err(stop) => {
                    self.asker.has_given_up = matches!(stop, Stop::Model(_));
                    Err(stop)
                }
            };
            if self.asker.has_given_up {
                // A prompt is never shortened, and this one may be what did not fit.
                self.asker.prompt = prompt;
            }
        }
    }

    /// Whether the next message has to join this run.
    pub(super) fn is_waiting(&self, stop: Option<&Stop>) -> bool {
        match stop {
            Some(Stop::Approval(_)) => true,
            Some(Stop::RolledBack(_) | Stop::Closed) => false,
            _ => self.run.has_open_request() || self.run.next_message().is_some(),
        }
    }

    /// Asks about the calls of the open turn from `next` on too, so that one person decides on all at once.
    pub(super) async fn ask_about_the_rest(&mut self, next: usize, end: usize) {
        let Some((reply, slots)) = &mut self.open else { return };
        // Nobody is asked about a call that its tool's cap may refuse.
        let is_open = slots.iter().map(|slot| !matches!(slot, Slot::Ended(_)));
        let within_caps = within_caps(self.tools, &self.meter, reply.calls.iter().zip(is_open));
        for (index, (call, slot)) in reply.calls.iter().zip(slots).enumerate().take(end).skip(next)
        {
            if !self.originals.contains_key(&index)
                && within_caps[index]
                && self.awaited.original_of(self.tools, call).is_none()
                && self.tools.may_need_approval(&call.name)
                && let Some(approval) = self.run.ask_ahead(call).await
            {
                *slot = Slot::Stopped(Stop::Approval(approval));
            }
        }
    }

    /// A sub-agent that waits is in the middle of its own work, so a message has to wait for it.
    fn can_set_aside(&self) -> bool {
        let mut calls = self.open.iter().flat_map(|(reply, slots)| reply.calls.iter().zip(slots));
        calls.all(|(call, slot)| match slot {
            Slot::Stopped(Stop::Approval(_)) => {
                self.run.request_of(&call.name, &call.arguments).is_some()
            }
            Slot::Started | Slot::Stopped(_) => false,
            _ => true,
        })
    }

    /// Leaves one call for each request whose decision is unused. The model may have made a call again.
    fn forget_calls_that_ran(&mut self) {
        let (run, mut requests) = (self.run, HashSet::new());
        self.set_aside.retain(|call| {
            run.request_of(&call.name, &call.arguments).is_some_and(|id| requests.insert(id))
        });
    }

    /// Ends the open turn, and keeps the calls in it that have been asked about.
    fn set_calls_aside(&mut self) {
        for (call, slot) in
            self.open.iter_mut().flat_map(|(reply, slots)| reply.calls.iter().zip(slots))
        {
            if !matches!(slot, Slot::Ended(_))
                && self.run.request_of(&call.name, &call.arguments).is_some()
            {
                self.set_aside.push(ToolCall { id: String::new(), ..call.clone() });
                *slot = Slot::SetAside;
            }
        }
        self.close_turn();
        self.forget_calls_that_ran();
        self.awaited = Awaited::new(self.set_aside.clone());
    }

    /// Makes the calls that were set aside as a turn of their own, and has the model go on from there.
    async fn take_up_calls(&mut self) -> Ending<T> {
        let calls = std::mem::take(&mut self.set_aside);
        self.awaited = Awaited::default();
        self.run_calls(Reply { calls, ..Reply::default() }, true).await?;
        self.answer().await
    }
}
