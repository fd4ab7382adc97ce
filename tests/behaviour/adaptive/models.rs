use resilience::model::{Message, Model, Reply, Request};
use resilience::{Agent, AgentBuilder, Context, Journal, ToolError};
use serde_json::json;

use super::*;

/// A model that is as fast and as well as its service. Asked for work, it first calls `get`.
struct Remote(&'static str, Service);

impl Model for Remote {
    fn name(&self) -> &str {
        self.0
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        self.1.clone().serve(json!({}), Context::default()).await?;
        let is_work = matches!(request.messages, [Message::User { text, .. }] if text == "Work.");
        Ok(if is_work { Reply::call("get", A) } else { Reply::text(self.0) })
    }
}

fn agent(large: &Service, small: &Service, routing: Routing) -> AgentBuilder {
    let agent = Agent::builder(Remote("large", large.clone()));
    agent.fallback(Remote("small", small.clone())).route(routing)
}

/// How many of `count` runs the model `small` answers.
async fn small_answers(agent: &Agent, count: usize) -> usize {
    let mut answers = 0;
    for _ in 0..count {
        let answer = agent.run("Hi.").await.unwrap();
        assert_eq!(answer.degraded, None);
        answers += usize::from(answer.output == "small");
    }
    answers
}

#[tokio::test(start_paused = true)]
async fn runs_go_to_the_faster_model_unless_they_choose() {
    let agent = agent(&taking(900), &taking(100), Routing::Latency).build().unwrap();
    small_answers(&agent, 30).await;
    assert!(small_answers(&agent, 50).await >= 45);
    assert_eq!(agent.run("Hi.").model("large").await.unwrap().output, "large");
    assert!(Agent::builder(Remote("lone", taking(1))).route(Routing::Latency).build().is_err());
}

#[tokio::test(start_paused = true)]
async fn a_run_stays_on_its_model_also_when_another_process_resumes_it() {
    let (large, small, journal) = (taking(900), taking(100), Journal::default());
    let tools = toolbox([Service::new([Act::Fail(http(401))]).read("get")]);
    let start = || {
        let agent = agent(&large, &small, Routing::Latency).tools(tools.clone());
        agent.journal(journal.clone()).build().unwrap()
    };
    let (first, choices) = (start(), Choices::default());
    small_answers(&first, 30).await;
    first.run("Work.").id("work").on_event(choices.observer()).await.unwrap_err();
    assert_eq!(choices.take(), [route("small", Reason::Latency)]);
    assert_eq!(start().resume("work").await.unwrap().output, "small");

    let learned = start();
    learned.learn().await.unwrap();
    assert_eq!(small_answers(&learned, 5).await, 5);
}

#[tokio::test(start_paused = true)]
async fn scores_of_runs_pick_the_model_and_outlive_the_process() {
    let journal = Journal::default();
    let start = || agent(&taking(100), &taking(400), Routing::Quality).journal(journal.clone());
    let agent = start().build().unwrap();
    for run in (0..120).map(|run| run.to_string()) {
        let is_good = agent.run("Hi.").id(&run).await.unwrap().output == "small";
        agent.score(&run, if is_good { 0.95 } else { 0.5 }).await.unwrap();
    }
    assert!(small_answers(&agent, 40).await >= 36);
    assert!(agent.score("0", 7.0).await.is_err() && agent.score("none", 1.0).await.is_err());
    assert_eq!(agent.resume("0").await.unwrap().output, "large");

    let restarted = start().build().unwrap();
    restarted.learn().await.unwrap();
    assert!(small_answers(&restarted, 20).await >= 18);
}

#[tokio::test(start_paused = true)]
async fn a_model_that_hangs_is_given_up_or_hedged_by_what_it_has_shown() {
    for (hedges, streams, time) in [(false, false, 4000), (false, true, 4000), (true, false, 2000)]
    {
        let service = Service::new(vec![Act::Take(secs(1)); 30].into_iter().chain([Act::Hang]));
        service.switch_to(Act::Take(secs(1)));
        let agent = Agent::builder(Remote("large", service)).auto_timeout(secs(1)..);
        let agent = if hedges { agent.auto_hedge() } else { agent }.build().unwrap();
        small_answers(&agent, 30).await;
        let (began, task) = (Instant::now(), agent.run("Hi."));
        if streams { task.stream() } else { task }.await.unwrap();
        assert!((ms(time)..ms(time + 200)).contains(&began.elapsed()), "{:?}", began.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_the_picked_model_refuses_goes_on_to_the_first() {
    let small = Service::always(Act::Fail(http(400)));
    let agent = agent(&taking(100), &small, Routing::Latency).build().unwrap();
    assert_eq!(small_answers(&agent, 40).await, 0);
    assert!(small.requests() > 0);
}
