//! What Temporal has stored of a run, over all its executions.

use resilience::temporal::Handle;
use resilience::temporal::sdk::UntypedWorkflow;
use serde_json::Value;
use temporalio_common::protos::temporal::api::enums::v1::EventType;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::pool::sdk;

#[derive(Default)]
pub(crate) struct History {
    pub(crate) events: Vec<HistoryEvent>,
    pub(crate) bytes: i64,
}

impl History {
    pub(crate) async fn of(run: &Handle) -> Self {
        let (sdk, mut history) = (sdk().await, Self::default());
        let mut execution = sdk.get_workflow_handle::<UntypedWorkflow>(run.id()).info().clone();
        loop {
            let workflow = execution.clone().bind_untyped(sdk.clone());
            let description = workflow.describe(Default::default()).await.unwrap().into_raw();
            history.bytes += description.workflow_execution_info.unwrap().history_size_bytes;
            history.events.splice(
                ..0,
                workflow.fetch_history(Default::default()).into_events().await.unwrap(),
            );
            match &history.events[0].attributes {
                Some(Attributes::WorkflowExecutionStartedEventAttributes(started))
                    if !started.continued_execution_run_id.is_empty() =>
                {
                    execution.run_id = Some(started.continued_execution_run_id.clone());
                }
                _ => return history,
            }
        }
    }

    /// The summaries of its activities, which the UI shows.
    pub(crate) fn calls(&self) -> Vec<String> {
        let calls = self
            .events
            .iter()
            .filter(|event| event.event_type() == EventType::ActivityTaskScheduled);
        let summaries = calls.filter_map(|event| event.user_metadata.as_ref()?.summary.as_ref());
        summaries.map(|summary| serde_json::from_slice(&summary.data).unwrap()).collect()
    }

    /// Every string in it, payloads included.
    pub(crate) fn text(&self) -> String {
        spell(&serde_json::to_value(&self.events).unwrap())
    }
}

fn spell(value: &Value) -> String {
    match value {
        Value::String(string) => {
            let decoded = data_encoding::BASE64.decode(string.as_bytes()).unwrap_or_default();
            format!("{string}\n{}\n", String::from_utf8_lossy(&decoded))
        }
        Value::Array(items) => items.iter().map(spell).collect(),
        Value::Object(fields) => fields.values().map(spell).collect(),
        _ => String::new(),
    }
}
