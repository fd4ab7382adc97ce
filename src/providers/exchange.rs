//! Sends a request, and reads its reply so that its tokens count however it ends.

use reqwest::{Response, Url};
use resilience_core::error::ToolError;
use resilience_core::model::{Reply, Request};
use serde_json::Value;

use super::decoder::Decoder;
use super::rejection::{Complaint, Field};
use super::{Client, body, response};

/// The traffic for one reply.
pub(super) struct Exchange<'a, P, D: Decoder> {
    client: &'a Client<P>,
    request: Request<'a>,
    /// Present until the reply is finished.
    decoder: Option<D>,
}

impl<'a, P, D: Decoder> Exchange<'a, P, D> {
    pub(super) fn new(client: &'a Client<P>, request: Request<'a>, decoder: D) -> Self {
        Self { client, request, decoder: Some(decoder) }
    }

    /// Gets a reply that takes one request.
    pub(super) async fn once(self, url: Url, body: Value) -> Result<Reply, ToolError> {
        self.until_done(url, body, |_| None).await
    }

    /// Gets a reply, posting a further body for as long as `next_body` gives one.
    pub(super) async fn until_done(
        mut self,
        url: Url,
        body: Value,
        mut next_body: impl FnMut(&mut D) -> Option<Value>,
    ) -> Result<Reply, ToolError> {
        let (client, mut next) = (self.client, Some(body));
        while let Some(decoder) = &mut self.decoder
            && let Some(body) = next.take()
        {
            let response = send(client, &url, body).await?;
            response::read(response, decoder, self.request.stream, client.max_reply_bytes)
                .await
                .map_err(ToolError::sent_by_provider)?;
            next = next_body(decoder);
        }
        let decoder = self.decoder.take().expect("only this function takes the decoder");
        let usage = decoder.usage();
        decoder.finish().inspect_err(|_| self.request.count_wasted(usage))
    }
}

/// A reply that breaks off, or that a timeout cancels, is billed all the same.
impl<P, D: Decoder> Drop for Exchange<'_, P, D> {
    fn drop(&mut self) {
        if let Some(decoder) = &self.decoder {
            self.request.count_wasted(decoder.usage());
        }
    }
}

/// Posts the body, and posts it again without each optional field that the server objects to.
pub(super) async fn send<P>(
    client: &Client<P>,
    url: &Url,
    mut body: Value,
) -> Result<Response, ToolError> {
    for fields in &client.extra_body {
        json_patch::merge(&mut body, fields);
    }
    client.rejected.amend(&mut body);
    let mut amended: Vec<(&Field, ToolError)> = Vec::new();
    let response = loop {
        // Only the bytes are kept during the long wait for the reply, not the far larger tree.
        let bytes = body::to_bytes(body)?;
        let response = client.endpoint.post(url.clone(), bytes.clone()).await?;
        let error = match response::check(response).await {
            Ok(response) => break response,
            Err(error) => error.sent_by_provider(),
        };
        let Some(complaint) = Complaint::of(&error, &client.model, url) else { return Err(error) };
        body = serde_json::from_slice(&bytes).unwrap_or_default();
        // A field is amended only if it is there, and is then gone, so the loop ends.
        let Some(field) = complaint.optional_field(&body) else {
            return Err(complaint.explain(error));
        };
        field.amend(&mut body);
        amended.push((field, error));
    };
    // Only success shows that these fields were at fault.
    for (field, error) in amended {
        if client.rejected.insert(field) {
            tracing::warn!(target: "resilience", "`{}` rejects {field}: {error}", client.model);
        }
    }
    Ok(response)
}
