//! Lets a tool tell its client how far it has come.

use std::cell::Cell;

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};

struct Listener {
    client: Peer<RoleServer>,
    token: ProgressToken,
    reached: Cell<f64>,
}

tokio::task_local! {
    static LISTENER: Option<Listener>;
}

/// Reports from inside a tool that `done` of `total` is finished, if an MCP client asked to hear it.
///
/// Anywhere else, a task that the tool spawned included, this does nothing. MCP requires progress
/// to rise, so a retry reports nothing until it has passed the attempts before it.
pub async fn progress(done: f64, total: Option<f64>) {
    let report = LISTENER.try_with(|listener| {
        let Listener { client, token, reached } = listener.as_ref()?;
        (done.is_finite() && done > reached.get()).then(|| {
            reached.set(done);
            let mut report = ProgressNotificationParam::new(token.clone(), done);
            report.total = total.filter(|total| total.is_finite());
            (client.clone(), report)
        })
    });
    if let Ok(Some((client, report))) = report {
        // A client that has left cancels the call by itself.
        let _ = client.notify_progress(report).await;
    }
}

pub(super) fn reported_to<F: Future>(
    request: &RequestContext<RoleServer>,
    call: F,
) -> impl Future<Output = F::Output> + use<F> {
    let listener = request.meta.get_progress_token().map(|token| Listener {
        client: request.peer.clone(),
        token,
        reached: Cell::new(f64::NEG_INFINITY),
    });
    LISTENER.scope(listener, call)
}
