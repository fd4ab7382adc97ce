//! The loop itself. It awaits nothing but its run, so it is the same under every host.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;

use super::asking::{Asked, Asker};
use super::awaited::Awaited;
use super::cuts::Cuts;
use super::guardrail::enforce;
use super::meter::Meter;
use super::output::words;
use super::overrides::Overrides;
use super::repeats::Repeats;
use super::sub_agent::Ending;
use super::task::{LastResort, Settings};
use super::transcript::Transcript;
use super::{Agent, Answer, Conversation, Input, Stopped, StoppedRun};
use crate::call::Degraded;
use crate::error::{Signal, ToolError};
use crate::event::EventKind;
use crate::journal::{RunStatus, StopReason};
use crate::model::{Image, Message, Reply, Streamed, ToolCall};
use crate::run::{Host, Limit, Run, Stop, ToolStep};
use crate::toolbox::Toolbox;

/// How often a typed answer that does not fit is asked for again.
const OUTPUT_RETRIES: u32 = 3;

pub(super) struct Driver<'a, T, H> {
    pub(super) settings: &'a Settings<T>,
    pub(super) tools: &'a Toolbox,
    pub(super) run: &'a Run<H>,
    pub(super) streamed: Streamed,
    pub(super) transcript: Transcript,
    /// The reply whose calls are under way, kept here so that an interruption loses no result.
    pub(super) open: Option<(Reply, Vec<Slot>)>,
    /// For each call of that reply that repeats an earlier write of it, the position of that one.
    pub(super) originals: HashMap<usize, usize>,
    /// The calls that awaited approval when the user wrote again.
    pub(super) set_aside: Vec<ToolCall>,
    pub(super) awaited: Awaited,
    pub(super) cuts: Cuts,
    pub(super) meter: Arc<Meter>,
    pub(super) asker: Asker,
    pub(super) repeats: Repeats,
}

pub(super) enum Slot {
    Waiting,
    Started,
    Ended(ToolStep),
    Stopped(Stop),
    SetAside,
}

impl Slot {
    pub(super) fn stop(&self, call: &ToolCall) -> Option<Stop> {
        match self {
            Self::Ended(step) => Stop::demanded_by(&call.name, &step.outcome),
            Self::Stopped(stop) => Some(stop.clone()),
            Self::Waiting | Self::Started | Self::SetAside => None,
        }
    }
}

impl<T> Agent<T> {
    /// Drives `run` to its end under any host. When `interrupt` completes, the run stops with its reason.
    #[doc(hidden)]
    pub async fn drive<H: Host>(
        &self,
        run: &Run<H>,
        input: Input,
        streamed: Streamed,
        interrupt: Pin<&mut impl Future<Output = Stop>>,
    ) -> Result<Answer<T>, Stopped> {
        self.drive_to(RunStatus::Finished, run, input, streamed, interrupt).await
    }

    /// Like [`drive`](Self::drive), and gives the run the status `end` once it has its answer.
    pub(super) async fn drive_to<H: Host>(
        &self,
        end: RunStatus,
        run: &Run<H>,
        input: Input,
        streamed: Streamed,
        mut interrupt: Pin<&mut impl Future<Output = Stop>>,
    ) -> Result<Answer<T>, Stopped> {
        let Input { prompt, images, mut earlier, overrides: Overrides { role, limits }, .. } =
            input;
        let run = &match run.in_role(role) {
            Ok(run) => run,
            Err(stop) => {
                run.note(&stop).await;
                return Err(Stopped::at_once(stop, run.id().to_owned(), earlier));
            }
        };
        earlier.note_lapse();
        let mut inherited = std::mem::take(&mut earlier.doubts);
        inherited.append(&mut earlier.keys);

        let meter = Meter::new(limits.or(&self.settings.limits));
        let mut driver = Driver { streamed, ..Driver::new(&self.settings, run, meter, earlier) };
        let mut is_restored = false;
        // A transcript that lacked a finished write would have the next turn ask for it again.
        let interrupt = pin!(poll_fn(|cx| match run.host.is_replaying() {
            true => Poll::Pending,
            false => interrupt.as_mut().poll(cx),
        }));
        let mut result = unless(interrupt, async {
            run.inherit(&inherited).await?;
            is_restored = true;
            driver.take_prompt(prompt, images).await?;
            driver.converse().await
        })
        .await;
        // No limit and no cancellation may cut a rollback short.
        if let Some(error) = driver.abort() {
            result = Err(Box::pin(run.abort(Some(error))).await);
        }
        driver.close_turn();

        let is_waiting = driver.is_waiting(result.as_ref().err());
        let status = if is_waiting { RunStatus::Suspended } else { end };
        let result = match result {
            Ok(answer @ (_, Some(Degraded::Limit(limit)))) if !is_waiting => {
                run.note(&Stop::Limit(limit)).await;
                Ok(answer)
            }
            Ok(answer) if status == RunStatus::Running => Ok(answer),
            Ok(answer) => run.set_status(status).await.map(|()| answer),
            Err(stop) => {
                self.note_stop(run, &stop).await;
                Err(stop)
            }
        };
        let (result, (report, lasting)) = match run.account().await {
            Ok(account) => (result, account),
            Err(stop) => (result.and(Err(stop)), (Default::default(), inherited.clone())),
        };
        driver.transcript.note_undone(&report.undone);
        let (run_id, usage, new_usage) =
            (run.id().to_owned(), driver.meter.usage(), driver.meter.new_usage());
        let mut conversation = driver.into_conversation();
        conversation.waiting = is_waiting.then(|| run_id.clone());
        conversation.keep_writes(lasting, inherited, is_restored);
        match result {
            Ok((output, degraded)) => {
                Ok(Answer { output, degraded, run_id, conversation, usage, new_usage, report })
            }
            Err(reason) => self.last_resort(Stopped(Box::new(StoppedRun {
                reason,
                run_id,
                conversation,
                usage,
                new_usage,
                report,
            }))),
        }
    }

    async fn note_stop<H: Host>(&self, run: &Run<H>, stop: &Stop) {
        let last_resort = self.last_resort_for(stop).map(|_| StopReason::LastResort);
        let Some(reason) = last_resort.or_else(|| stop.reason()) else {
            return run.note(stop).await;
        };
        let is_turned_away = match reason {
            StopReason::Guardrail | StopReason::LastResort | StopReason::Limit(_) => true,
            StopReason::Fault(_) => {
                matches!(stop, Stop::Model(error) if !error.signal().stops_run())
            }
            _ => false,
        };
        // A message that was turned away must not keep an approved call from running.
        if !(is_turned_away && run.has_open_request()) {
            run.note_reason(reason.status(), reason).await;
        } else if let Some(outage @ StopReason::Outage(_)) = stop.reason() {
            run.note_reason(RunStatus::Suspended, outage).await;
        } else {
            _ = run.set_status(RunStatus::Suspended).await;
        }
    }

    /// Only an outage or a limit is papered over. A bad key or a bug has to be seen.
    fn last_resort_for(&self, stop: &Stop) -> Option<&LastResort<T>> {
        let applies = match stop {
            Stop::Model(error) => !error.signal().stops_run(),
            reason => matches!(reason, Stop::Limit(_)),
        };
        self.settings.last_resort.as_ref().filter(|_| applies)
    }

    pub(super) fn last_resort(&self, stopped: Stopped) -> Result<Answer<T>, Stopped> {
        let Some(answer) = self.last_resort_for(&stopped.reason) else {
            return Err(stopped);
        };
        let output = answer(&stopped);
        let StoppedRun { run_id, conversation, usage, new_usage, report, .. } =
            stopped.into_inner();
        Ok(Answer {
            output,
            degraded: Some(Degraded::LastResort),
            run_id,
            conversation,
            usage,
            new_usage,
            report,
        })
    }
}

impl Agent {
    /// Works on `task` as the sub-agent of `run`. Ending that run, or rolling it back, is left to its own agent.
    pub(super) async fn assist<H: Host>(
        &self,
        run: &Run<H>,
        meter: &Arc<Meter>,
        task: String,
        awaited: Awaited,
        interrupt: Pin<&mut impl Future<Output = Stop>>,
    ) -> Ending {
        let mut driver = Driver {
            awaited,
            ..Driver::new(&self.settings, run, Arc::clone(meter), Conversation::default())
        };
        let result = unless(interrupt, async {
            driver.take_prompt(task, Vec::new()).await?;
            driver.answer().await
        })
        .await;
        let result = driver.abort().map_or(result, |error| Err(Stop::RolledBack(Some(error))));
        driver.close_turn();
        (result, driver.into_conversation().messages)
    }
}

pub(super) async fn unless<T>(
    mut interrupt: Pin<&mut impl Future<Output = Stop>>,
    work: impl Future<Output = Result<T, Stop>>,
) -> Result<T, Stop> {
    let mut work = pin!(work);
    poll_fn(|cx| match interrupt.as_mut().poll(cx) {
        Poll::Ready(stop) => Poll::Ready(Err(stop)),
        Poll::Pending => work.as_mut().poll(cx),
    })
    .await
}

impl<'a, T, H: Host> Driver<'a, T, H> {
    fn new(
        settings: &'a Settings<T>,
        run: &'a Run<H>,
        meter: Arc<Meter>,
        earlier: Conversation,
    ) -> Self {
        let Conversation { messages, cuts, mut fit, thread, mut memo, .. } = earlier;
        memo.begin_turn();
        let unedited = memo.count();
        let transcript = Transcript::mend(messages, memo);
        fit.drop_outdated_summary(&transcript.messages, unedited);
        let is_bare = thread.is_none() && !transcript.messages.is_empty();
        let asker = Asker::new(fit, transcript.memo.bookmark.clone(), is_bare, run.host.clock());
        Self {
            settings,
            tools: run.worker().tools(),
            run,
            streamed: Streamed::No,
            transcript,
            open: None,
            originals: HashMap::new(),
            set_aside: Vec::new(),
            awaited: Awaited::default(),
            cuts,
            asker,
            repeats: Repeats::default(),
            meter,
        }
    }

    fn into_conversation(self) -> Conversation {
        let Transcript { messages, mut memo, .. } = self.transcript;
        memo.bookmark = self.asker.bookmark().within(memo.count());
        let (thread, cuts, fit) = (Some(self.run.thread), self.cuts, self.asker.fit);
        Conversation { messages, thread, cuts, fit, memo, ..Conversation::default() }
    }

    pub(super) async fn answer(&mut self) -> Result<(T, Option<Degraded>), Stop> {
        let mut unfit_answers = 0;
        loop {
            let (messages, offers_pager) =
                (&self.transcript.messages, self.cuts.offer_pager(self.tools));
            let Asked { mut reply, fallback, closing, replayed } = self
                .asker
                .ask(self.run, &self.meter, messages, self.streamed, offers_pager)
                .await?;
            if !reply.calls.is_empty() {
                self.screen_aside(&mut reply, replayed).await?;
                match self.run_calls(reply, replayed).await {
                    Err(Stop::Limit(limit @ (Limit::ToolCalls | Limit::Repeats)))
                        if closing.is_none() && self.meter.closes_at(limit) =>
                    {
                        self.close_turn();
                        self.asker.ended_by = Some(limit);
                    }
                    ended => ended?,
                }
                continue;
            }
            let read = self.settings.reader.read(&reply.text, self.tools.limits());
            let degraded = (closing.map(|closing| Degraded::Limit(closing.limit)))
                .or(reply.cut_off.then_some(Degraded::CutOff))
                .or(fallback.map(Degraded::Fallback));
            match read {
                Ok((output, text)) => {
                    self.pass(&reply, &text, replayed).await?;
                    self.transcript.push_turn(reply, Vec::new());
                    return Ok((output, degraded));
                }
                Err(feedback) => {
                    if self.streamed == Streamed::Shown && !replayed {
                        self.run.announce(EventKind::TextDropped);
                    }
                    let (guardrails, text) = (&self.settings.output_guardrails, words(&reply.text));
                    let shown = match enforce(guardrails, self.run, "answer", &text).await {
                        Ok(_) => reply,
                        Err(Stop::Guardrail(why)) if why.signal() == Signal::Rejected => {
                            Reply::text("(This answer was withheld.)")
                        }
                        Err(stop) => return Err(stop),
                    };
                    self.transcript.push_turn(shown, Vec::new());
                    if let Some(closing) = closing {
                        return Err(Stop::Limit(closing.limit));
                    }
                    unfit_answers += u32::from(!replayed);
                    if unfit_answers > OUTPUT_RETRIES {
                        let why = format!("the final answer does not fit its schema: {feedback}");
                        return Err(Stop::Model(ToolError::new(Signal::BadGeneration, why)));
                    }
                    self.transcript.push_user(format!(
                        "Your final answer does not fit its schema. {feedback}\nAnswer again, with the JSON object alone."
                    ), Vec::new());
                }
            }
        }
    }

    /// Adds the prompt to the transcript once it has passed, so that no later turn can send a blocked one.
    pub(super) async fn take_prompt(
        &mut self,
        text: String,
        images: Vec<Image>,
    ) -> Result<(), Stop> {
        let shows_images = |message: &Message| matches!(message, Message::User { images, .. } if !images.is_empty());
        if let Some(model) = self.run.worker().blind_model()
            && (!images.is_empty() || self.transcript.messages.iter().any(shows_images))
        {
            return Err(Stop::Model(ToolError::new(
                Signal::InvalidInput,
                format_args!("`{model}` cannot read images"),
            )));
        }
        enforce(&self.settings.input_guardrails, self.run, "prompt", &text).await?;
        self.asker.prompt = self.transcript.messages.len();
        self.transcript.push_user(text, images);
        Ok(())
    }

    /// The failure of a call in the open turn that aborts the run. It goes before any other stop.
    fn abort(&self) -> Option<ToolError> {
        let (reply, slots) = self.open.as_ref()?;
        reply.calls.iter().zip(slots).find_map(|(call, slot)| match slot.stop(call)? {
            Stop::RolledBack(error) => error,
            _ => None,
        })
    }
}
