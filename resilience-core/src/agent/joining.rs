//! Takes a task to the run that its conversation waits in.

use std::future::pending;
use std::pin::pin;

use super::{Agent, Conversation, Input, Stopped};
use crate::journal::{Posted, RunStatus, with_input};
use crate::model::Streamed;
use crate::run::{Aim, Run, RunOptions, Stop};

impl Input {
    /// The id of the run that its conversation waits in.
    #[doc(hidden)]
    pub fn waiting_run(&self) -> Option<&str> {
        self.earlier.waiting.as_deref()
    }

    /// Its prompt as a message for that run, from the task `id`.
    #[doc(hidden)]
    pub fn message(&self, id: &str) -> Posted {
        let role = Some(&self.overrides.role).filter(|role| !role.is_plain());
        let role = role.and_then(|role| serde_json::to_string(role).ok());
        Posted { id: id.to_owned(), text: self.prompt.clone(), images: self.images.clone(), role }
    }

    /// Continues `conversation` instead, which that run has ended with.
    #[doc(hidden)]
    pub fn catch_up(&mut self, conversation: Conversation) {
        self.earlier = conversation;
    }
}

impl<T> Agent<T> {
    /// Posts the prompt of the task `own` to the run that its conversation awaits approval in, if
    /// there is one. It returns that run, and changes `input` to that run's.
    ///
    /// `own` stays in the journal, so that resuming it leads here again.
    pub(super) async fn join_waiting_run(
        &self,
        own: &Run,
        input: &mut Input,
    ) -> Result<Option<Run>, Stop> {
        Box::pin(self.take_over(own, input)).await?;
        let Some(id) = input.waiting_run().filter(|id| *id != own.id()) else { return Ok(None) };
        let record = self.journal().0.run(id).await?;
        let record = record.filter(|run| run.thread == own.thread && !run.status.is_aborted());
        let Some(record) = record else { return Ok(None) };
        if record.conversation.is_some() {
            let why = format!(
                "`{id}` belongs to a conversation in the journal; continue that with `conversation`"
            );
            return Err(Stop::Diverged(why));
        }
        let json = with_input(&*self.journal().0, record).await?.input.unwrap_or_default();
        // What the journal no longer holds can no longer be approved either.
        let Ok(mut first) = serde_json::from_str::<Input>(&json) else { return Ok(None) };

        let held = self.hold_patiently(id).await?.map(Box::new);
        let (id, aim) = (Some(id.to_owned()), Aim::Join);
        let (waiting, record) =
            self.runner.open(RunOptions { id, aim, held, ..own.host.options() }, None).await?;
        let waiting =
            Box::pin(self.join_waiting_run(&waiting, &mut first)).await?.unwrap_or(waiting);
        if record.status.is_final() && !waiting.has_message(own.id()) {
            if let Ok(conversation) = Box::pin(self.conversation_of(&waiting, first)).await {
                input.catch_up(conversation);
            }
            return Ok(None);
        }
        waiting.post(input.message(own.id())).await?;
        own.set_status(RunStatus::Finished).await?;
        first.amend(std::mem::take(&mut input.amendments));
        *input = first;
        Ok(Some(waiting))
    }

    /// Replays a run that has finished or been closed.
    async fn conversation_of(&self, run: &Run, input: Input) -> Result<Conversation, Stopped> {
        match self.drive(run, input, Streamed::No, pin!(pending())).await {
            Err(stopped) if stopped.reason == Stop::Closed => Ok(stopped.into_inner().conversation),
            result => Ok(result?.conversation),
        }
    }
}
