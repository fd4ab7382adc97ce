//! Which runs go on by themselves, and which must not.

use std::future::{pending, ready};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use resilience::journal::{RunStatus, StopReason, WriteState};
use resilience::model::{Message, Reply, ScriptedModel};
use resilience::recovery::Notice;
use resilience::{
    Agent, AgentBuilder, Answer, Backoff, Context, Decision, Effect, EventKind, Guardrail, Journal,
    Limit, Runner, Signal, Stop, Stopped, Task, Tool, ToolBuilder, ToolError,
};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::service::*;

/// Charges each id in the last prompt that it has not seen charged, one at a time.
#[derive(Clone, Default)]
pub(crate) struct Desk {
    pub(crate) journal: Journal,
    is_down: Arc<AtomicBool>,
}

type Ended = Result<Answer, Stopped>;

#[derive(Clone, Default)]
pub(crate) struct Notices(Arc<Mutex<Vec<Notice<Ended>>>>);

impl Notices {
    pub(crate) fn listener(&self) -> impl Fn(Notice<Ended>) -> std::future::Ready<()> + use<> {
        let all = self.clone();
        move |notice| {
            all.0.lock().unwrap().push(notice);
            ready(())
        }
    }

    pub(crate) fn take(&self) -> Vec<Notice<Ended>> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Desk {
    fn unnamed(&self, tools: impl IntoIterator<Item = ToolBuilder>) -> AgentBuilder {
        let is_down = Arc::clone(&self.is_down);
        let model = ScriptedModel::from_fn(move |request| {
            if is_down.load(SeqCst) {
                return Err(overloaded());
            }
            let (mut prompt, mut asked) = ("", Vec::new());
            for message in request.messages {
                match message {
                    Message::User { text, .. } => prompt = text,
                    Message::Assistant(reply) => {
                        asked.extend(reply.calls.iter().map(|call| &call.arguments))
                    }
                    Message::Tool(result) if result.text.contains("changed nothing") => {
                        _ = asked.pop()
                    }
                    Message::Tool(_) => {}
                }
            }
            let mut wanted = prompt.split_whitespace().map(|id| json!({"id": id}).to_string());
            let next = wanted.find(|call| !asked.contains(&call));
            Ok(next.map_or(Reply::text("done"), |call| Reply::call("charge", call)))
        });
        Agent::builder(model).retry(0).tools(toolbox(tools)).journal(self.journal.clone())
    }

    fn builder(&self, tool: ToolBuilder) -> AgentBuilder {
        self.unnamed([tool]).name("desk")
    }

    pub(crate) fn agent(&self, tool: ToolBuilder) -> Agent {
        self.builder(tool).build().unwrap()
    }

    fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
    }

    async fn standing(&self, run: &str) -> (RunStatus, Option<StopReason>) {
        let run = self.journal.run(run).await.unwrap().unwrap();
        (run.status, run.reason)
    }

    async fn status(&self, run: &str) -> RunStatus {
        self.standing(run).await.0
    }
}

fn recover(agent: &Agent) -> Notices {
    let notices = Notices::default();
    agent.recover().on_notice(notices.listener()).start().unwrap();
    notices
}

/// The start-up loop that the manual once had.
async fn old_loop(agent: &Agent) {
    for run in agent.journal().runs().await.unwrap() {
        if !run.status.is_over() {
            _ = agent.resume(run.id).await;
        }
    }
}

/// Drops `task` in the middle of a call.
async fn crash(task: Task) {
    timeout(ms(500), task.into_future()).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn what_was_stopped_on_purpose_stays_stopped_and_can_be_pruned() -> anyhow::Result<()> {
    let (desk, service) = (Desk::default(), Service::default());
    let agent = desk.agent(service.write());
    agent.run("a").id("cancelled").cancel_on(ready(())).await.unwrap_err();
    _ = agent.run("a b c").id("limit").max_tool_calls(1).await;
    let strict = desk.builder(service.write()).input_guardrail(Guardrail::max_chars(0)).build()?;
    strict.run("a").id("guardrail").await.unwrap_err();
    desk.set_down(true);
    desk.builder(service.write())
        .last_resort(|_| "sorry".into())
        .build()?
        .run("a")
        .id("resort")
        .await?;
    desk.set_down(false);
    let locked = Service::always(Act::Fail(error(Signal::Auth)));
    desk.agent(locked.write()).run("a").id("key").await.unwrap_err();

    let notices = recover(&agent);
    old_loop(&agent).await;
    sleep(secs(600)).await;
    assert_eq!((service.effects(), notices.take().len()), (1, 0));
    for (run, reason) in [
        ("cancelled", StopReason::Cancelled),
        ("limit", StopReason::Limit(Limit::ToolCalls)),
        ("guardrail", StopReason::Guardrail),
        ("resort", StopReason::LastResort),
    ] {
        assert_eq!(desk.standing(run).await, (RunStatus::Stopped, Some(reason)));
    }
    assert_eq!(agent.resume("cancelled").await?.output, "done");
    assert_eq!(desk.journal.prune(secs(0)).await?, 4);
    let left = desk.journal.runs().await?.remove(0);
    assert!(matches!(
        (left.agent.as_deref(), left.reason),
        (Some("desk"), Some(StopReason::Fault(_)))
    ));
    desk.journal.close("key").await?;
    assert_eq!(desk.journal.prune(secs(0)).await?, 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_closed_run_keeps_its_writes_and_takes_no_step() -> anyhow::Result<()> {
    let (desk, service) = (Desk::default(), Service::new([Act::Succeed, Act::Hang]));
    let agent = desk.agent(service.undoable(service.write()));
    let mut task = agent.run("a b c").id("r");
    drop(task.events());
    let driven = tokio::spawn(task.into_future());
    sleep(ms(100)).await;
    assert_eq!(desk.journal.close("r").await, Err(Stop::Busy));
    driven.abort();
    driven.await.unwrap_err();

    let report = desk.journal.close("r").await?;
    assert_eq!((report.standing.len(), report.doubts.len(), service.undone().len()), (1, 1, 0));
    let stopped = agent.resume("r").await.unwrap_err();
    assert_eq!((&stopped.reason, service.requests()), (&Stop::Closed, 2));
    assert!(format!("{:?}", stopped.conversation.messages.last()).contains("do not repeat"));
    assert_eq!(desk.journal.prune(secs(0)).await?, 0, "it has a doubt");
    assert_eq!(agent.rollback("r").await?.undone.len(), 1);
    assert!(matches!(desk.journal.close("nobody").await, Err(Stop::Journal(_))));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn another_agent_is_refused_and_changes_nothing() -> anyhow::Result<()> {
    let (desk, service) = (Desk::default(), Service::default());
    let (look, all) = (|| [service.read("look")], || [service.read("look"), service.write()]);
    desk.set_down(true);
    desk.unnamed(look()).name("clerk").build()?.run("a").id("named").await.unwrap_err();
    desk.unnamed(look()).system("Help.").build()?.run("a").id("unnamed").await.unwrap_err();
    desk.set_down(false);

    let admin = || desk.unnamed(all()).system("Do anything.");
    for other in [admin().build()?, admin().name("admin").build()?] {
        for run in ["named", "unnamed"] {
            assert!(other.resume(run).await.unwrap_err().to_string().contains("belongs to"));
            assert!(other.run("a").id(run).await.is_err() && other.rollback(run).await.is_err());
            assert_eq!(desk.status(run).await, RunStatus::Interrupted);
        }
    }
    let notices = recover(&admin().name("admin").build()?);
    sleep(secs(60)).await;
    assert!(matches!(&notices.take()[..], [Notice::Unclaimed(run)] if run.id == "unnamed"));

    // With no name to go by, a deploy that adds a tool does not give it to the runs from before.
    desk.unnamed(all()).system("Help.").build()?.resume("unnamed").await?;
    assert_eq!(service.effects(), 0);
    admin().name("clerk").build()?.resume("named").await?;
    assert_eq!(service.effects(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_later_turn_takes_over_from_an_outage_and_from_a_crash() -> anyhow::Result<()> {
    for (is_old_loop, is_pruned) in [(false, false), (true, false), (false, true), (true, true)] {
        let (desk, service) = (Desk::default(), Service::default());
        let agent = desk.builder(service.write()).cooldown(secs(0)).build()?;
        desk.set_down(true);
        let stopped = agent.run("a").id("outage").await.unwrap_err();
        desk.set_down(false);
        let chat = agent
            .run("a")
            .id("second")
            .continuing(stopped.conversation.clone())
            .await?
            .conversation;

        let hangs = Guardrail::function(|_| pending());
        let dying = desk.builder(service.write()).input_guardrail(hangs).build()?;
        crash(dying.run("b").id("crash").continuing(chat.clone())).await;
        agent.run("b").id("resent").continuing(chat).await?;
        if is_pruned {
            sleep(secs(60)).await;
            assert_eq!(desk.journal.prune(secs(30)).await?, 3);
        }

        if is_old_loop {
            old_loop(&agent).await
        } else {
            drop(recover(&agent))
        }
        sleep(secs(60)).await;
        assert_eq!(service.effects(), 2);
        for (run, later) in
            [("outage", "second"), ("crash", "resent")].into_iter().skip(is_pruned.into())
        {
            let reason = Some(StopReason::TakenOver(later.into()));
            assert_eq!(desk.standing(run).await, (RunStatus::Closed, reason));
        }
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_turn_catches_up_on_what_recovery_has_done_meanwhile() -> anyhow::Result<()> {
    for wait in [2, 60] {
        let (desk, service) = (Desk::default(), Service::always(Act::Take(secs(5))));
        let agent = desk.agent(service.write().timeout(secs(9)));
        desk.set_down(true);
        let stale = serde_json::to_string(&agent.run("a").await.unwrap_err().conversation)?;
        desk.set_down(false);
        recover(&agent);
        sleep(secs(wait) + ms(500)).await;
        let stale: resilience::Conversation = serde_json::from_str(&stale)?;
        assert_eq!(service.requests(), 1);
        agent.run("a b").continuing(stale).await?;
        assert_eq!(service.effects(), 2);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_run_goes_on_only_with_its_data() -> anyhow::Result<()> {
    let (desk, tenants) = (Desk::default(), Arc::new(Mutex::new(Vec::new())));
    let seen = Arc::clone(&tenants);
    let charge = Tool::builder("charge", "Charges.", move |_: Value, context: Context| {
        seen.lock().unwrap().push(context.data::<String>().cloned());
        ready(Ok::<_, ToolError>("ok"))
    });
    let agent = desk.agent(charge.schema(json!({"type": "object"})).effect(Effect::Write));
    desk.set_down(true);
    agent.run("a").id("r").scope("acme").data("acme's key".to_owned()).await.unwrap_err();
    desk.set_down(false);
    assert!(agent.resume("r").await.unwrap_err().to_string().contains("`data`"));

    let has_failed = Arc::new(AtomicBool::new(false));
    let load = move |run: resilience::journal::RunRecord| {
        let is_up = has_failed.swap(true, SeqCst);
        async move {
            anyhow::ensure!(is_up, "the database is down");
            Ok(format!("{}'s key", run.scope.unwrap()))
        }
    };
    agent.recover().data(load).start()?;
    sleep(secs(60)).await;
    assert_eq!(*tenants.lock().unwrap(), [Some("acme's key".to_owned())]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn replicas_finish_each_crashed_run_once_within_their_bounds() -> anyhow::Result<()> {
    let (desk, service) = (Desk::default(), Service::always(Act::CommitAndHang));
    for run in 0..30 {
        crash(desk.agent(service.verified()).run(format!("a{run} b{run}"))).await;
    }
    sleep(secs(60)).await;
    service.switch_to(Act::Take(ms(900)));
    let notices = Notices::default();
    for _ in 0..3 {
        desk.agent(service.verified())
            .recover()
            .concurrency(2)
            .on_notice(notices.listener())
            .start()?;
    }
    sleep(ms(800)).await;
    assert_eq!(service.requests(), 30 + 6);
    sleep(secs(60)).await;
    let notices = notices.take();
    assert!(notices.iter().all(|notice| matches!(notice, Notice::Resumed { result: Ok(_), .. })));
    assert_eq!((notices.len(), service.effects()), (30, 60));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn tries_back_off_and_run_out_across_replicas() -> anyhow::Result<()> {
    let (desk, service, notices) = (Desk::default(), Service::default(), Notices::default());
    desk.set_down(true);
    let agent = desk.agent(service.write());
    agent.run("a").id("r").await.unwrap_err();
    let backoff = Backoff { start: secs(10), cap: secs(30), jitter: false };
    for _ in 0..2 {
        agent.recover().tries(4).backoff(backoff).on_notice(notices.listener()).start()?;
    }
    sleep(ms(500)).await;
    for (pause, count) in [(9, 0), (1, 1), (10, 1), (19, 0), (1, 1), (29, 0), (1, 1)] {
        sleep(secs(pause)).await;
        assert_eq!(notices.take().len(), count);
    }
    sleep(secs(3600)).await;
    assert!(
        matches!(&notices.take()[..], [Notice::GaveUp(run)] if matches!(run.reason, Some(StopReason::Outage(_))))
    );
    assert_eq!(desk.standing("r").await, (RunStatus::Stopped, Some(StopReason::GaveUp)));
    let heard_after_restart = async || {
        let notices = recover(&agent);
        sleep(secs(60)).await;
        notices.take()
    };
    assert!(matches!(&heard_after_restart().await[..], [Notice::GaveUp(run)] if run.id == "r"));
    desk.set_down(false);
    assert_eq!(agent.resume("r").await?.output, "done");
    assert!(heard_after_restart().await.is_empty());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_decision_or_an_expiry_wakes_a_run_and_nothing_else_does() -> anyhow::Result<()> {
    let (desk, service) = (Desk::default(), Service::default());
    let tool = service.write().approval().approval_expires(secs(3600));
    let agent = desk.builder(tool).input_guardrail(Guardrail::max_chars(5)).build()?;
    let notices = recover(&agent);
    let stopped = agent.run("a b").id("r").await.unwrap_err();
    agent.run("far too long").continuing(stopped.conversation.clone()).await.unwrap_err();
    sleep(secs(600)).await;
    assert!(notices.take().is_empty());
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    desk.journal.decide(approval, Decision::Approve).await?;
    sleep(secs(600)).await;
    assert_eq!(
        (service.effects(), notices.take().len(), desk.status("r").await),
        (1, 1, RunStatus::Suspended)
    );
    sleep(secs(3600)).await;
    assert_eq!(
        (service.effects(), notices.take().len(), desk.status("r").await),
        (1, 1, RunStatus::Finished)
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_approval_given_during_an_outage_outlasts_the_last_resort() -> anyhow::Result<()> {
    let (desk, service) = (Desk::default(), Service::default());
    let agent = desk.builder(service.write().approval()).last_resort(|_| "sorry".into()).build()?;
    let (notices, stopped) = (recover(&agent), agent.run("a").await.unwrap_err());
    desk.set_down(true);
    assert_eq!(agent.run("").continuing(stopped.conversation.clone()).await?.output, "sorry");
    sleep(secs(60)).await;
    assert!(notices.take().is_empty());
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    desk.journal.decide(approval, Decision::Approve).await?;
    sleep(secs(60)).await;
    desk.set_down(false);
    sleep(secs(600)).await;
    assert_eq!(service.effects(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn doubts_are_verified_or_reported_once() -> anyhow::Result<()> {
    let (desk, service) =
        (Desk::default(), Service::new([Act::CommitAndHang, Act::Hang, Act::CommitAndHang]));
    let agent = desk.agent(service.undoable(service.write()));
    agent.run("a").id("a").await?;
    agent.run("b").id("b").await?;
    crash(agent.run("c").id("c")).await;
    agent.rollback("c").await?;
    let blind =
        service.write().verify(|_: Value, _| ready(Ok(resilience::Verdict::<Value>::CannotTell)));
    for agent in [agent, desk.agent(blind)] {
        let notices = recover(&agent);
        sleep(secs(3600)).await;
        assert!(matches!(
            &notices.take()[..],
            [Notice::Doubt(_), Notice::Doubt(_), Notice::Doubt(_)]
        ));
        assert!(agent.shutdown(secs(1)).await);
    }

    let notices = recover(&desk.agent(service.undoable(service.verified())));
    sleep(secs(60)).await;
    let state = |notice| match notice {
        Notice::Settled(write) => (write.run.unwrap(), write.state),
        other => panic!("{other:?}"),
    };
    let mut states = Vec::from_iter(notices.take().into_iter().map(state));
    states.sort_by(|a, b| a.0.cmp(&b.0));
    let states = Vec::from_iter(states.into_iter().map(|(_, state)| state));
    assert_eq!(states, [WriteState::Done, WriteState::NotDone, WriteState::Undone]);
    assert_eq!((service.requests(), service.undone()), (3, vec![json!("c")]));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_at_any_moment_leaves_no_doubt() -> anyhow::Result<()> {
    for moment in (0..3000).step_by(130) {
        let acts = [Act::Take(ms(700)), Act::Fail(overloaded()), Act::Fail(overloaded())];
        let (desk, service) = (Desk::default(), Service::new(acts));
        service.switch_to(Act::Take(ms(700)));
        let tool = || service.verified().retry(3).concurrency(1);
        let (old, new) = (desk.agent(tool()), desk.agent(tool()));
        let mut task = old.run("a b c").id("r");
        drop(task.events());
        let tasks = [task, old.run("d e f")].map(|task| tokio::spawn(task.into_future()));
        sleep(ms(moment + 1)).await;
        let sent = service.requests();
        assert!(old.shutdown(secs(5)).await);
        assert_eq!(old.run("g").await.unwrap_err().reason, Stop::Shutdown);
        assert_eq!((service.requests(), desk.journal.doubts().await?.len()), (sent, 0));
        for task in tasks {
            assert!(task.await?.err().is_none_or(|stopped| stopped.reason == Stop::Shutdown));
        }

        recover(&new);
        let (mut events, mut last) = (desk.journal.events("r"), None);
        while let Some(event) = events.next().await {
            last = Some(event?.kind);
        }
        assert_eq!(last, Some(EventKind::Answered { text: "done".into() }));
        sleep(secs(60)).await;
        assert_eq!(service.effects(), 7);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_workflow_is_handed_over_in_its_sleep() -> anyhow::Result<()> {
    async fn workflow(run: resilience::Run) -> anyhow::Result<()> {
        assert!(run.call("charge", A).await?.is_success());
        run.sleep(secs(3600)).await?;
        assert!(run.call("charge", B).await?.is_success());
        run.finish().await?;
        Ok(())
    }
    let (journal, service) = (Journal::default(), Service::default());
    let runner = || Runner::new(toolbox([service.write()])).with_journal(journal.clone());
    let old = runner().with_name("billing");
    let task = tokio::spawn(workflow(old.start().id("r").await?));
    let idle = old.start().id("idle").await?;
    sleep(secs(1)).await;
    assert!(!old.shutdown(secs(1)).await, "one run is still held");
    idle.finish().await?;
    assert_eq!(task.await?.unwrap_err().downcast::<Stop>()?, Stop::Shutdown);

    assert!(matches!(runner().start().id("r").await, Err(Stop::Diverged(_))));
    runner().with_name("billing").recover(workflow).start()?;
    sleep(secs(3601)).await;
    assert_eq!((service.effects(), journal.prune(secs(0)).await?), (2, 2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn workflows_that_sleep_keep_no_other_from_being_resumed() -> anyhow::Result<()> {
    async fn workflow(run: resilience::Run) -> anyhow::Result<()> {
        assert!(run.call("charge", A).await?.is_success());
        run.sleep(secs(24 * 3600)).await?;
        Ok(run.finish().await.map(drop)?)
    }
    let service = Service::default();
    let runner = Runner::new(toolbox([service.write()])).with_name("billing");
    for _ in 0..10 {
        drop(runner.start().await?);
    }
    runner.recover(workflow).concurrency(2).start()?;
    sleep(secs(60)).await;
    assert_eq!(service.effects(), 10);
    assert!(runner.shutdown(secs(1)).await);
    Ok(())
}

#[tokio::test]
async fn bad_settings_are_refused() -> anyhow::Result<()> {
    let recovery = Desk::default().unnamed([]).build()?.recover();
    let error = recovery.concurrency(0).tries(0).interval(secs(0)).start().unwrap_err().to_string();
    for setting in ["`name`", "`concurrency`", "`tries`", "`interval`"] {
        assert!(error.contains(setting), "{error}");
    }
    Ok(())
}
