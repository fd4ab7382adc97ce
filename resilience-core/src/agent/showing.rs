//! What the user gets to see of a model's text.

use super::driver::Driver;
use super::guardrail::enforce;
use super::{Answer, Stopped};
use crate::call::Degraded;
use crate::error::Signal;
use crate::event::EventKind;
use crate::model::{Message, Reply, Streamed};
use crate::run::{Host, Stop};

impl<T, H: Host> Driver<'_, T, H> {
    /// Has the output guardrails judge `text`, and then shows the reply if it was held back.
    pub(super) async fn pass(&self, reply: &Reply, text: &str, replayed: bool) -> Result<(), Stop> {
        let was_judged =
            enforce(&self.settings.output_guardrails, self.run, "answer", text).await?;
        let is_held_back = matches!(self.streamed, Streamed::Withheld | Streamed::Whole);
        if is_held_back && (was_judged || !replayed) && !self.has_shown(reply) {
            self.run.announce(EventKind::Text(reply.text.clone()));
        }
        Ok(())
    }

    /// A model that has nothing to add answers with what it said beside its last calls.
    fn has_shown(&self, reply: &Reply) -> bool {
        let mut earlier = self.transcript.messages.iter().rev();
        let last = earlier.find(|message| !matches!(message, Message::Tool(_)));
        reply.text.is_empty()
            || reply.calls.is_empty()
                && matches!(last, Some(Message::Assistant(last)) if last.text == reply.text)
    }

    /// Leaves out the text beside a reply's calls if a guardrail objects. The calls go ahead, since a
    /// rule that suits an answer, such as "cites a source", may not suit "Let me check."
    pub(super) async fn screen_aside(&self, reply: &mut Reply, replayed: bool) -> Result<(), Stop> {
        if reply.text.trim().is_empty() {
            return Ok(());
        }
        match self.pass(reply, &reply.text, replayed).await {
            Err(Stop::Guardrail(why)) if why.signal() == Signal::Rejected => reply.text.clear(),
            // The run finished before such text was judged, and takes no new step.
            Err(Stop::Diverged(_)) if replayed => reply.text.clear(),
            judged => judged?,
        }
        Ok(())
    }
}

/// The event that ends the stream of a task with this `result`.
#[doc(hidden)]
pub fn ending<T>(result: &Result<Answer<T>, Stopped>) -> EventKind {
    let reason = match result {
        Ok(answer) if answer.degraded == Some(Degraded::LastResort) => {
            "the agent gave its last resort".to_owned()
        }
        Ok(answer) => {
            let text = match answer.conversation.messages.last() {
                Some(Message::Assistant(reply)) => reply.text.clone(),
                _ => String::new(),
            };
            return EventKind::Answered { text };
        }
        Err(stopped) => stopped.reason.to_string(),
    };
    EventKind::Stopped { reason }
}
