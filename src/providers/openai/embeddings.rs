//! The embeddings endpoint.

use resilience_core::error::ToolError;
use resilience_core::toolbox::Embedder;
use serde::Deserialize;
use serde_json::json;

use super::OpenAi;
use crate::providers::{exchange, response};

#[derive(Deserialize)]
struct Embedded {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    /// Some servers leave it out, and keep the order.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

/// For a client whose model is an embedding model, such as `text-embedding-3-small`.
impl Embedder for OpenAi {
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ToolError> {
        let body = json!({"model": self.model, "input": texts});
        let response = exchange::send(self, &self.url(&["embeddings"]), body).await?;
        let read = response::json(response, self.max_reply_bytes).await;
        let Embedded { mut data } = read.map_err(ToolError::sent_by_provider)?;
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
