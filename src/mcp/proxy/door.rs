//! Who may come in over HTTP.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

pub(super) async fn admit(
    State(token): State<Arc<str>>,
    mut request: Request,
    next: Next,
) -> Response {
    let shown = request.headers_mut().remove(AUTHORIZATION);
    let shown = shown.as_ref().and_then(|header| header.to_str().ok()?.split_once(' '));
    let is_right = shown.is_some_and(|(scheme, shown)| {
        scheme.eq_ignore_ascii_case("bearer")
            && shown.trim().as_bytes().ct_eq(token.as_bytes()).into()
    });
    if !is_right {
        let advice = "Send the proxy's token as `Authorization: Bearer TOKEN`.";
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], advice).into_response();
    }
    // The check of `Host` keeps out pages that rebind a name. They have no token, so any name will do.
    request.headers_mut().insert(HOST, HeaderValue::from_static("localhost"));
    next.run(request).await
}
