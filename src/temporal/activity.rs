//! The one activity. It hands a request to the core's worker, and keeps up a heartbeat meanwhile.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use resilience_core::event::Event;
use resilience_core::journal::{Response, RunRecord};
use resilience_core::run::{Request, RunContext, Work};
use resilience_core::time::Timestamp;
use resilience_core::write::JournalError;
use resilience_core::{BoxFuture, Observer};
use temporalio_common::ActivityDefinition;
use temporalio_sdk::activities::{
    ActivityContext, ActivityDefinitions, ActivityError, ActivityImplementer, ExecutableActivity,
};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::link::Link;
use super::program::{Catalog, Program};
use super::wire::{Finished, Job, Need, PAYLOAD, check_size, scrub, size};

/// How much the model reads of a result that is too large to carry. JSON can make six bytes of one.
const SHOWN: usize = PAYLOAD / 8;

pub(super) struct Perform;

impl ActivityDefinition for Perform {
    type Input = Job;
    type Output = Finished;

    fn name(&self) -> &str {
        "call"
    }
}

impl ActivityImplementer for Catalog {
    fn register_all(self: Arc<Self>, definitions: &mut ActivityDefinitions) {
        definitions.register_activity::<Perform>(self);
    }
}

impl ExecutableActivity for Perform {
    type Implementer = Catalog;
    const REQUIRES_INSTANCE: bool = true;

    fn definition() -> Self {
        Self
    }

    fn execute(
        catalog: Option<Arc<Catalog>>,
        context: ActivityContext,
        job: Job,
    ) -> BoxFuture<'static, Result<Finished, ActivityError>> {
        Box::pin(async move {
            let catalog = catalog.ok_or_else(|| JournalError::new("the worker has no catalog"))?;
            tokio::select! {
                finished = perform_apart(catalog, context.clone(), job) => Ok(finished??),
                () = context.cancelled() => Err(ActivityError::cancelled()),
                never = beat(&context) => match never {},
            }
        })
    }
}

async fn beat(context: &ActivityContext) -> Infallible {
    let pause = context.info().heartbeat_timeout.map_or(Duration::from_secs(1), |limit| limit / 5);
    loop {
        tokio::time::sleep(pause).await;
        let _ = context.record_heartbeat(()).await;
    }
}

/// Works on a thread of its own, until the receiver is dropped. A tool that blocked one of the
/// runtime's threads could hold up the connection, and with it the heartbeats of every call.
fn perform_apart(
    catalog: Arc<Catalog>,
    context: ActivityContext,
    job: Job,
) -> oneshot::Receiver<Result<Finished, JournalError>> {
    let (mut sender, receiver) = oneshot::channel();
    spawn_blocking(move || {
        Handle::current().block_on(async {
            tokio::select! {
                finished = perform(&catalog, &context, job) => drop(sender.send(finished)),
                () = sender.closed() => {}
            }
        });
    });
    receiver
}

/// An error has the workflow try another worker.
async fn perform(
    catalog: &Catalog,
    context: &ActivityContext,
    mut job: Job,
) -> Result<Finished, JournalError> {
    let program = catalog.find(&job.name)?;
    let workflow = context
        .workflow_handle()
        .ok_or_else(|| JournalError::new("the activity has no workflow"))?;
    let run = workflow.info().workflow_id.clone();
    let link = Link::new(workflow, job.activity, job.claims.take());
    let (response, events) = respond(catalog, program, run, &link, job).await?;

    let mut finished = Finished { response, puts: link.unsent(), events };
    if size(&finished) > PAYLOAD {
        link.flush().await?;
        finished =
            Finished { response: shrink(finished.response), puts: Vec::new(), events: Vec::new() };
    }
    scrub(finished)
}

async fn respond(
    catalog: &Catalog,
    program: &dyn Program,
    run: String,
    link: &Link,
    job: Job,
) -> Result<(Result<Response, JournalError>, Vec<Event>), JournalError> {
    let mut request = match job.request {
        Some(request) => request,
        None => link.read(Need::Request).await?,
    };
    if let Request::Model { messages, .. } = &mut request
        && messages.is_empty()
    {
        *messages = link.read(Need::Transcript).await?;
    }
    let role = match job.role {
        Some(role) => role,
        None => link.read(Need::Role).await?,
    };
    let worker = program.worker().in_role(&role).map_err(JournalError::new)?;
    let data = catalog.data.as_ref().map(|data| data(&run));
    let observer = catalog.observer.clone().map(|observer| {
        let run = run.clone();
        Arc::new(move |event: &Event| observer(&run, event)) as Observer
    });
    let record = RunRecord::new(run, None, None, job.thread, Timestamp::now());
    let mut context = RunContext::new(&record, Arc::new(link.clone()), data, observer);
    context.recall_waits(job.waits);
    Ok(match worker.perform(&request, &context, job.step, job.resumes).await {
        Ok(Work { response, events, receipt }) => {
            // The receipt's ledger update travels with the response, so the workflow gets both or neither.
            receipt.deliver();
            (Ok(response), events)
        }
        Err(error) => (Err(error), Vec::new()),
    })
}

/// Temporal would fail the activity for a result that is too large, after its work is done.
fn shrink(response: Result<Response, JournalError>) -> Result<Response, JournalError> {
    let mut response = response?;
    // The outcome of a long result also holds its two ends, which the limit must not count.
    let is_too_large = size(&response) > PAYLOAD + SHOWN;
    match &mut response {
        Response::Tool(outcome, _) if is_too_large => outcome.drop_result(SHOWN),
        Response::Tool(..) => return Ok(response),
        _ => {}
    }
    check_size("the response", &response).map(|()| response)
}
