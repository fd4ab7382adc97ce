use resilience::journal::History;
use resilience::testing::{Divergence, Fault, Faults, Reply, ScriptedModel, replay};
use resilience::{
    Agent, AgentBuilder, Answer, Decision, Effect, Guardrail, OnError, Runner, Signal, Stop,
    Stopped, ToolBuilder, ToolError, Toolbox,
};
use serde_json::json;

use crate::{Shop, order};

/// Looks twice at once, makes a call that is refused, charges, and answers.
fn script() -> [Reply; 4] {
    [
        Reply::call("look", order(1)).and_call("look", order(2)),
        Reply::call("charge", "{}"),
        Reply::call("charge", order(3)),
        Reply::text("Charged."),
    ]
}

type Change = fn(ToolBuilder) -> ToolBuilder;

fn agent(model: ScriptedModel, shop: &Shop, charge: Change) -> AgentBuilder {
    let tools = [shop.tool("look", Effect::Read), charge(shop.tool("charge", Effect::Write))];
    Agent::builder(model).tools(Toolbox::new(tools.map(|tool| tool.build().unwrap())).unwrap())
}

fn mute() -> ScriptedModel {
    ScriptedModel::from_fn(|_| panic!("a replay asked the model"))
}

async fn record(agent: AgentBuilder) -> (Result<Answer, Stopped>, History) {
    let agent = agent.build().unwrap();
    let result = agent.run("Charge order 3.").id("r1").await;
    (result, agent.journal().history("r1").await.unwrap())
}

async fn recording(charge: Change) -> (Result<Answer, Stopped>, History) {
    record(agent(ScriptedModel::new(script()), &Shop::default(), charge)).await
}

async fn divergence(agent: AgentBuilder, history: &History) -> (Option<u64>, String) {
    let Divergence { step, difference, .. } =
        replay(&agent.build().unwrap(), history).await.unwrap_err();
    (step, difference)
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_ending_replays_as_it_was_and_runs_nothing() {
    fn failing(tool: ToolBuilder, fault: Fault) -> ToolBuilder {
        tool.policy(Faults::new(0).at_rate(1.0, fault))
    }
    let endings: [Change; 5] = [
        |tool| tool,
        |tool| tool.approval(),
        |tool| failing(tool, Fault::HangAfterCommit),
        |tool| failing(tool, Fault::error(Signal::Auth)),
        |tool| failing(tool, Fault::error(Signal::Quota)).on_error(|_| OnError::Fail),
    ];
    for charge in endings {
        let (original, history) = recording(charge).await;
        let shop = Shop::default();
        let today = agent(mute(), &shop, charge).build().unwrap();
        assert_eq!(replay(&today, &history).await, Ok(original));
        assert!(shop.ran().is_empty() && today.journal().runs().await.unwrap().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_recorded_reply_is_not_searched_for_calls_again() {
    let text = format!("<function=charge>{}</function>", order(3));
    // An agent without tools takes it for an answer, as every agent once did.
    let (original, history) =
        record(Agent::builder(ScriptedModel::new([Reply::text(&text)]))).await;
    assert_eq!(original.as_ref().unwrap().output, text);
    let today = agent(mute(), &Shop::default(), |tool| tool).build().unwrap();
    assert_eq!(replay(&today, &history).await, Ok(original));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_stopped_approved_and_resumed_replays_in_one_go_from_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let journal = resilience::sqlite::open(folder.path().join("runs.db")).await.unwrap();
    let outage = Err(ToolError::new(Signal::Auth, "bad key"));
    let model = ScriptedModel::with_failures([outage].into_iter().chain(script().map(Ok)));
    let shop = Shop::default();
    let agent =
        agent(model, &shop, ToolBuilder::approval).journal(journal.clone()).build().unwrap();
    agent.run("Charge order 3.").id("r1").await.unwrap_err();
    let Stop::Approval(asked) = agent.resume("r1").await.unwrap_err().into_inner().reason else {
        panic!("the charge was not held");
    };
    journal.decide(&asked, Decision::Approve).await.unwrap();
    let (original, history) = (agent.resume("r1").await, journal.history("r1").await.unwrap());

    assert_eq!(original.as_ref().unwrap().output, "Charged.");
    // Spawned, to show that the future is `Send`.
    let recorded = history.clone();
    let replayed = tokio::spawn(async move { replay(&agent, &recorded).await });
    assert_eq!(replayed.await.unwrap(), Ok(original));
    assert_eq!((shop.ran(), journal.history("r1").await.unwrap()), (vec![1, 2, 3], history));
}

#[tokio::test(start_paused = true)]
async fn a_run_with_a_later_message_and_an_edit_replays() {
    let charges =
        Reply::call("charge", order(3)).and_call("charge", order(1)).and_call("charge", order(4));
    let model = ScriptedModel::new([charges, Reply::text("Not yet."), Reply::text("Charged.")]);
    let large: Change = |tool| {
        tool.approval_if(async |call: serde_json::Value, _| {
            Ok(call.to_string().contains(['3', '4']))
        })
    };
    let agent = agent(model, &Shop::default(), large).build().unwrap();
    let stopped = agent.run("Charge them.").id("r1").await.unwrap_err().into_inner();
    let waiting = agent.run("Any news?").continuing(stopped.conversation).await.unwrap();
    let history = agent.journal().history("r1").await.unwrap();
    assert_eq!(replay(&agent, &history).await.unwrap().unwrap().conversation, waiting.conversation);

    for (asked, decision) in
        history.approvals().iter().zip([Decision::Edit(order(2).to_string()), Decision::Approve])
    {
        agent.journal().decide(asked, decision).await.unwrap();
    }
    let original = agent.resume("r1").await.unwrap();
    let replayed = replay(&agent, &agent.journal().history("r1").await.unwrap()).await;
    assert_eq!(replayed.unwrap().unwrap().conversation, original.conversation);
}

#[tokio::test(start_paused = true)]
async fn a_changed_tool_is_reported_at_its_step() {
    let (_, history) = recording(|tool| tool).await;
    let changes: [(Change, u64, &str); 3] = [
        (|tool| tool.name("bill"), 7, "the call of `charge` was accepted, but is now refused: "),
        (
            |tool| tool.schema(json!({"type": "object", "required": ["order", "cents"]})),
            7,
            "now refused",
        ),
        (|tool| tool.approval(), 7, "ran without approval, but now needs it"),
    ];
    for (change, step, words) in changes {
        let found = divergence(agent(mute(), &Shop::default(), change), &history).await;
        assert!(found.0 == Some(step) && found.1.contains(words), "{found:?}");
    }

    let lenient = resilience::Tool::from_schema(
        "charge",
        "Charges.",
        json!({"type": "object"}),
        async |_| Ok(()),
    );
    let tools = [Shop::default().tool("look", Effect::Read).build().unwrap(), lenient.unwrap()];
    let found =
        divergence(Agent::builder(mute()).tools(Toolbox::new(tools).unwrap()), &history).await;
    assert_eq!(
        found,
        (Some(5), "the call of `charge` was refused, but is now accepted".to_owned())
    );

    let (_, held) = recording(ToolBuilder::approval).await;
    let found = divergence(agent(mute(), &Shop::default(), |tool| tool), &held).await;
    assert!(found.1.contains("needed approval, but now runs without it"), "{found:?}");
}

#[tokio::test(start_paused = true)]
async fn changed_limits_guardrails_and_output_types_are_reported() {
    let (_, history) = recording(|tool| tool).await;
    let today = || agent(mute(), &Shop::default(), |tool| tool);

    let (step, words) = divergence(today().max_steps(2), &history).await;
    assert!(step == Some(6) && words.contains("the limit on steps"), "{step:?} {words}");

    let strict = Guardrail::function(async |_| Err(ToolError::new(Signal::Rejected, "too curt")));
    let (step, words) = divergence(today().output_guardrail(strict), &history).await;
    assert!(
        step.is_none() && words.contains("finished, but") && words.contains("too curt"),
        "{words}"
    );

    let typed = today().output::<std::collections::BTreeMap<String, u8>>().build().unwrap();
    assert_eq!(
        replay(&typed, &history).await.unwrap_err().to_string(),
        "the replay diverged: the recording finished, but the agent now asks the model"
    );
}

#[tokio::test(start_paused = true)]
async fn going_further_than_the_recording_is_reported() {
    let original = || agent(ScriptedModel::new(script()), &Shop::default(), |tool| tool);
    let today = || agent(mute(), &Shop::default(), |tool| tool);

    let (_, cut) = record(original().max_steps(1)).await;
    let found = divergence(today(), &cut).await;
    assert_eq!(found.1, "the recording breaks off where the agent asks the model");

    let (_, blocked) = record(original().output_guardrail(Guardrail::max_chars(1))).await;
    let found = divergence(today(), &blocked).await;
    assert_eq!(found.1, "the recording stopped, but the agent now finishes");
}

#[tokio::test(start_paused = true)]
async fn a_workflow_is_refused() {
    let runner = Runner::new(Toolbox::default());
    runner.start().id("w1").await.unwrap().finish().await.unwrap();
    let history = runner.journal().history("w1").await.unwrap();
    assert_eq!(divergence(Agent::builder(mute()), &history).await.1, "`w1` is not an agent's run");
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_inherited_a_doubt_replays() {
    let hanging: Change = |tool| tool.policy(Faults::new(0).at_rate(1.0, Fault::HangAfterCommit));
    let conversation = recording(hanging).await.0.unwrap().conversation;
    let next = |model| agent(model, &Shop::default(), |tool| tool).build().unwrap();
    let recorded = next(ScriptedModel::new([Reply::text("Unsure.")]));
    let answer = recorded.run("Well?").continuing(conversation).id("r2").await.unwrap();
    assert_eq!(answer.report.doubts.len(), 1);
    replay(&next(mute()), &recorded.journal().history("r2").await.unwrap()).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_replay_goes_through_sub_agents() {
    let hour = std::time::Duration::from_secs(3600);
    let lead = |model, helper: AgentBuilder| {
        let helper = helper.time_limit(hour).build().unwrap();
        Agent::builder(model).sub_agent("help", "Helps.", helper)
    };
    let delegating =
        || ScriptedModel::new([Reply::call("help", json!({"task": "Go."})), Reply::text("Done.")]);
    let helper = |model, charge| agent(model, &Shop::default(), charge);
    let (recorded, history) =
        record(lead(delegating(), helper(ScriptedModel::new(script()), |tool| tool))).await;

    let same = lead(mute(), helper(mute(), |tool| tool)).build().unwrap();
    assert_eq!(
        replay(&same, &history).await.unwrap().unwrap().conversation.messages,
        recorded.unwrap().conversation.messages
    );
    let stricter = lead(mute(), helper(mute(), ToolBuilder::approval)).build().unwrap();
    let divergence = replay(&stricter, &history).await.unwrap_err();
    assert!(divergence.difference.contains("`charge` ran without approval"), "{divergence}");

    let stuck = resilience::Tool::builder("wait", "Waits.", async |_: serde_json::Value, _| {
        std::future::pending::<Result<(), ToolError>>().await
    });
    let stuck = stuck.schema(json!({"type": "object"})).effect(Effect::Read).timeout(None);
    let slow = Agent::builder(ScriptedModel::new([Reply::call("wait", "{}")]))
        .tools(Toolbox::new([stuck.build().unwrap()]).unwrap());
    let (recorded, history) = record(lead(delegating(), slow)).await;
    assert_eq!(replay(&same, &history).await.unwrap(), recorded);
}

#[tokio::test(start_paused = true)]
async fn a_turn_of_a_conversation_by_id_replays_with_the_turns_before_it() -> anyhow::Result<()> {
    let agent = Shop::default().desk(&resilience::Journal::default());
    let mut turns = Vec::new();
    for prompt in ["hello", "charge 1", "bye"] {
        let run = agent.run(prompt).conversation("chat").scope("acme").await?.run_id;
        turns.push((run, agent.journal().conversation("chat").scope("acme").await?));
    }
    for (run, chat) in turns {
        let replayed = replay(&agent, &agent.journal().history(&run).await?).await??;
        assert_eq!(replayed.conversation.messages, chat.messages);
    }
    Ok(())
}
