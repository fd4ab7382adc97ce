//! Sub-agents, and tasks with settings of their own, across the loss of the process that drives them.

use std::time::Duration;

use resilience::model::{Message, Reply, ScriptedModel};
use resilience::temporal::Prompt;
use resilience::{Agent, AgentBuilder, Decision, Degraded, Effect, Limit, Stop, Toolbox, sqlite};
use serde_json::json;

use crate::pool::{Pool, Version};
use crate::service::{Fault, Service};
use crate::shop::Shop;

/// Makes the calls of a prompt such as `clerk post a; post b | post c` in one turn. It answers
/// with its name, its system prompt's length, its number of tools and the results.
fn delegator(name: &'static str) -> ScriptedModel {
    let model = ScriptedModel::from_fn(move |request| {
        if let Some(Message::User { text, .. }) = request.messages.last() {
            let calls = text.split(" | ").filter_map(|call| call.split_once(' '));
            return Ok(calls.fold(Reply::default(), |reply, (name, rest)| {
                let parameter =
                    if ["clerk", "reader", "hasty"].contains(&name) { "task" } else { "item" };
                reply.and_call(name, json!({ parameter: rest }))
            }));
        }
        let mut answer =
            format!("{name} {} {}", request.system.map_or(0, str::len), request.tools.len());
        for message in request.messages {
            if let Message::Tool(result) = message {
                answer += &format!(" | {}", result.text);
            }
        }
        Ok(Reply::text(answer))
    });
    model.named(name)
}

/// It has the tools `post` and `notify`, and three sub-agents.
pub(crate) fn lead(shop: Shop) -> AgentBuilder {
    let only = |keep: fn(&&resilience::Tool) -> bool| {
        Toolbox::new(shop.tools().tools().filter(keep).cloned()).unwrap()
    };
    let reader = shop.agent().tools(only(|tool| tool.effect() == Effect::Read));
    Agent::builder(delegator("small"))
        .alternative(delegator("large"))
        .tools(only(|tool| ["post", "notify"].contains(&tool.name())))
        .sub_agent("clerk", "Does anything.", shop.agent().build().unwrap())
        .sub_agent("reader", "Only reads.", reader.build().unwrap())
        .sub_agent(
            "hasty",
            "Gives up.",
            shop.agent().time_limit(Duration::from_secs(8)).build().unwrap(),
        )
}

/// The process is lost during `post b`, and again while `refund c` awaits approval.
const PLAN: &str = "clerk charge a; post b; notify x; refund c | notify y | post d";
const TOOLS: [&str; 2] = ["clerk", "post"];

fn check(answer: &str, service: &Service, run: &str) {
    assert!(answer.starts_with("large 5000 2 | did charge a\ndid post b\n"), "{answer}");
    assert!(answer.ends_with("The tools are: post, clerk. | did post d"), "{answer}");
    assert_eq!(service.applied(run), ["charge a", "post b", "refund c", "post d"]);
    assert!((0..5).all(|turn| service.count(&format!("model {turn}")) == 1));
}

#[tokio::test]
async fn on_sqlite_a_task_and_its_sub_agent_go_on_where_they_were() -> anyhow::Result<()> {
    let (service, folder) = (Service::start().await, tempfile::tempdir()?);
    let restart = async || {
        let journal = sqlite::open(folder.path().join("runs.db")).await.unwrap();
        lead(Shop { service: service.address }).journal(journal).build().unwrap()
    };
    service.fail("post b", Fault::LostReply);
    let task =
        restart().await.run(PLAN).id("r").system("x".repeat(5000)).model("large").only_tools(TOOLS);
    tokio::select! {
        ended = task => panic!("{ended:?}"),
        _ = service.sender_of("post b") => {}
    }
    let stopped = restart().await.resume("r").await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    restart().await.journal().decide(approval, Decision::Approve).await?;
    check(&restart().await.resume("r").await?.output, &service, "r");
    Ok(())
}

fn prompt(plan: &str) -> Prompt {
    Prompt::new(plan, Vec::new(), Default::default())
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_task_and_its_sub_agent_survive_the_loss_of_every_worker() -> anyhow::Result<()> {
    let mut pool = Pool::start(1).await;
    pool.service.fail("post b", Fault::LostReply);
    let run = pool
        .run("team", prompt(PLAN).system("x".repeat(5000)).model("large").only_tools(TOOLS))
        .await;
    pool.service.sender_of("post b").await;
    pool.replace_all(Version::First);
    let stopped = run.answer::<String>().await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    pool.replace_all(Version::First);
    run.decide(approval, Decision::Approve).await?;
    check(&run.answer::<String>().await?.output, &pool.service, run.id());
    Ok(())
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn sub_agents_that_work_together_keep_their_transcripts_apart() -> anyhow::Result<()> {
    let pool = Pool::start(1).await;
    // Each is too long to travel with its activity.
    let [a, b] = ["a", "b"].map(|item| item.repeat(9000));
    let run =
        pool.run("team", format!("reader quote {a}; quote 1 | reader quote {b}; quote 2")).await;
    let expected = format!("small 0 5 | {}\nquoted 1 | {}\nquoted 2", &a[..300], &b[..300]);
    assert_eq!(run.answer::<String>().await?.output, expected);
    Ok(())
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn cancellation_and_rollback_cover_a_sub_agent() -> anyhow::Result<()> {
    let pool = Pool::start(1).await;
    pool.service.fail("charge c", Fault::LostReply);
    let run = pool.run("team", "post a | clerk charge b | clerk charge c; charge d").await;
    pool.service.sender_of("charge c").await;
    run.cancel().await?;
    let stopped = run.answer::<String>().await.unwrap_err();
    assert_eq!((&stopped.reason, stopped.report.doubts.len()), (&Stop::Cancelled, 1));
    assert_eq!(run.rollback().await?.undone.len(), 3);
    assert_eq!(
        pool.service.applied(run.id())[3..],
        ["undo charge c", "undo charge b", "undo post a"]
    );

    let run = pool.run("team", "post e | clerk charge f; abort now").await;
    assert!(matches!(run.answer::<String>().await.unwrap_err().reason, Stop::RolledBack(Some(_))));
    assert_eq!(pool.service.applied(run.id())[2..], ["undo charge f", "undo post e"]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn the_limits_of_a_task_and_of_a_sub_agent_hold() -> anyhow::Result<()> {
    let pool = Pool::start(1).await;
    let run = pool.run("team", prompt("clerk post a; post b; post c").max_tool_calls(2)).await;
    assert_eq!(run.answer::<String>().await?.degraded, Some(Degraded::Limit(Limit::ToolCalls)));
    assert_eq!(pool.service.applied(run.id()), ["post a"]);
    run.resume().await?;
    run.answer::<String>().await?;
    assert_eq!(pool.service.applied(run.id()), ["post a", "post b", "post c"]);

    pool.service.fail("notify a", Fault::LostReply);
    let run = pool.run("team", "hasty notify a; post never | clerk refund b").await;
    let stopped = run.answer::<String>().await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    run.decide(approval, Decision::Approve).await?;
    let answer = run.answer::<String>().await?.output;
    assert!(answer.contains("time limit") && answer.contains("may have happened"), "{answer}");
    assert_eq!(pool.service.applied(run.id()), ["notify a", "refund b"]);

    let run = pool.run("team", prompt("post a").only_tools(["psot"])).await;
    assert!(run.answer::<String>().await.unwrap_err().to_string().contains("`psot`"));
    Ok(())
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_message_waits_for_a_sub_agent_and_keeps_its_own_settings() -> anyhow::Result<()> {
    let mut pool = Pool::start(1).await;
    let run = pool.run("team", "clerk refund a").await;
    let stopped = run.answer::<String>().await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    let later =
        Prompt::new("notify b | clerk charge c | post d", Vec::new(), stopped.conversation.clone());
    let joined = pool.run("team", later.model("large").only_tools(["post"])).await;
    assert_eq!(joined.answer::<String>().await.unwrap_err().reason, stopped.reason);

    pool.replace_all(Version::First);
    run.decide(approval, Decision::Approve).await?;
    let answer = joined.answer::<String>().await?.output;
    assert!(answer.starts_with("large 0 1 | did refund a"), "{answer}");
    assert_eq!(pool.service.applied(run.id()), ["refund a", "post d"]);
    Ok(())
}
