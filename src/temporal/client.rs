//! Starts runs, and finds them by id.

use std::fmt;

use resilience_core::BoxFuture;
use resilience_core::id::Id;
use resilience_core::run::Stop;
use resilience_core::secrets::scrub_secrets;
use resilience_core::write::JournalError;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::{
    ClientOptions, ConnectionOptions, GrpcCompression, TlsOptions, Url, WorkflowIdReusePolicy,
    WorkflowStartOptions,
};
use temporalio_common::MemoValues;

use super::rpc::{describe, explain, is_kept};
use super::wire::{Opening, TASK, check_size, has_secret, scrub};
use super::workflow::Hosted;
use super::{Handle, Prompt};

/// A connection to Temporal, and the task queue that a pool of workers serves. Clones share it.
#[derive(Clone)]
pub struct Client {
    pub(super) sdk: temporalio_client::Client,
    pub(super) queue: String,
}

impl Client {
    /// Connects to the namespace `default` of a server such as `http://localhost:7233`.
    pub async fn connect(url: &str, task_queue: impl Into<String>) -> Result<Self, JournalError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            JournalError::new("Temporal's address must begin with `http://` or `https://`")
        })?;
        // A server without TLS is on the local network, where compression costs more than it saves.
        let (tls, compression) = match url.scheme() {
            "https" => (Some(TlsOptions::default()), GrpcCompression::default()),
            _ => (None, GrpcCompression::None),
        };
        let identity = format!("resilience-{}", std::process::id());
        let connection = ConnectionOptions::new(url)
            .identity(identity)
            .maybe_tls_options(tls)
            .grpc_compression(compression)
            .build();
        match temporalio_client::Client::connect(connection, ClientOptions::new("default").build())
            .await
        {
            Ok(sdk) => Ok(Self::new(sdk, task_queue)),
            Err(error) => {
                Err(JournalError::new(format_args!("cannot reach Temporal: {}", explain(&error))))
            }
        }
    }

    /// Uses a client of the [SDK](super::sdk), for another namespace, credentials or a payload codec.
    pub fn new(sdk: temporalio_client::Client, task_queue: impl Into<String>) -> Self {
        Self { sdk, queue: task_queue.into() }
    }

    /// Starts a run of the agent or the workflow that the workers offer as `name`, when awaited.
    ///
    /// An agent's input is its prompt, as a string or a [`Prompt`]. If that continues a conversation
    /// which awaits approval, the prompt joins the run that waits, and the handle is that run's.
    pub fn start(&self, name: impl Into<String>, input: impl Serialize) -> Start {
        let input = serde_json::to_value(input)
            .map_err(|error| JournalError::new(format_args!("the input is not JSON: {error}")));
        Start { client: self.clone(), name: name.into(), input, id: None, scope: None }
    }

    /// The run of this id, whichever process started it.
    pub fn run(&self, id: impl Into<String>) -> Handle {
        Handle::new(self.sdk.get_workflow_handle(id))
    }

    /// Hands the prompt of the task `id` to the run that its conversation awaits approval in, and
    /// returns that. If that run is over, `input` gets the conversation that it ended with.
    async fn join_waiting_run(&self, id: &str, input: &mut Value) -> Result<Option<Handle>, Stop> {
        let Ok(mut prompt) = Prompt::deserialize(&*input) else { return Ok(None) };
        let waiting = prompt.waiting_run().filter(|waiting| *waiting != id);
        let Some(run) = waiting.map(|waiting| self.run(waiting)) else { return Ok(None) };
        if !is_kept(&run.workflow).await? {
            return Ok(None);
        }
        if run.post(prompt.message(id)).await? {
            return Ok(Some(run));
        }
        if let Ok(answer) = run.answer::<Value>().await {
            prompt.catch_up(answer.conversation);
            *input = serde_json::to_value(prompt).map_err(JournalError::new)?;
        }
        Ok(None)
    }
}

/// A run that starts when this is awaited.
#[must_use = "a run starts only when this is awaited"]
pub struct Start {
    client: Client,
    name: String,
    input: Result<Value, JournalError>,
    id: Option<String>,
    scope: Option<String>,
}

impl Start {
    /// Names the run and its workflow. If there is one of this id, that one is returned as it is.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Has the start refused: on Temporal each run has a ledger of its own, so a scope would not hold.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scope = Some(scope.into());
        self
    }

    async fn perform(self) -> Result<Handle, Stop> {
        let Self { client, name, input, id, scope } = self;
        let id = id.unwrap_or_else(|| Id::random().to_string());
        if let Some(scope) = scope {
            let scope = scrub_secrets(&scope);
            return Err(JournalError::new(format_args!(
                "the scope `{scope}` would not hold, because on Temporal keys and doubts belong to one run; \
                 give work that must happen once a run id of its own"
            ))
            .into());
        }
        if has_secret(&id) || has_secret(&name) {
            return Err(JournalError::new("the run's id or name holds a registered secret").into());
        }
        let mut input = scrub(input?)?;
        let task = Id::of(&[&name, &input.to_string()]);
        if let Some(waiting) = client.join_waiting_run(&id, &mut input).await? {
            return Ok(waiting);
        }
        check_size("the input", &input)?;

        let mut memo = MemoValues::new();
        memo.insert(TASK, task);
        let options = WorkflowStartOptions::new(&client.queue, &id)
            .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
            .static_summary(name.clone())
            .memo(memo);
        let run = client.run(&id);
        match client
            .sdk
            .start_workflow(Hosted::run, Opening { name, input, earlier: None }, options.build())
            .await
        {
            Ok(_) => Ok(run),
            Err(WorkflowStartError::AlreadyStarted { .. }) => {
                if describe(&run.workflow).await?.memo().get(TASK).ok().flatten() == Some(task) {
                    Ok(run)
                } else {
                    Err(Stop::Diverged(format!("`{id}` was started for another task")))
                }
            }
            Err(error) => {
                Err(JournalError::new(format_args!("Temporal says: {}", explain(&error))).into())
            }
        }
    }
}

impl IntoFuture for Start {
    type Output = Result<Handle, Stop>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.perform())
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("task_queue", &self.queue).finish_non_exhaustive()
    }
}

impl fmt::Debug for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Start")
            .field("name", &self.name)
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
