//! Runs that version 0.1.0 left waiting for an approval, which every later version must take up.
//!
//! A waiting execution holds nothing but its input, so that is what the fixtures keep. A workflow's
//! keys and doubts are tied to its first execution, which a copy does not have. Only the agent, whose
//! conversation names their owner, can therefore show that they still hold repeats back.

use std::path::PathBuf;

use resilience::journal::Write;
use resilience::temporal::sdk::{UntypedWorkflow, WorkflowStartOptions};
use resilience::temporal::{Handle, Prompt};
use resilience::{Approval, Decision, Stop};
use serde_json::{Value, json};
use temporalio_common::data_converters::{PayloadConverter, RawValue};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::pool::{Pool, sdk};
use crate::service::Fault;
use crate::stage::ending;
use crate::stored::History;

/// A write with a compensation, a write with a key, a doubt, and the call that awaits approval.
const PLAN: &str = "post a; notify b; wire c; refund d";

fn path(name: &str) -> PathBuf {
    format!("{}/tests/fixtures/temporal/{name}.json", env!("CARGO_MANIFEST_DIR")).into()
}

fn saved_id(name: &str) -> String {
    format!("saved-{name}")
}

async fn approval(run: &Handle, name: &str) -> Approval {
    match ending(run, name == "agent").await {
        Err(Stop::Approval(approval)) => approval,
        other => panic!("it does not await approval: {other:?}"),
    }
}

#[tokio::test]
#[ignore = "writes the fixtures, which must not change once their format is released"]
async fn write() {
    for name in ["workflow", "agent"].into_iter().filter(|name| !path(name).exists()) {
        let pool = Pool::start(1).await;
        let input = if name == "agent" {
            let earlier = pool.run(name, "quote a").await.answer::<String>().await.unwrap();
            let plan = format!("{PLAN}; notify b; wire c");
            json!(Prompt::new(&plan, Vec::new(), earlier.conversation))
        } else {
            json!(PLAN)
        };
        pool.service.fail("wire c", Fault::LostReply);
        let run = pool.client.start(name, input).id(saved_id(name)).await.unwrap();
        approval(&run, name).await;

        let events = History::of(&run).await.events;
        let input = events.into_iter().rev().find_map(|event| match event.attributes? {
            Attributes::WorkflowExecutionStartedEventAttributes(started) => started.input,
            _ => None,
        });
        let input: Value = serde_json::from_slice(&input.unwrap().payloads[0].data).unwrap();
        std::fs::write(path(name), format!("{input:#}\n")).unwrap();
    }
}

/// Starts a copy of the waiting execution, under an id of its own.
async fn restore(pool: &Pool, name: &str) -> (Handle, Approval) {
    let id = format!("run-{:x}", fastrand::u64(..));
    let input = std::fs::read_to_string(path(name)).unwrap().replace(&saved_id(name), &id);
    let input: Value = serde_json::from_str(&input).unwrap();
    let input = RawValue::from_value(&input, &PayloadConverter::default());
    let options = WorkflowStartOptions::new(&pool.queue, &id).build();
    sdk().await.start_workflow(UntypedWorkflow::new("resilience"), input, options).await.unwrap();
    let run = pool.client.run(id);
    let approval = approval(&run, name).await;
    (run, approval)
}

fn tools(writes: &[Write]) -> Vec<&str> {
    writes.iter().map(|write| write.tool.as_str()).collect()
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_waiting_run_finishes_once_approved_and_repeats_nothing() {
    let pool = Pool::start(1).await;
    for (name, answers_of_notify) in [("workflow", 1), ("agent", 2)] {
        let (run, approval) = restore(&pool, name).await;
        run.decide(&approval, Decision::Approve).await.unwrap();

        let output = ending(&run, name == "agent").await.unwrap();
        assert!(output.starts_with("did post a\n") && output.contains("did refund d"), "{output}");
        assert_eq!(output.matches("did notify b").count(), answers_of_notify, "{output}");
        assert_eq!(pool.service.applied(run.id()), ["refund d"], "{name}");
        let report = run.report().await.unwrap();
        assert_eq!(tools(&report.standing), ["post", "notify", "refund"], "{name}");
        assert_eq!(tools(&report.doubts), ["wire"], "{name}");
    }
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_waiting_run_can_be_rolled_back() {
    let pool = Pool::start(1).await;
    for name in ["workflow", "agent"] {
        let (run, _) = restore(&pool, name).await;
        let report = run.rollback().await.unwrap();
        assert_eq!(pool.service.applied(run.id()), ["undo post a"], "{name}");
        assert_eq!(tools(&report.undone), ["post"], "{name}");
        assert_eq!(tools(&report.standing), ["notify"], "{name}");
        assert_eq!(tools(&report.doubts), ["wire"], "{name}");
    }
}
