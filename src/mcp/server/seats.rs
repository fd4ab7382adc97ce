//! The cap on HTTP sessions.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{SessionId, SessionManager};
use tokio::sync::Mutex;
use tokio::time::Instant;

/// A session takes an unnamed caller's doubts and pending approvals with it, and clients start
/// another unasked.
const IDLE_LIMIT: Duration = Duration::from_secs(3600);

/// A session's place. It counts the reasons not to end the session for another.
#[derive(Default)]
pub(super) struct Seat(AtomicUsize);

/// One such reason, until it is dropped.
pub(super) struct Hold(Arc<Seat>);

impl Seat {
    pub(super) fn hold(self: &Arc<Self>) -> Hold {
        self.0.fetch_add(1, SeqCst);
        Hold(Arc::clone(self))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}

pub(super) struct Seats {
    pub(super) sessions: Arc<LocalSessionManager>,
    most: usize,
    /// Each with the time of its last request.
    taken: Mutex<HashMap<SessionId, (Weak<Seat>, Instant)>>,
}

impl Seats {
    pub(super) fn new(most: usize) -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(IDLE_LIMIT);
        Self { sessions: Arc::new(sessions), most, taken: Mutex::default() }
    }

    /// Seats a new session, and returns the one that has to end for that: the longest idle of those
    /// that have nothing to lose, or else the new one.
    async fn admit(&self, new: &SessionId, seat: &Arc<Seat>) -> Option<SessionId> {
        let mut taken = self.taken.lock().await;
        if taken.len() >= self.most {
            taken.retain(|_, (seat, _)| seat.strong_count() > 0);
        }
        let mut ended = None;
        if taken.len() >= self.most {
            let is_free =
                |seat: &Weak<Seat>| seat.upgrade().is_none_or(|it| it.0.load(SeqCst) == 0);
            let free = taken.iter().filter(|(_, (seat, _))| is_free(seat));
            let Some((idle, _)) = free.min_by_key(|(_, (_, used))| *used) else {
                return Some(Arc::clone(new));
            };
            let idle = Arc::clone(idle);
            ended = taken.remove_entry(&idle).map(|(idle, _)| idle);
        }
        taken.insert(Arc::clone(new), (Arc::downgrade(seat), Instant::now()));
        ended
    }
}

/// The middleware. The session that a request opens finds its [`Seat`] among the extensions.
pub(super) async fn keep_count(
    State(seats): State<Arc<Seats>>,
    mut request: Request,
    next: Next,
) -> Response {
    if let Some(session) = session_in(request.headers()) {
        let is_end = request.method() == Method::DELETE;
        if let Some((_, used)) = seats.taken.lock().await.get_mut(&session) {
            *used = Instant::now();
        }
        let mut response = next.run(request).await;
        if is_end && response.status().is_success() {
            seats.taken.lock().await.remove(&session);
            // rmcp answers with a 202, which the Python client logs as a failure.
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        return response;
    }
    let seat = Arc::<Seat>::default();
    request.extensions_mut().insert(Arc::clone(&seat));
    let response = next.run(request).await;
    let Some(new) = session_in(response.headers()) else { return response };
    let Some(ended) = seats.admit(&new, &seat).await else { return response };
    _ = seats.sessions.close_session(&ended).await;
    if ended != new {
        return response;
    }
    let why = "The server has too many sessions.";
    (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "5")], why).into_response()
}

fn session_in(headers: &HeaderMap) -> Option<SessionId> {
    Some(headers.get("mcp-session-id")?.to_str().ok()?.into())
}
