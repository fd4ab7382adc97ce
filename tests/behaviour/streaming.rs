//! Events as a stream, clients that reconnect, and guardrails on the text beside a call.

use std::sync::{Arc, Mutex};

use resilience::journal::Events;
use resilience::model::{Message, Model, Reply, Request, ScriptedModel};
use resilience::{Agent, Decision, Event, EventKind, Guardrail, Signal, Stop, ToolError};
use tokio::time::{sleep, timeout};

use crate::service::{A, Service, error, ms, secs, toolbox};
use crate::waiting::{desk, pending};

/// Says a word every 100 ms: first beside two calls, and then as its answer.
struct Talker;

impl Model for Talker {
    fn name(&self) -> &str {
        "talker"
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        let reply = match request.messages.last() {
            Some(Message::Tool(_)) => Reply::text("It is\n\ndata: done."),
            _ => Reply::text("Let me look. ").and_call("look", A).and_call("look", "{}"),
        };
        for word in reply.text.split_inclusive(' ') {
            sleep(ms(100)).await;
            request.stream.inspect(|stream| stream(word));
        }
        Ok(reply)
    }
}

const SAID: &str = "Let me look. It is\n\ndata: done.";

fn talker() -> Agent {
    Agent::builder(Talker).tools(toolbox([Service::default().read("look")])).build().unwrap()
}

async fn all(mut events: Events) -> Vec<Event> {
    let mut all = Vec::new();
    while let Some(event) = events.next().await {
        all.push(event.unwrap());
    }
    all
}

/// What a client has on screen.
fn shown(events: &[Event]) -> String {
    let mut replies: Vec<(u64, String)> = Vec::new();
    for event in events {
        match (&event.kind, replies.last_mut()) {
            (EventKind::Text(text), Some((step, reply))) if *step == event.step => *reply += text,
            (EventKind::Text(text), _) => replies.push((event.step, text.clone())),
            (EventKind::TextDropped, _) => drop(replies.pop()),
            _ => {}
        }
    }
    replies.into_iter().map(|(_, text)| text).collect()
}

fn lines(events: &[Event]) -> Vec<String> {
    events.iter().map(Event::to_string).collect()
}

#[tokio::test(start_paused = true)]
async fn events_come_as_they_happen_and_each_is_one_sse_message() {
    let (agent, observed) = (talker(), Arc::new(Mutex::new(Vec::new())));
    let seen = Arc::clone(&observed);
    let mut task = agent.run("Go.").on_event(move |event| seen.lock().unwrap().push(event.clone()));
    let (mut first, events) = (task.events(), task.events());
    let answer = tokio::spawn(task.into_future());
    assert_eq!(first.next().await.unwrap().unwrap().kind, EventKind::Started);
    assert_eq!(first.next().await.unwrap().unwrap().kind, EventKind::Text("Let ".to_owned()));
    assert!(!answer.is_finished());
    drop(first);

    let events = all(events).await;
    let text = answer.await.unwrap().unwrap().output;
    assert_eq!(
        (shown(&events), &events[events.len() - 1].kind),
        (SAID.to_owned(), &EventKind::Answered { text })
    );
    assert_eq!(lines(&events[1..events.len() - 1]), lines(&observed.lock().unwrap()));
    for (number, event) in (1..).zip(&events) {
        let message = event.to_sse();
        let data = message.strip_prefix(&format!("id: {number}\ndata: ")).unwrap();
        let data = data.strip_suffix("\n\n").filter(|data| !data.contains(['\n', '\r'])).unwrap();
        assert_eq!(&serde_json::from_str::<Event>(data).unwrap(), event);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_reconnects_at_any_point_gets_just_what_it_missed() {
    for (heard, away) in (1..16).flat_map(|heard| [0, 250, 5000].map(|away| (heard, away))) {
        let agent = talker();
        let mut task = agent.run("Go.").id("r");
        let (mut early, stayed) = (task.events(), task.events());
        tokio::spawn(task.into_future());
        let mut events = Vec::new();
        while events.len() < heard
            && let Some(event) = early.next().await
        {
            events.push(event.unwrap());
        }
        drop(early);
        sleep(ms(away)).await;
        events
            .extend(all(agent.journal().events("r").after(events[events.len() - 1].number)).await);
        assert_eq!(events, all(stayed).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_task_ends_its_events_and_a_plain_resume_goes_on_with_them() {
    for dropped_after in [50, 150, 350, 450, 550] {
        let agent = talker();
        let mut task = agent.run("Go.").id("r");
        let events = task.events();
        timeout(ms(dropped_after), task).await.unwrap_err();
        let events = all(events).await;
        assert!(matches!(events[events.len() - 1].kind, EventKind::Stopped { .. }));

        agent.resume("r").await.unwrap();
        let whole = all(agent.journal().events("r")).await;
        assert!(whole.starts_with(&events));
        assert_eq!(shown(&whole), SAID);

        // A repeated request adds nothing, and is shown how the run ended.
        let mut again = agent.run("Go.").id("r");
        let repeated = again.events();
        again.await.unwrap();
        assert_eq!(all(repeated).await, whole[events.len()..]);
        assert_eq!(all(agent.journal().events("r")).await, whole);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_shows_the_request_for_approval_a_later_message_and_the_decision() {
    let agent = desk(&Service::default()).build().unwrap();
    let mut task = agent.run("pay a").id("r");
    let events = task.events();
    let conversation = task.await.unwrap_err().into_inner().conversation;
    let (events, request) = (all(events).await, pending(&agent).await.remove(0));
    assert_eq!(events[events.len() - 2].kind, EventKind::Asked(request.clone().into()));

    let mut task = agent.run("hello").id("later").continuing(conversation);
    let events = task.events();
    task.await.unwrap();
    let events = all(events).await;
    assert_eq!(shown(&events), "You said hello");
    assert_eq!(all(agent.journal().events("later")).await, events);

    agent.journal().decide_as("ana", &request, Decision::Approve).await.unwrap();
    let mut task = agent.resume("r");
    let events = task.events();
    task.await.unwrap();
    assert_eq!(lines(&all(events).await)[..2], ["run: started", "charge: approved by ana"]);
    assert_eq!(shown(&all(agent.journal().events("r")).await), "You said helloDone.");
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_cannot_begin_says_why_and_ends() {
    let agent = talker();
    let unstarted = agent.run("Go.").events();
    assert_eq!(all(unstarted).await, []);
    let mut task = agent.resume("nothing");
    let events = task.events();
    task.await.unwrap_err();
    assert_eq!(
        lines(&all(events).await),
        ["run: stopped: the journal failed: there is no run `nothing`"]
    );

    agent.run("Go.").id("plain").await.unwrap();
    let mut task = agent.run("Go.").id("r");
    drop(task.events());
    task.await.unwrap();
    for (run, after, why) in
        [("nothing", 0, "no run"), ("plain", 0, "Task::events"), ("r", u64::MAX, "no event")]
    {
        let mut events = agent.journal().events(run).after(after);
        let error = timeout(secs(1), events.next()).await.unwrap().unwrap().unwrap_err();
        assert!(error.to_string().contains(why) && events.next().await.is_none(), "{error}");
    }
}

fn chatty(asides: [&str; 2]) -> ScriptedModel {
    let [first, second] = asides.map(|aside| Reply::text(aside).and_call("look", A));
    ScriptedModel::new([first, second, Reply::text("Done.")])
}

#[tokio::test(start_paused = true)]
async fn the_text_beside_a_call_is_shown_and_kept_only_if_it_passes_the_guardrails() {
    let function = Guardrail::function(async |text: String| match text.contains("1234") {
        true => Err(error(Signal::Rejected)),
        false => Ok(()),
    });
    for guardrail in [Guardrail::blocked_phrases(["1234"]), function] {
        let service = Service::default();
        let agent = Agent::builder(chatty(["The code is 1234. ", "One moment. "]));
        let agent = agent
            .tools(toolbox([service.read("look")]))
            .output_guardrail(guardrail)
            .build()
            .unwrap();
        let mut task = agent.run("Go.").id("r");
        let events = task.events();
        let answer = task.await.unwrap();
        let events = all(events).await;
        assert_eq!((&*shown(&events), service.requests()), ("One moment. Done.", 2));
        let visible =
            serde_json::to_string(&(lines(&events), &answer.conversation.messages)).unwrap();
        assert!(!visible.contains("1234") && visible.contains("One moment."), "{visible}");
        assert_eq!(agent.resume("r").await.unwrap().conversation, answer.conversation);
    }
}

#[tokio::test(start_paused = true)]
async fn text_that_a_guardrail_cannot_judge_stops_the_run_and_is_shown_after_the_resume() {
    let (service, faults) = (Service::default(), Mutex::new(vec![error(Signal::Auth)]));
    let judge = move |_| std::future::ready(faults.lock().unwrap().pop().map_or(Ok(()), Err));
    let agent =
        Agent::builder(chatty(["First. ", "Second. "])).tools(toolbox([service.read("look")]));
    let agent = agent.output_guardrail(Guardrail::function(judge)).build().unwrap();
    let mut task = agent.run("Go.").id("r");
    let events = task.events();
    assert!(matches!(task.await.unwrap_err().reason, Stop::Guardrail(_)));
    assert_eq!((&*shown(&all(events).await), service.requests()), ("", 0));
    agent.resume("r").await.unwrap();
    assert_eq!(shown(&all(agent.journal().events("r")).await), "First. Second. Done.");
}
