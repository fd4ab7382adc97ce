//! Sending a request whose method is known.

use std::hash::{DefaultHasher, Hash, Hasher};

use http::{HeaderValue, Method};
use reqwest::{Client, Request, RequestBuilder, Response};

use super::redirect;
use super::response::check;
use crate::error::evidence::Evidence;
use crate::error::request_keys::Lease;
use crate::error::{Ending, Progress, ToolError};

const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// Headers that may change when a tool sends the same request again.
const INCIDENTAL_HEADERS: [&str; 5] =
    ["authorization", "date", "traceparent", "tracestate", "x-request-id"];

/// Sends a request and checks its response in one call.
pub trait RequestExt {
    /// Sends the request, and checks the response as [`checked`](super::ResponseExt::checked) does.
    ///
    /// Inside a write, a POST or a PATCH gets an `Idempotency-Key` unless it has one. Once a request
    /// that can change something has succeeded or lost its reply, a later failure of that attempt is
    /// no refusal. A GET, HEAD, OPTIONS or TRACE leaves no such mark.
    fn send_checked(self) -> impl Future<Output = Result<Response, ToolError>> + Send;
}

impl RequestExt for RequestBuilder {
    fn send_checked(self) -> impl Future<Output = Result<Response, ToolError>> + Send {
        // Looked up now, since the future may be spawned.
        let progress = Progress::current();
        async move {
            let (client, request) = self.build_split();
            let request = request?;
            match progress {
                _ if request.method().is_safe() => check(client.execute(request).await?).await,
                Some(progress) => send_as_step(&client, request, &progress).await,
                None => send_change(&client, request).await,
            }
        }
    }
}

async fn send_as_step(
    client: &Client,
    mut request: Request,
    progress: &Progress,
) -> Result<Response, ToolError> {
    let lease = add_key(&mut request, progress);
    // If this future is dropped, the request stays unanswered.
    progress.note_request();
    let result = send_change(client, request).await;
    let ending = result.as_ref().err().map(ToolError::ending);
    if !matches!(ending, Some(Ending::Refused | Ending::Lost)) {
        progress.commit();
        if let Some(lease) = lease {
            lease.use_up();
        }
    }
    if ending != Some(Ending::Lost) {
        progress.note_answer();
    }
    result
}

/// Sends a request that can change something.
async fn send_change(client: &Client, request: Request) -> Result<Response, ToolError> {
    let url = request.url().clone();
    let sent = client.execute(request).await;
    let was_redirected = redirect::was_followed(&url, &sent);
    let result = match sent {
        Ok(response) => check(response).await,
        Err(error) => Err(error.into()),
    };
    // A service redirects to the result of what it has done, so only the follow-up was refused.
    result.map_err(|error| match was_redirected && error.proves_refusal() {
        true => error.with_evidence(Evidence::Inconclusive),
        false => error,
    })
}

fn add_key<'a>(request: &mut Request, progress: &'a Progress) -> Option<Lease<'a>> {
    if ![Method::POST, Method::PATCH].contains(request.method()) {
        return None;
    }
    // A request with a key of its own takes its turn too, since that may be the write's key.
    let endpoint = format!("{} {}", request.method(), request.url().path());
    let lease = progress.request_keys().lease(progress.key(), endpoint, fingerprint(request));
    let key = HeaderValue::try_from(lease.key().to_string()).ok()?;
    request.headers_mut().entry(IDEMPOTENCY_KEY).or_insert(key);
    Some(lease)
}

/// Equal for requests that ask for the same. A streamed body cannot be compared.
fn fingerprint(request: &Request) -> Option<u64> {
    let body = request.body().map_or(Some(&[][..]), |body| body.as_bytes())?;
    let mut hasher = DefaultHasher::new();
    (request.method(), request.url(), body).hash(&mut hasher);
    let headers = request.headers().iter();
    for header in headers.filter(|(name, _)| !INCIDENTAL_HEADERS.contains(&name.as_str())) {
        header.hash(&mut hasher);
    }
    Some(hasher.finish())
}
