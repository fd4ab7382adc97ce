//! The trait for a model that turns texts into vectors.

use std::sync::Arc;

use crate::error::ToolError;
use crate::sync::BoxFuture;

/// A model that gives similar vectors to texts of similar meaning, for
/// [`Toolbox::with_embedder`](crate::toolbox::Toolbox::with_embedder).
///
/// One call is one attempt: retries and timeouts are the toolbox's job. A model that computes in this
/// process belongs in `spawn_blocking`, since nothing can time out a future that does not yield.
pub trait Embedder: Send + Sync + 'static {
    /// One vector for each of at most 32 texts, in their order. They need not be normalised.
    fn embed(
        &self,
        texts: &[String],
    ) -> impl Future<Output = Result<Vec<Vec<f32>>, ToolError>> + Send;
}

impl<E: Embedder> Embedder for Arc<E> {
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ToolError> {
        E::embed(self, texts).await
    }
}

/// [`Embedder`] as a trait object.
pub(super) trait AnyEmbedder: Send + Sync {
    fn vectors<'a>(
        &'a self,
        texts: &'a [String],
    ) -> BoxFuture<'a, Result<Vec<Vec<f32>>, ToolError>>;
}

impl<E: Embedder> AnyEmbedder for E {
    fn vectors<'a>(
        &'a self,
        texts: &'a [String],
    ) -> BoxFuture<'a, Result<Vec<Vec<f32>>, ToolError>> {
        Box::pin(self.embed(texts))
    }
}
