//! What a task can set for its own run, and how models are shared and chosen.

use std::sync::{Arc, Mutex};

use resilience::model::{BoxedModel, Capabilities, Image, Message, Reply, ScriptedModel, Usage};
use resilience::{Agent, BreakerOptions, Decision, Degraded, Limit, Signal, Stop};
use tokio::time::Instant;

use crate::service::*;
use crate::sub_agents::{planner, results};

/// Answers with what it was shown.
fn mirror(name: &'static str) -> ScriptedModel {
    let model = ScriptedModel::from_fn(move |request| {
        let tools: Vec<_> = request.tools.iter().map(|tool| tool.name.as_str()).collect();
        Ok(Reply::text(format!("{name}; {}; {}", request.system.unwrap_or("-"), tools.join(" "))))
    });
    model.named(name)
}

#[tokio::test]
async fn concurrent_tasks_each_have_their_own_prompt_tools_and_model() -> anyhow::Result<()> {
    let service = Service::default();
    let agent = Agent::builder(mirror("small"))
        .alternative(mirror("large"))
        .system("Be brief.")
        .tools(toolbox([service.read("look"), service.write()]))
        .build()?;
    let tasks = [
        agent.run("Hi").system("Sei kurz."),
        agent.run("Hi").only_tools(["look"]).model("large"),
        agent.run("Hi").only_tools(["look"]).only_tools(["charge"]),
        agent.run("Hi"),
    ];
    let expected = [
        "small; Sei kurz.; look charge",
        "large; Be brief.; look",
        "small; Be brief.; ",
        "small; Be brief.; look charge",
    ];
    for (task, expected) in
        tasks.map(|task| tokio::spawn(task.into_future())).into_iter().zip(expected)
    {
        let answer = task.await??;
        assert_eq!((answer.output.as_str(), answer.degraded), (expected, None));
    }
    Ok(())
}

#[tokio::test]
async fn a_system_prompt_keeps_the_schema_and_loses_its_secrets() -> anyhow::Result<()> {
    resilience::register_secret("task-prompt-5c1d9e77");
    let model = ScriptedModel::from_fn(|request| {
        let system = request.system.unwrap();
        assert!(system.starts_with("Count.") && system.contains("fits this schema"), "{system}");
        assert!(!system.contains("5c1d9e77") && !system.contains("Be brief"), "{system}");
        Ok(Reply::text(r#"{"answer": 3}"#))
    });
    let agent = Agent::builder(model).system("Be brief.").output::<u8>().build()?;
    assert_eq!(agent.run("Go").system("Count. task-prompt-5c1d9e77").id("r").await?.output, 3);
    assert!(!agent.journal().history("r").await?.run.input.unwrap().contains("5c1d9e77"));
    Ok(())
}

#[tokio::test]
async fn a_withheld_tool_is_refused_in_any_spelling_and_after_a_resume() -> anyhow::Result<()> {
    let (charges, posts) = (Service::default(), Service::default());
    let tools = toolbox([charges.write(), posts.tool("post").approval()]);
    let agent = Agent::builder(planner()).tools(tools).build()?;
    let plan = "charge a; functions.Charge a; post a; charge b";
    let stopped = agent.run(plan).only_tools(["post"]).id("r").await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    agent.journal().decide(approval, Decision::Approve).await?;

    let answer = agent.resume("r").only_tools(["post", "charge"]).await?;
    assert_eq!((charges.requests(), posts.effects()), (0, 1));
    let results = results(&answer.conversation);
    assert_eq!(results[3], r#"There is no tool named "charge". The tools are: post."#);

    let wider = agent.run(plan).id("r").await.unwrap_err();
    assert!(matches!(wider.reason, Stop::Diverged(_)), "{wider}");
    Ok(())
}

#[tokio::test]
async fn a_name_that_the_agent_lacks_is_refused_before_the_run_begins() -> anyhow::Result<()> {
    let agent =
        Agent::builder(mirror("small")).tools(toolbox([Service::default().write()])).build()?;
    let tool = agent.run("Hi").only_tools(["chrage"]).await.unwrap_err().to_string();
    assert!(tool.contains("`chrage`") && tool.contains("only `charge`"), "{tool}");
    let model = agent.run("Hi").model("huge").await.unwrap_err().to_string();
    assert!(model.contains("no model `huge`, only `small`"), "{model}");
    assert_eq!(agent.journal().runs().await?, []);

    let twice = Agent::builder(mirror("small")).alternative(mirror("small")).build().unwrap_err();
    assert!(twice.to_string().contains("two models are named `small`"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn narrowed_tools_share_their_breakers_with_other_runs() -> anyhow::Result<()> {
    let service = Service::always(Act::Fail(overloaded()));
    let breaker = BreakerOptions { failures: 2, cooldown: secs(60), shared: None };
    let tools = toolbox([service.read("look").breaker(breaker), service.write()]);
    let agent = Agent::builder(planner()).tools(tools).build()?;
    for _ in 0..4 {
        agent.run("look a").only_tools(["look"]).await?;
    }
    agent.run("look a").await?;
    assert_eq!(service.requests(), 2);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_task_sets_its_limits_and_keeps_them_on_resume() -> anyhow::Result<()> {
    let service = Service::always(Act::Take(secs(10)));
    let agent =
        Agent::builder(planner()).tools(toolbox([service.read("look")])).max_steps(2).build()?;
    let plan = "look a; look b; look c; look d; look e; look f";
    assert_eq!(agent.run(plan).max_steps(20).await?.usage, Usage::new(630, 70));
    assert_eq!(agent.run(plan).await.unwrap_err().reason, Stop::Limit(Limit::Steps));
    let task = || agent.run(plan).max_steps(20);
    assert_eq!(task().max_tokens(150).await.unwrap_err().reason, Stop::Limit(Limit::Tokens));

    let began = Instant::now();
    let stopped = task().time_limit(secs(15)).id("r").await.unwrap_err();
    assert_eq!((&stopped.reason, began.elapsed()), (&Stop::Limit(Limit::Time), secs(15)));
    let stopped = agent.resume("r").await.unwrap_err();
    assert_eq!((&stopped.reason, began.elapsed()), (&Stop::Limit(Limit::Time), secs(30)));
    agent.resume("r").time_limit(secs(100)).await?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_chosen_model_falls_back_and_an_alternative_is_no_fallback() -> anyhow::Result<()> {
    let down = |name| ScriptedModel::from_fn(|_| Err(overloaded())).named(name);
    let blind = mirror("blind")
        .with_capabilities(Capabilities { images: false, ..Capabilities::default() });
    let agent = Agent::builder(down("own"))
        .alternative(down("large"))
        .alternative(blind)
        .fallback(mirror("spare"))
        .build()?;
    let spare = Some(Degraded::Fallback("spare".to_owned()));
    assert_eq!(agent.run("Hi").model("large").await?.degraded, spare);
    assert_eq!(agent.run("Hi").await?.degraded, spare);
    assert_eq!(agent.run("Hi").model("spare").await?.degraded, None);

    let look = || agent.run("Look").image(Image::new("image/png", b"png"));
    look().await?;
    let stopped = look().model("blind").await.unwrap_err();
    assert!(
        matches!(&stopped.reason, Stop::Model(error) if error.signal() == Signal::InvalidInput)
    );
    Ok(())
}

#[tokio::test]
async fn a_model_sees_the_scope_and_the_data_of_its_run() -> anyhow::Result<()> {
    struct Tenant(&'static str);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let model = Arc::new(ScriptedModel::from_fn(move |request| {
        let tenant = request.data::<Tenant>().map(|tenant| tenant.0);
        log.lock().unwrap().push((request.scope.map(str::to_owned), tenant));
        Ok(match (request.tools, request.messages) {
            ([_], [Message::User { .. }]) => Reply::call("ask", r#"{"task": "Well?"}"#),
            _ => Reply::text("Done."),
        })
    }));
    let helper = Agent::builder(Arc::clone(&model)).build()?;
    let agent = Agent::builder(model).sub_agent("ask", "Helps.", helper.clone()).build()?;
    agent.run("Hi").scope("acme").data(Tenant("gold")).await?;
    helper.run("Hi").data(7).await?;

    let seen = seen.lock().unwrap();
    assert_eq!(seen[..3], [(); 3].map(|()| (Some("acme".to_owned()), Some("gold"))));
    assert_eq!(seen[3..], [(None, None)]);
    Ok(())
}

#[tokio::test]
async fn models_of_different_types_can_be_chosen_at_run_time() -> anyhow::Result<()> {
    let blind = Capabilities { images: false, ..Capabilities::default() };
    let choose = |setting| match setting {
        "shared" => BoxedModel::new(Arc::new(mirror("shared").with_capabilities(blind))),
        _ => BoxedModel::new(mirror("plain")),
    };
    assert_eq!(Agent::builder(choose("")).images().build()?.run("Hi").await?.output, "plain; -; ");
    let refused = Agent::builder(choose("shared")).images().build().unwrap_err();
    assert!(refused.to_string().contains("`shared` cannot read images"));
    Ok(())
}

#[tokio::test]
async fn a_message_that_joins_a_waiting_run_brings_its_own_settings() -> anyhow::Result<()> {
    let (charges, posts) = (Service::default(), Service::default());
    let model = |name: &'static str| {
        let model = ScriptedModel::from_fn(move |request| {
            Ok(match request.messages.last() {
                Some(Message::User { text, .. }) if text == "Pay" => Reply::call("charge", A),
                Some(Message::User { .. }) => {
                    Reply::call("post", A).and_call("ask", r#"{"task": "post a"}"#)
                }
                _ => Reply::text(format!("{name}; {}", request.system.unwrap_or("-"))),
            })
        });
        model.named(name)
    };
    let helper = Agent::builder(planner()).tools(toolbox([posts.tool("post")])).build()?;
    let agent = Agent::builder(model("small"))
        .alternative(model("large"))
        .tools(toolbox([charges.write().approval(), posts.tool("post")]))
        .sub_agent("ask", "Helps.", helper)
        .build()?;
    let stopped = agent.run("Pay").id("r").await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };

    let turn = |earlier: &resilience::Conversation| agent.run("Post").continuing(earlier.clone());
    let second = turn(&stopped.conversation).model("large").only_tools(["ask"]).await?;
    assert_eq!((second.output.as_str(), posts.requests()), ("large; -", 0));
    let third = turn(&second.conversation).await?;
    assert_eq!((third.output.as_str(), posts.requests()), ("small; -", 2));
    let fourth = turn(&third.conversation).system("Only talk.").only_tools([""; 0]).await?;
    assert_eq!((fourth.output.as_str(), posts.requests()), ("small; Only talk.", 2));

    agent.journal().decide(approval, Decision::Approve).await?;
    assert_eq!(agent.resume("r").await?.output, "small; Only talk.");
    assert_eq!((charges.effects(), posts.requests()), (1, 2));
    Ok(())
}
