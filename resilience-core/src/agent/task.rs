//! An agent, and one task for it in this process.

use std::collections::BTreeMap;
use std::fmt;
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::chat::{Stories, note_rollback, thread_of};
use super::driver::unless;
use super::guardrail::Condition;
use super::limits::{RunLimits, limit_setters};
use super::output::Reader;
use super::overrides::{Overrides, override_setters};
use super::succession::Interruption;
use super::{AgentBuilder, Answer, Conversation, Input, Stopped, ending};
use crate::id::Id;
use crate::journal::{Events, Journal, RunRecord, RunStatus};
use crate::model::{Image, Model, Streamed};
use crate::run::{
    Aim, Limit, NewRun, Report, Role, Run, RunOptions, Runner, Stop, Worker, run_options,
};
use crate::sync::{BoxFuture, until};
use crate::time::later;

/// A model with tools, which works on a task until it has an answer of type `T`.
///
/// Clones share the models, the tools and the journal, and any number of runs may be under way.
pub struct Agent<T = String> {
    pub(crate) runner: Runner,
    pub(super) settings: Arc<Settings<T>>,
}

pub(super) type LastResort<T> = Box<dyn Fn(&Stopped) -> T + Send + Sync>;

pub(super) struct Settings<T> {
    pub(super) limits: RunLimits,
    pub(super) input_guardrails: Vec<Condition<usize>>,
    pub(super) output_guardrails: Vec<Condition<usize>>,
    pub(super) sub_agents: BTreeMap<String, Agent>,
    pub(super) reader: Reader<T>,
    pub(super) last_resort: Option<LastResort<T>>,
    pub(super) stories: Stories,
}

impl Agent {
    /// Starts an agent on `model`.
    pub fn builder(model: impl Model) -> AgentBuilder {
        AgentBuilder::new(model)
    }
}

impl<T> Agent<T> {
    /// A task that runs when it is awaited.
    pub fn run(&self, prompt: impl AsRef<str>) -> Task<T> {
        self.task(Some(Input::new(prompt.as_ref(), Vec::new(), Conversation::default())))
    }

    /// Takes up a run that stopped or was interrupted. No finished model or tool call is made again,
    /// and the limits on steps, calls, tokens and time count afresh.
    ///
    /// It keeps the system prompt, the model, the tools and the limits that it was started with. What
    /// this task states goes before those until the run next stops.
    ///
    /// It refuses another agent's run, one that a later turn has taken over, and one that was
    /// started with [`data`](Task::data) unless that is attached again.
    pub fn resume(&self, run_id: impl Into<String>) -> Task<T> {
        self.resume_with(RunOptions { aim: Aim::Resume, ..RunOptions::default() }).id(run_id)
    }

    pub(crate) fn resume_with(&self, options: RunOptions) -> Task<T> {
        Task { options, ..self.task(None) }
    }

    /// Lets the calls in flight finish, starts no more, and leaves the runs to another process.
    /// They stop with [`Stop::Shutdown`], as do those that are started later. It ends
    /// [recovery](Self::recover) too, and holds for all clones.
    ///
    /// Returns `true` once every run has been let go, or `false` after `grace`.
    pub async fn shutdown(&self, grace: Duration) -> bool {
        self.runner.shutdown(grace).await
    }

    /// Aborts a run that stopped, and compensates its writes, last first.
    pub fn rollback(&self, run_id: impl Into<String>) -> Rollback {
        let options = RunOptions { aim: Aim::Rollback, ..RunOptions::default() };
        Rollback { runner: self.runner.clone(), options }.id(run_id)
    }

    /// Its journal, for approvals, doubts and history.
    pub fn journal(&self) -> &Journal {
        self.runner.journal()
    }

    /// What performs its requests, for a host of another kind.
    #[doc(hidden)]
    pub fn worker(&self) -> &Arc<Worker> {
        &self.runner.worker
    }

    fn task(&self, input: Option<Input>) -> Task<T> {
        Task {
            agent: self.clone(),
            input,
            options: RunOptions::default(),
            overrides: Overrides::default(),
            stream: false,
            cancel: None,
        }
    }
}

/// One run of an agent, which starts when this is awaited.
#[must_use = "a task runs only when it is awaited"]
pub struct Task<T = String> {
    agent: Agent<T>,
    /// `None` for a resumed run, whose input is in the journal.
    input: Option<Input>,
    options: RunOptions,
    overrides: Overrides,
    stream: bool,
    cancel: Option<BoxFuture<'static, ()>>,
}

impl<T> Task<T> {
    run_options!();
    override_setters!();

    /// Adds a picture to the prompt. A resumed run keeps the prompt that it had.
    pub fn image(mut self, image: Image) -> Self {
        if let Some(input) = &mut self.input {
            input.images.push(image);
        }
        self
    }

    /// Puts the prompt after an earlier conversation. A resumed run keeps the one that it had.
    pub fn continuing(mut self, conversation: impl Into<Conversation>) -> Self {
        if let Some(input) = &mut self.input {
            input.earlier = conversation.into().taken_back();
        }
        self
    }

    /// Makes the prompt the next message of the conversation that the journal holds under `id`, in the
    /// task's scope. Messages that come at once, in whichever process, are answered one after the other.
    ///
    /// The answer's `conversation` has only the messages of this turn, and [`Journal::conversation`]
    /// has them all. A resumed run keeps the conversation that it had.
    pub fn conversation(mut self, id: impl Into<String>) -> Self {
        self.options.conversation = Some(id.into());
        self
    }

    /// Streams the model's text as [`EventKind::Text`](crate::event::EventKind::Text). Where there are
    /// output guardrails, each reply comes in one piece once it has passed them.
    pub fn stream(mut self) -> Self {
        self.stream = true;
        self
    }

    /// The task's events, the model's text among them. They begin once the task is awaited or spawned.
    ///
    /// The journal keeps them from now on, also when the run is resumed, so that a client which
    /// reconnects gets what it missed from [`Journal::events`].
    pub fn events(&mut self) -> Events {
        self.options.followers.get_or_insert_default().events(self.agent.journal())
    }

    /// Stops the run when `signal` completes. Unlike dropping the task, that still gives the transcript.
    pub fn cancel_on(mut self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        self.cancel = Some(Box::pin(signal));
        self
    }

    async fn open(
        agent: &Agent<T>,
        input: &mut Option<Input>,
        mut options: RunOptions,
        overrides: Overrides,
    ) -> Result<(Run, RunRecord), Stop> {
        agent.check_names(&overrides)?;
        let Some(input) = input else {
            let (run, record) = agent.runner.open(options, None).await?;
            input.insert(Input::of(&record)?).amend(overrides);
            return Ok((run, record));
        };
        input.overrides = overrides;
        options.follows = input.follows().map(str::to_owned);
        let held = options.conversation.as_ref().map(|id| thread_of(options.scope.as_deref(), id));
        let refuse = |why: &str| Err(Stop::Diverged(why.to_owned()));
        if held.is_some() && input.earlier != Conversation::default() {
            return refuse("a task takes `conversation` or `continuing`, not both");
        }
        if input.earlier.is_one_turn {
            return refuse(
                "this is one turn of a conversation in the journal; continue that with \
                 `conversation`, or read it whole with `Journal::conversation`",
            );
        }
        let thread = held.or(input.thread()).unwrap_or_else(Id::random);
        let (json, omitted) = input.abridged(options.scope.as_deref());
        let whole = || input.json();
        let new =
            NewRun { thread, input: json, omitted: omitted.map(|start| (start, &whole as _)) };
        let (run, record) = agent.runner.open(options, Some(new)).await?;
        input.note_stored(record.scope.as_deref());
        Ok((run, record))
    }

    pub(super) async fn perform(mut self) -> Result<Answer<T>, Stopped> {
        let (mut input, mut options) = (self.input.take(), std::mem::take(&mut self.options));
        let id = options.id.get_or_insert_with(|| Id::random().to_string()).clone();
        let (followers, overrides) =
            (options.followers.clone(), std::mem::take(&mut self.overrides));
        let opened = Box::pin(Self::open(&self.agent, &mut input, options, overrides)).await;
        let input = input.unwrap_or_default();
        match opened {
            Ok((run, record)) => {
                let result = self.work_in(&run, record, input).await;
                run.host.end_events(|| ending(&result));
                result
            }
            Err(reason) => {
                let result = Err(Stopped::at_once(reason, id, input.earlier));
                followers.inspect(|followers| followers.refuse(ending(&result)));
                result
            }
        }
    }

    async fn work_in(
        self,
        own: &Run,
        record: RunRecord,
        mut input: Input,
    ) -> Result<Answer<T>, Stopped> {
        let Self { agent, stream, mut cancel, .. } = self;
        let began = Instant::now();
        let limit = |input: &Input| agent.time_limit(input).map(|limit| later(began, limit));
        let placed = if record.conversation.is_some() {
            let interrupt = pin!(interruption(limit(&input), &mut cancel));
            let seated =
                unless(interrupt, Box::pin(agent.take_seat(own, record, &mut input))).await;
            if let Err(stop) = &seated {
                Box::pin(agent.leave_queue(own, stop)).await;
            }
            seated.map(|(joined, seat)| (joined, Some(seat)))
        } else {
            Box::pin(agent.join_waiting_run(own, &mut input)).await.map(|joined| (joined, None))
        };
        let (joined, seat) = match placed {
            Ok(placed) => placed,
            Err(reason) => {
                own.note(&reason).await;
                return Err(Stopped::at_once(reason, own.id().to_owned(), input.earlier));
            }
        };
        let run = joined.as_ref().unwrap_or(own);
        run.host.allowed_tools.iter().for_each(|tools| input.overrides.role.narrow(tools.clone()));
        let stream = stream || own.host.keeps_events() || run.host.keeps_events();
        let streamed = match (stream, agent.settings.output_guardrails.is_empty()) {
            (false, _) => Streamed::No,
            (true, true) => Streamed::Shown,
            (true, false) => Streamed::Withheld,
        };
        let interrupt = pin!(interruption(limit(&input), &mut cancel));
        if let Some(seat) = &seat {
            input.earlier = seat.earlier(&agent.settings.stories);
        }
        let end = if seat.is_some() { RunStatus::Running } else { RunStatus::Finished };
        let mut result = agent.drive_to(end, run, input, streamed, interrupt).await;
        if let Some(seat) = seat {
            result = Box::pin(seat.leave(run, &agent.settings.stories, result)).await;
        }
        if let Err(Stopped(stopped)) = &mut result
            && stopped.reason.reason().is_some_and(|why| why.status() == RunStatus::Interrupted)
            && stopped.conversation.waiting.is_none()
        {
            let (run, resumptions) = (run.id().to_owned(), run.host.resumptions);
            stopped.conversation.interrupted = Some(Interruption { run, resumptions });
        }
        super::trace::report(&run.host.watch, &result);
        joined.inspect(|joined| joined.host.end_events(|| ending(&result)));
        result
    }
}

async fn interruption(limit: Option<Instant>, cancel: &mut Option<BoxFuture<'static, ()>>) -> Stop {
    let cancelled =
        pin!(async { if let Some(signal) = cancel { signal.await } else { pending().await } });
    until(limit, cancelled).await.map_or(Stop::Limit(Limit::Time), |()| Stop::Cancelled)
}

impl<T: Send + 'static> Task<T> {
    /// The task as a future, for `tokio::spawn(task.into_future())` and the like. It needs no import.
    pub fn into_future(self) -> BoxFuture<'static, Result<Answer<T>, Stopped>> {
        Box::pin(self.perform())
    }
}

impl<T: Send + 'static> IntoFuture for Task<T> {
    type Output = Result<Answer<T>, Stopped>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Self::into_future(self)
    }
}

/// The rollback of an agent's run, which starts when this is awaited.
#[must_use = "a rollback runs only when it is awaited"]
pub struct Rollback {
    runner: Runner,
    options: RunOptions,
}

impl Rollback {
    run_options!();
}

impl IntoFuture for Rollback {
    type Output = Result<Report, Stop>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let (run, record) = self.runner.open(self.options, None).await?;
            let report = run.in_role(Role::default())?.rollback().await?;
            if record.conversation.is_some() {
                note_rollback(&run, record, &report).await?;
            }
            Ok(report)
        })
    }
}

impl<T> Clone for Agent<T> {
    fn clone(&self) -> Self {
        Self { runner: self.runner.clone(), settings: Arc::clone(&self.settings) }
    }
}

impl<T> fmt::Debug for Agent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("tools", self.runner.tools()).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("id", &self.options.id).finish_non_exhaustive()
    }
}

impl fmt::Debug for Rollback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rollback").field("id", &self.options.id).finish_non_exhaustive()
    }
}
