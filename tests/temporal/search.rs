//! An agent that searches for its tools, across the loss of the process that drives it.

use resilience::model::{Message, Reply, ScriptedModel};
use resilience::temporal::Prompt;
use resilience::{Agent, AgentBuilder, Decision, Stop, sqlite};
use serde_json::{Value, json};

use crate::pool::{Pool, Version};
use crate::service::{Fault, Service};
use crate::shop::Shop;

/// `notify` is withheld, the process is lost during `post`, and `refund` awaits approval.
const PLAN: &str = "charge notify post refund";
const TOOLS: [&str; 3] = ["charge", "post", "refund"];

/// Searches for each word of its prompt, calls the first tool that it finds, and answers with the results.
pub(crate) fn seeker(shop: Shop) -> AgentBuilder {
    let model = ScriptedModel::from_fn(|request| {
        assert_eq!(request.tools.len(), 3);
        let (mut words, mut results, mut found) = ("".split(' '), Vec::new(), None);
        for message in request.messages {
            match message {
                Message::User { text, .. } => words = text.split(' '),
                Message::Assistant(_) => found = None,
                Message::Tool(result) if result.name == "call_tool" => results.push(&*result.text),
                Message::Tool(result) => (_, found) = (words.next(), result.text.lines().nth(1)),
            }
        }
        Ok(match (found, words.next()) {
            (Some(found), _) => {
                let name = &serde_json::from_str::<Value>(found).unwrap()["name"];
                Reply::call("call_tool", json!({"name": name, "arguments": {"item": "a"}}))
            }
            (None, Some(word)) => Reply::call("search_tools", json!({"query": word})),
            (None, None) => Reply::text(results.join(", ")),
        })
    });
    Agent::builder(model).tools(shop.tools()).tool_search()
}

fn check(answer: &str, service: &Service, run: &str) {
    assert_eq!(answer, "did charge a, did post a, did refund a");
    assert_eq!(service.applied(run), ["charge a", "post a", "refund a"]);
}

#[tokio::test]
async fn on_sqlite_a_searching_agent_goes_on_where_it_was() -> anyhow::Result<()> {
    let (service, folder) = (Service::start().await, tempfile::tempdir()?);
    let restart = async || {
        let journal = sqlite::open(folder.path().join("runs.db")).await.unwrap();
        seeker(Shop { service: service.address }).journal(journal).build().unwrap()
    };
    service.fail("post a", Fault::LostReply);
    let task = restart().await.run(PLAN).id("r").only_tools(TOOLS);
    tokio::select! {
        ended = task => panic!("{ended:?}"),
        _ = service.sender_of("post a") => {}
    }
    let stopped = restart().await.resume("r").await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    restart().await.journal().decide(approval, Decision::Approve).await?;
    check(&restart().await.resume("r").await?.output, &service, "r");
    Ok(())
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_searching_agent_survives_the_loss_of_every_worker() -> anyhow::Result<()> {
    let mut pool = Pool::start(1).await;
    pool.service.fail("post a", Fault::LostReply);
    let prompt = Prompt::new(PLAN, Vec::new(), Default::default()).only_tools(TOOLS);
    let run = pool.run("seeker", prompt).await;
    pool.service.sender_of("post a").await;
    pool.replace_all(Version::First);
    let stopped = run.answer::<String>().await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    run.decide(approval, Decision::Approve).await?;
    check(&run.answer::<String>().await?.output, &pool.service, run.id());
    Ok(())
}
