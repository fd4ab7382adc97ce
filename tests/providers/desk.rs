//! An agent with three tools, and a record of what it ran and showed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::model::Model;
use resilience::{Agent, AgentBuilder, Backoff, Context, EventKind, Task, tool, toolbox};
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub(crate) struct Desk(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    calls: Vec<Value>,
    /// The pieces of text, and `None` where they were dropped.
    pieces: Vec<Option<String>>,
}

/// Forecast for a city.
#[tool(effect = read)]
async fn get_weather(city: String, days: Option<u8>, context: Context) -> String {
    let arguments = days.map_or(json!({"city": city}), |days| json!({"city": city, "days": days}));
    note(&context, "get_weather", arguments);
    format!("{city}: dry")
}

/// List the files.
#[tool(effect = read)]
async fn list_files(context: Context) -> Vec<String> {
    note(&context, "list_files", json!({}));
    (0..600).map(|number| format!("reports/file-{number}.txt")).collect()
}

/// Send an email.
#[tool(effect = write)]
async fn send_email(to: String, body: String, context: Context) -> &'static str {
    note(&context, "send_email", json!({"to": to, "body": body}));
    "sent"
}

fn note(context: &Context, name: &str, arguments: Value) {
    context.data::<Desk>().unwrap().0.lock().unwrap().calls.push(json!([name, arguments]));
}

pub(crate) fn agent(model: impl Model) -> AgentBuilder {
    let pause = Duration::from_millis(1);
    Agent::builder(model).tools(toolbox![get_weather, list_files, send_email]).backoff(Backoff {
        start: pause,
        cap: pause,
        jitter: false,
    })
}

impl Desk {
    pub(crate) fn watch<T>(&self, task: Task<T>, is_streamed: bool) -> Task<T> {
        let desk = self.clone();
        let task = task.data(self.clone()).on_event(move |event| {
            let piece = match &event.kind {
                EventKind::Text(text) => Some(text.clone()),
                EventKind::TextDropped => None,
                _ => return,
            };
            desk.0.lock().unwrap().pieces.push(piece);
        });
        if is_streamed { task.stream() } else { task }
    }

    /// Each as `[name, arguments]`.
    pub(crate) fn calls(&self) -> Vec<Value> {
        self.0.lock().unwrap().calls.clone()
    }

    /// All that was streamed, with `⌫` where it was dropped.
    pub(crate) fn streamed(&self) -> String {
        let record = self.0.lock().unwrap();
        record.pieces.iter().map(|piece| piece.as_deref().unwrap_or("⌫")).collect()
    }

    /// What was streamed since the last drop.
    pub(crate) fn screen(&self) -> String {
        self.streamed().rsplit('⌫').next().unwrap().to_owned()
    }
}
