//! The HTTP requests of one connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_util::stream::BoxStream;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpPostResponse as Response,
};
use rmcp_sse_stream::Sse;

use super::failure::{HttpError, status_and_body};
use super::token::Token;

type Headers = HashMap<HeaderName, HeaderValue>;

/// rmcp's client, with the token of the moment and with one error for every lost session.
#[derive(Clone)]
pub(super) struct Http {
    pub(super) client: reqwest::Client,
    pub(super) token: Option<Arc<Token>>,
    /// Set once the server has given out a session.
    pub(super) has_session: Arc<AtomicBool>,
}

impl Http {
    fn token(&self) -> Option<String> {
        Some(self.token.as_ref()?.current()?.to_string())
    }
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Response, HttpError> {
        let in_session = session.is_some();
        self.has_session.fetch_or(in_session, SeqCst);
        let answer = self.client.post_message(url, message, session, self.token(), headers).await;
        if in_session && denies_session(&answer) { Err(HttpError::SessionExpired) } else { answer }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.client.delete_session(url, session, self.token(), headers).await
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, HttpError> {
        self.client.get_stream(url, session, last_event, self.token(), headers).await
    }
}

/// Whether the server blames the session for a request that it has provably not begun.
fn denies_session(answer: &Result<Response, HttpError>) -> bool {
    let words = match answer {
        // An error without an id is from before the request was read. An internal one may not be.
        Ok(Response::Json(ServerJsonRpcMessage::Error(answer), _))
            if answer.id.is_none() && answer.error.code != ErrorCode::INTERNAL_ERROR =>
        {
            &*answer.error.message
        }
        Err(HttpError::UnexpectedServerResponse(text)) => match status_and_body(text) {
            Some((400 | 410 | 412 | 422, body)) => body,
            _ => return false,
        },
        _ => return false,
    };
    let words = words.to_ascii_lowercase();
    let denials = ["not found", "unknown", "valid", "expired", "missing", "no such", "no session"];
    words.contains("not initialized")
        || words.contains("session") && denials.iter().any(|denial| words.contains(denial))
}
