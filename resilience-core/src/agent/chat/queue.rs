//! Takes a run to the front of its conversation's queue.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::head::Head;
use super::seat::{Seat, stays_queued};
use super::story::Story;
use crate::agent::{Agent, Input};
use crate::journal::{RunRecord, RunStatus, StopReason, missing};
use crate::run::{Aim, Held, Run, RunOptions, Sealed, Stop};

/// The shortest and the longest pause between two looks at the queue.
const PAUSE: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(50));

/// What a run finds when it looks at its conversation.
enum Look {
    Seated(Seat),
    /// Its message is for this run, which has had its turn.
    Joins(Held),
    Changed(Head),
    Waits,
}

impl<T> Agent<T> {
    /// Waits for the turn of `own`. If its message joins a run that awaits approval, that run is
    /// returned and seated instead, and `input` is changed to that run's.
    pub(in crate::agent) async fn take_seat(
        &self,
        own: &Run,
        mut record: RunRecord,
        input: &mut Input,
    ) -> Result<(Option<Run>, Seat), Stop> {
        let (store, thread, stories) = (own.host.store(), own.thread, &self.settings.stories);
        let (mut joined, mut pause) = (None, PAUSE.0);
        let (mut seen, mut story) = (None, stories.stories.get(thread).unwrap_or_default());
        loop {
            let head;
            (head, story) = Story::latest(store, thread, seen.take(), story).await?;
            let run = joined.as_ref().unwrap_or(own);
            match self.look(run, &record, &head, &story).await? {
                Look::Seated(seat) => return Ok((joined, seat)),
                Look::Joins(held) => {
                    let (host, its_record) = self.join(run, held, input, &story).await?;
                    (joined, record) = (Some(host), its_record);
                }
                Look::Changed(head) => seen = Some(head),
                Look::Waits if own.host.is_shutting_down() => return Err(Stop::Shutdown),
                Look::Waits => {
                    sleep(pause).await;
                    pause = PAUSE.1.min(pause * 2);
                }
            }
        }
    }

    /// Gives up the place of a run that stopped before its turn.
    pub(in crate::agent) async fn leave_queue(&self, own: &Run, stop: &Stop) {
        if !stays_queued(stop) {
            _ = Head::requeue(own.host.store(), own.thread, own.id(), Head::leave).await;
        }
    }

    async fn look(
        &self,
        run: &Run,
        record: &RunRecord,
        head: &Head,
        story: &Arc<Story>,
    ) -> Result<Look, Stop> {
        let (store, id, end) = (run.host.store(), run.id(), story.parts.len());
        let seated = |own, is_leading| {
            let (record, story) = (record.clone(), Arc::clone(story));
            Ok(Look::Seated(Seat { record, story, own, is_leading }))
        };
        if let Some(own) = story.parts_of(record) {
            if own.end == end && head.is_led_by(id) {
                return seated(own, true);
            }
            // A run that awaits approval goes first, since later messages are going to join it.
            let (is_waiting, last) = (story.waiting() == Some(id), head.last);
            let is_free = move |head: &Head| is_waiting || head.queue.is_empty();
            if !record.status.is_final() && own.end == end && is_free(head) {
                let lead = move |head: &mut Head, id: &str| {
                    if head.last == last && is_free(head) {
                        head.lead(id);
                    }
                };
                return Ok(Look::Changed(Head::requeue(store, run.thread, id, lead).await?));
            }
            if head.has(id) {
                return Ok(Look::Changed(Head::requeue(store, run.thread, id, Head::leave).await?));
            }
            let next = story.parts.get(own.end).map(|next| &next.entry.run).or(head.queue.first());
            // A run that died between storing its answer and finishing has only that left to do.
            let is_unfinished =
                story.parts[own.clone()].last().is_some_and(|last| last.entry.is_unfinished);
            if let Some(next) = next.filter(|_| is_unfinished && !record.status.is_final()) {
                run.host.close_for(next).await?;
            }
            return seated(own, false);
        }
        if let Some(host) = story.host_of(id)
            && self.resumable(host).await?.is_some()
        {
            return self.reach(run, host, head).await;
        }
        let deleted = || Stop::Diverged(format!("the conversation of `{id}` has been deleted"));
        if !head.has(id) {
            return match record.status {
                _ if run.host.is_replaying() => Err(deleted()),
                RunStatus::Closed => Err(Stop::Closed),
                status if status.is_aborted() => Err(Stop::RolledBack(None)),
                _ => Ok(Look::Changed(Head::requeue(store, run.thread, id, Head::enter).await?)),
            };
        }
        if let Some(first) = head.queue.first().filter(|first| *first != id) {
            return self.finish_if_abandoned(run, first).await;
        }
        // Only a message that has joined another run finishes without a turn of its own.
        if record.status == RunStatus::Finished {
            return Err(deleted());
        }
        if let Some(last) =
            story.parts.last().map(|last| &last.entry.run).filter(|last| *last != id)
        {
            match self.resumable(last).await?.map(|last| last.status) {
                Some(status) if status.is_final() || record.status.is_final() => {}
                Some(_) if story.waiting().is_some() => return self.reach(run, last, head).await,
                Some(RunStatus::Interrupted) => self.close_interrupted(last, id).await?,
                _ => {}
            }
        }
        seated(end..end, true)
    }

    /// The run, unless the journal has pruned it or has had no room for it.
    async fn resumable(&self, run: &str) -> Result<Option<RunRecord>, Stop> {
        Ok(self.journal().run(run).await?.filter(|run| run.prompt.is_some()))
    }

    /// Takes the lease of `other`, unless it is at work, or the head is no longer such that it is `wanted`.
    async fn hold(
        &self,
        run: &Run,
        other: &str,
        wanted: impl Fn(&Head) -> bool,
    ) -> Result<Option<Held>, Stop> {
        if self.journal().0.is_driven(other).await? {
            return Ok(None);
        }
        let held = match Held::take(self.journal(), other, None).await {
            Err(Stop::Busy) => return Ok(None),
            held => held?.ok_or_else(|| missing(other))?,
        };
        Ok(wanted(&Head::read(run.host.store(), run.thread).await?).then_some(held))
    }

    async fn reach(&self, run: &Run, host: &str, seen: &Head) -> Result<Look, Stop> {
        let is_same = |now: &Head| (now.last, now.queue.first()) == (seen.last, seen.queue.first());
        Ok(self.hold(run, host, is_same).await?.map_or(Look::Waits, Look::Joins))
    }

    /// Hands the message of `own` to the run that is `held`, and its place too if the message is new.
    async fn join(
        &self,
        own: &Run,
        held: Held,
        input: &mut Input,
        story: &Story,
    ) -> Result<(Run, RunRecord), Stop> {
        let (id, held) = (Some(held.record.id.clone()), Some(Box::new(held)));
        let options = RunOptions { id, held, aim: Aim::Join, ..own.host.options() };
        let (host, record) = self.runner.open(options, None).await?;
        let mut first = Input::of(&record)?;
        host.post(input.message(own.id())).await?;
        let (host_id, is_new) = (record.id.clone(), story.host_of(own.id()).is_none());
        let hand_over = move |head: &mut Head, own: &str| {
            if is_new && head.is_led_by(own) {
                head.lead(&host_id);
            }
            head.leave(own);
        };
        Head::requeue(own.host.store(), own.thread, own.id(), hand_over).await?;
        own.set_status(RunStatus::Finished).await?;
        first.amend(std::mem::take(&mut input.amendments));
        *input = first;
        Ok((host, record))
    }

    /// Finishes the turn of `first` if nobody drives it, on behalf of the caller of `run`.
    async fn finish_if_abandoned(&self, run: &Run, first: &str) -> Result<Look, Stop> {
        if self.resumable(first).await?.is_some() {
            let Some(mut held) = self.hold(run, first, |head| head.is_led_by(first)).await? else {
                return Ok(Look::Waits);
            };
            let (options, record) = (run.host.options(), &held.record);
            let may_go_on = record.status != RunStatus::Stopped
                && self.worker().recognise(record).is_ok()
                && (options.data.is_some() || !record.origin.has_data);
            // A closed run is replayed, which gives its messages and starts nothing.
            if !may_go_on && !record.status.is_final() {
                held.stop(RunStatus::Closed, Some(StopReason::TakenOver(run.id().to_owned())))
                    .await?;
            }
            let (id, held) = (Some(first.to_owned()), Some(Box::new(held)));
            let options = RunOptions { id, held, aim: Aim::Join, observer: None, ..options };
            let stop = Box::pin(self.resume_with(options).perform()).await.err();
            match stop.map(|stopped| stopped.into_inner().reason) {
                Some(stop) if stays_queued(&stop) => return Err(stop),
                // It could not even be opened if it is still queued, and must not hold up the others.
                Some(Stop::Diverged(_)) => {}
                _ => return Ok(Look::Changed(Head::read(run.host.store(), run.thread).await?)),
            }
        }
        Ok(Look::Changed(Head::requeue(run.host.store(), run.thread, first, Head::leave).await?))
    }

    /// Spares recovery a run whose turn is over. One that is being resumed finds that out itself.
    async fn close_interrupted(&self, last: &str, next: &str) -> Result<(), Stop> {
        match Held::take(self.journal(), last, None).await {
            Ok(Some(mut held)) if held.record.status == RunStatus::Interrupted => Ok(held
                .stop(RunStatus::Closed, Some(StopReason::TakenOver(next.to_owned())))
                .await?),
            Ok(_) | Err(Stop::Busy) => Ok(()),
            Err(stop) => Err(stop),
        }
    }
}
