//! Plays the turns of one conversation as a workflow or an agent, with drops and resumes.

use std::future::{pending, poll_fn};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use resilience::model::{Message, Reply, ScriptedModel};
use resilience::{
    Agent, Conversation, Limit, Report, Run, Runner, Signal, Stop, StoppedRun, ToolError,
};
use tokio::time::sleep;

use super::books::RunId;
use super::plan::{Ask, End, Script, Turn, private_words};
use super::world::World;

const SCOPE: &str = "team";

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) world: Arc<World>,
    pub(crate) runner: Runner,
    pub(crate) conversation: usize,
}

impl Caller {
    pub(crate) fn script(&self) -> &Script {
        &self.world.plan.conversations[self.conversation]
    }

    /// Plays the turns that are left.
    pub(crate) async fn play(self) {
        let next = self.world.read(|books| books.places[self.conversation].turn);
        for (index, turn) in self.script().turns.iter().enumerate().skip(next) {
            sleep(turn.pause).await;
            self.play_turn(index, turn).await;
            self.world.write(|books| books.places[self.conversation].turn = index + 1);
        }
    }

    /// Drops the turn at random moments, and resumes it until it has ended.
    pub(crate) async fn play_turn(&self, index: usize, turn: &Turn) {
        let run = RunId { conversation: self.conversation, turn: index };
        loop {
            let ended = tokio::select! {
                biased;
                () = self.interruption() => None,
                ended = self.take_up(run, turn) => Some(ended),
            };
            match ended {
                Some(Ok(())) => return,
                Some(Err(Stop::Cancelled | Stop::Busy)) => {}
                Some(Err(stop)) => {
                    return self.world.write(|books| books.stops.push(format!("{run:?}: {stop}")));
                }
                None => self.note_drop(run, turn),
            }
            sleep(Duration::from_millis(self.world.dice().u64(..1500))).await;
        }
    }

    /// Completes after some time, after some wake-ups of its task, or never. Only a count of
    /// wake-ups can end inside an operation of the journal, which takes no time on a paused clock.
    fn interruption(&self) -> impl Future<Output = ()> + Send + use<> {
        let is_calm = self.world.read(|books| books.is_calm);
        let mut dice = self.world.dice();
        let (kind, time, mut waits) = (dice.u8(..5), dice.u64(..5000), dice.usize(1..30));
        let wake_ups = poll_fn(move |_| {
            waits = waits.saturating_sub(1);
            if waits == 0 { Poll::Ready(()) } else { Poll::Pending }
        });
        async move {
            match kind {
                0 if !is_calm => sleep(Duration::from_millis(time)).await,
                1 | 2 if !is_calm => wake_ups.await,
                _ => pending().await,
            }
        }
    }

    fn note_drop(&self, run: RunId, turn: &Turn) {
        self.world.mark(if self.is_rolled_back(run) { "dropped rollback" } else { "dropped run" });
        let has_begun = self.world.read(|books| books.calls.iter().any(|call| call.run == run));
        let may_give_up = has_begun && turn.end == End::RollBack && !self.script().is_agent;
        if may_give_up && self.world.dice().bool() {
            self.decide_to_roll_back(run);
        }
    }

    fn is_rolled_back(&self, run: RunId) -> bool {
        self.world.read(|books| books.places[run.conversation].rolled_back.contains(&run.turn))
    }

    fn decide_to_roll_back(&self, run: RunId) {
        if !self.is_rolled_back(run) {
            self.world.write(|books| books.places[run.conversation].rolled_back.push(run.turn));
        }
    }

    async fn take_up(&self, run: RunId, turn: &Turn) -> Result<(), Stop> {
        if !self.is_rolled_back(run) {
            match self.script().is_agent {
                true => self.chat(run, turn).await?,
                false => self.work(run, turn).await?,
            }
        }
        if self.is_rolled_back(run) { self.roll_back(run).await } else { Ok(()) }
    }

    pub(crate) async fn roll_back(&self, run: RunId) -> Result<(), Stop> {
        let report = match self.script().is_agent {
            true => self.agent(ScriptedModel::new([])).rollback(run.name()).await?,
            false => self.start(run).await?.rollback().await?,
        };
        self.file(run, &report);
        Ok(())
    }

    async fn start(&self, run: RunId) -> Result<Run, Stop> {
        let start = self.runner.start().id(run.name());
        if self.script().is_scoped { start.scope(SCOPE) } else { start }.await
    }

    async fn work(&self, id: RunId, turn: &Turn) -> Result<(), Stop> {
        let (run, done) = (self.start(id).await?, Mutex::new(Vec::new()));
        for (batch, asks) in turn.batches.iter().enumerate() {
            let asks = still_wanted(asks, &done.lock().unwrap());
            self.world.write(|books| books.begin(id, batch, &asks));
            let call = async |&(position, ask): &(usize, &Ask)| {
                let outcome = run.call(self.tool_of(ask), &ask.arguments()).await?;
                let (is_success, text) = (outcome.is_success(), outcome.text());
                assert_eq!(outcome.is_stored(), text.contains("stored result"), "{outcome:?}");
                self.world.write(|books| books.hear((id, batch, position), is_success, text));
                self.look_for_leaks(id, &outcome);
                done.lock().unwrap().extend(is_success.then_some(ask.item.work));
                Ok::<_, Stop>(())
            };
            run.join_all(asks.iter().map(call)).await.into_iter().collect::<Result<(), _>>()?;
        }
        match turn.end {
            End::Finish => self.file(id, &run.finish().await?),
            End::StayOpen => self.file(id, &run.report().await?),
            End::RollBack => self.decide_to_roll_back(id),
        }
        Ok(())
    }

    fn agent(&self, model: ScriptedModel) -> Agent {
        let agent = Agent::builder(model).tools(self.runner.tools().clone());
        agent.journal(self.runner.journal().clone()).max_steps(100).build().unwrap()
    }

    async fn chat(&self, run: RunId, turn: &Turn) -> Result<(), Stop> {
        let (caller, script) = (self.clone(), turn.clone());
        let model = ScriptedModel::from_fn(move |asked| caller.reply(run, &script, asked.messages));
        let earlier = self.world.read(|books| books.places[run.conversation].conversation.clone());
        let task = self.agent(model).run(run.name()).id(run.name()).continuing(earlier);
        let task = if self.script().is_scoped { task.scope(SCOPE) } else { task };
        let (stop, conversation, report) = match task.cancel_on(self.interruption()).await {
            Ok(answer) => (None, answer.conversation, answer.report),
            Err(stopped) => {
                let StoppedRun { reason, conversation, report, .. } = stopped.into_inner();
                (Some(reason), conversation, report)
            }
        };
        self.read_results(run, turn, &conversation.messages);
        self.look_for_leaks(run, &conversation);
        self.file(run, &report);
        let rolls_back = stop.is_some() && turn.end == End::RollBack;
        match stop {
            Some(Stop::Cancelled) if self.world.dice().bool() => {
                self.world.mark("cancelled and resumed");
                return Err(Stop::Cancelled);
            }
            Some(Stop::Cancelled) => self.world.mark("cancelled and continued"),
            Some(Stop::Model(_)) if rolls_back => {}
            None | Some(Stop::Limit(Limit::Repeats)) => {}
            Some(stop) => return Err(stop),
        }
        self.save(run, conversation, rolls_back);
        Ok(())
    }

    /// One change, so that no kill leaves the next conversation with the last turn's number.
    fn save(&self, run: RunId, conversation: Conversation, rolls_back: bool) {
        self.world.write(|books| {
            let place = &mut books.places[run.conversation];
            place.conversation = conversation;
            match rolls_back {
                true => place.rolled_back.push(run.turn),
                false => place.turn = run.turn + 1,
            }
        });
    }

    /// The model. It writes the number of each batch into its reply.
    fn reply(&self, run: RunId, turn: &Turn, messages: &[Message]) -> Result<Reply, ToolError> {
        let (next, done) = self.read_results(run, turn, messages);
        for (batch, asks) in turn.batches.iter().enumerate().skip(next) {
            let asks = still_wanted(asks, &done);
            if !asks.is_empty() {
                self.world.write(|books| books.begin(run, batch, &asks));
                let add =
                    |reply: Reply, (_, ask)| reply.and_call(self.tool_of(ask), ask.arguments());
                return Ok(asks.into_iter().fold(Reply::text(batch.to_string()), add));
            }
        }
        match turn.end {
            End::RollBack => Err(ToolError::new(Signal::Auth, "this run stops here")),
            _ => Ok(Reply::text("Done.")),
        }
    }

    /// Enters this turn's results in the books. Gives the next batch, and the work that is done.
    fn read_results(&self, run: RunId, turn: &Turn, messages: &[Message]) -> (usize, Vec<usize>) {
        let prompt = Message::user(run.name());
        let (mut next, mut done, mut asks) = (0, Vec::new(), Vec::new().into_iter());
        self.world.write(|books| {
            for message in messages.iter().skip_while(|message| **message != prompt) {
                match message {
                    Message::Assistant(reply) if !reply.calls.is_empty() => {
                        let batch: usize = reply.text.parse().unwrap();
                        next = batch + 1;
                        asks = still_wanted(&turn.batches[batch], &done).into_iter();
                    }
                    Message::Tool(result) => {
                        let (position, ask) = asks.next().unwrap();
                        books.hear((run, next - 1, position), !result.is_error, &result.text);
                        done.extend((!result.is_error).then_some(ask.item.work));
                    }
                    _ => {}
                }
            }
        });
        (next, done)
    }

    fn tool_of(&self, ask: &Ask) -> &str {
        &self.world.plan.tools[ask.tool].name
    }

    fn file(&self, run: RunId, report: &Report) {
        self.look_for_leaks(run, report);
        self.world.write(|books| books.file(run, report));
    }

    fn look_for_leaks(&self, run: RunId, seen: &impl serde::Serialize) {
        let count = self.world.plan.conversations.len();
        let seen = if count > 1 { serde_json::to_string(seen).unwrap() } else { return };
        if (0..count).any(|other| other != run.conversation && seen.contains(&private_words(other)))
        {
            self.world.write(|books| books.leaks.push(run));
        }
    }
}

/// The calls of a batch that are made, with their positions in it.
fn still_wanted<'a>(asks: &'a [Ask], done: &[usize]) -> Vec<(usize, &'a Ask)> {
    asks.iter()
        .enumerate()
        .filter(|(_, ask)| ask.insists || !done.contains(&ask.item.work))
        .collect()
}
