//! Calls to a workflow that ride out the loss of the worker that had it.

use std::error::Error;
use std::time::Duration;

use resilience_core::error::{ErrorKind, JournalError};
use resilience_core::id::Id;
use resilience_core::secrets::scrub_secrets;
use serde::de::DeserializeOwned;
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError, WorkflowUpdateError,
};
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{
    Client, WorkflowExecuteUpdateOptions, WorkflowExecutionDescription, WorkflowExecutionStatus,
    WorkflowHandle, WorkflowQueryOptions,
};
use tokio::time::{Instant, sleep, timeout};

use super::wire::{Command, Obeyed, Put, Question, View, decode};
use super::workflow::Hosted;

pub(super) type Execution = WorkflowHandle<Client, Hosted>;

/// How long a client goes on trying while the server or every worker is away.
const PATIENCE: Duration = Duration::from_secs(60);

/// An activity tries until it is cancelled, so that an outage of Temporal's stops no run.
const UNTIL_CANCELLED: Duration = Duration::MAX;

const PAUSE: Duration = Duration::from_millis(200);

/// A query that went to a worker as it died is never answered. Each try waits this much longer.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

enum Failure {
    Missing,
    Passing(String),
    Lasting(String),
}

impl Failure {
    fn of(status: &Status) -> Self {
        let why = status.message().to_owned();
        match status.code() {
            Code::InvalidArgument
            | Code::PermissionDenied
            | Code::Unauthenticated
            | Code::Unimplemented => Self::Lasting(why),
            _ => Self::Passing(why),
        }
    }
}

macro_rules! failures {
    ($($error:ident),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                match error {
                    $error::NotFound(_) => Self::Missing,
                    $error::Rpc(status) => Self::of(&status),
                    other => Self::Lasting(explain(&other)),
                }
            }
        }
    )*};
}

failures!(
    WorkflowGetResultError,
    WorkflowInteractionError,
    WorkflowQueryError,
    WorkflowUpdateError
);

/// An error with its causes.
pub(super) fn explain(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text.extend([": ", &cause]);
        }
    }
    scrub_secrets(&text).into_owned()
}

/// Makes a call until it is answered. `None` says that the workflow is not there, or has closed.
async fn persist<T, E: Into<Failure>, F: Future<Output = Result<T, E>>>(
    patience: Duration,
    mut call: impl FnMut(u32) -> F,
) -> Result<Option<T>, JournalError> {
    let (mut tries, mut failing_since) = (0, None);
    loop {
        tries += 1;
        let why = match call(tries).await.map_err(E::into) {
            Ok(answer) => return Ok(Some(answer)),
            Err(Failure::Missing) => return Ok(None),
            Err(Failure::Lasting(why)) => {
                return Err(JournalError::new(format_args!("Temporal says: {why}")));
            }
            Err(Failure::Passing(why)) => why,
        };
        if failing_since.get_or_insert_with(Instant::now).elapsed() > patience {
            return Err(JournalError::new(format_args!(
                "Temporal, or every worker, is away: {why}"
            )));
        }
        sleep(PAUSE).await;
    }
}

fn found<T>(workflow: &Execution, answer: Option<T>) -> Result<T, JournalError> {
    answer.ok_or_else(|| {
        ErrorKind::NotFound
            .because(format_args!("there is no run `{}`", workflow.info().workflow_id))
    })
}

/// Reads an answer of any size, page by page.
pub(super) async fn ask<T: DeserializeOwned>(
    workflow: &Execution,
    question: Question,
) -> Result<T, JournalError> {
    let patience = if matches!(question, Question::Of(..)) { UNTIL_CANCELLED } else { PATIENCE };
    let (mut json, mut whole) = (String::new(), None);
    loop {
        let offset = json.len();
        let page = persist(patience, |tries| {
            let mut options = WorkflowQueryOptions::default();
            options.rpc_options.timeout = Some(QUERY_TIMEOUT * tries.min(6));
            workflow.query(Hosted::read, (question.clone(), offset), options)
        });
        let page = found(workflow, page.await?)??;
        if *whole.get_or_insert(page.whole) != page.whole {
            (json, whole) = (String::new(), None);
            continue;
        }
        json.push_str(&page.text);
        if page.is_last {
            return decode(&json);
        }
    }
}

pub(super) async fn put(workflow: &Execution, put: &Put) -> Result<(), JournalError> {
    found(
        workflow,
        persist(UNTIL_CANCELLED, |_| workflow.signal(Hosted::put, put.clone(), Default::default()))
            .await?,
    )
}

/// `None` says that the workflow is not there, or has closed.
pub(super) async fn command(
    workflow: &Execution,
    command: &Command,
) -> Result<Option<Obeyed>, JournalError> {
    let id = Id::random().to_string();
    let obeyed = persist(PATIENCE, |_| {
        let options = WorkflowExecuteUpdateOptions::builder().update_id(id.clone()).build();
        workflow.execute_update(Hosted::command, command.clone(), options)
    });
    let unanswered =
        |_| JournalError::new("no worker has answered; one that starts may still act on this");
    timeout(PATIENCE, obeyed).await.map_err(unanswered)?
}

pub(super) async fn describe(
    workflow: &Execution,
) -> Result<WorkflowExecutionDescription, JournalError> {
    found(workflow, persist(PATIENCE, |_| workflow.describe(Default::default())).await?)
}

/// Whether Temporal has the workflow, and it was not terminated.
pub(super) async fn is_kept(workflow: &Execution) -> Result<bool, JournalError> {
    use WorkflowExecutionStatus::{Completed, ContinuedAsNew, Running};
    let found = persist(PATIENCE, |_| workflow.describe(Default::default())).await?;
    Ok(found.is_some_and(|found| matches!(found.status(), Running | ContinuedAsNew | Completed)))
}

/// Waits until the workflow has closed.
pub(super) async fn last_view(workflow: &Execution) -> Result<View, JournalError> {
    // A long wait may meet many outages, so it retries for ever. The caller's `describe` polls time out.
    let result = persist(Duration::MAX, |_| workflow.get_result(Default::default()));
    match found(workflow, result.await?)? {
        Some(view) => Ok(view),
        None => ask(workflow, Question::View).await,
    }
}
