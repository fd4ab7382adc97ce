//! Reports calls to `tracing`.

use crate::event::EventKind;

/// Logs what a call's policies did.
pub(crate) fn event(name: &str, kind: &EventKind) {
    match kind {
        EventKind::Called { .. } | EventKind::Finished { .. } | EventKind::Text(_) => {}
        EventKind::Attempted { error: Some(_), .. } | EventKind::Compensated { error: Some(_) } => {
            tracing::warn!(target: "resilience", name, "{kind}");
        }
        _ => tracing::info!(target: "resilience", name, "{kind}"),
    }
}

/// Whether anything listens for the events of a call that goes well.
pub(crate) fn is_listening() -> bool {
    tracing::enabled!(target: "resilience", tracing::Level::INFO)
}
