//! Models behind a pointer, to share one or to choose one at run time.

use std::fmt;
use std::sync::Arc;

use super::interface::{AnyModel, Capabilities, Model, Request};
use super::message::Reply;
use crate::error::ToolError;

/// A model of any type, for a choice that is made at run time. Clones share it.
#[derive(Clone)]
pub struct BoxedModel(Arc<dyn AnyModel>);

impl BoxedModel {
    /// Hides the type of `model`.
    pub fn new(model: impl Model) -> Self {
        Self(Arc::new(model))
    }
}

impl Model for BoxedModel {
    fn name(&self) -> &str {
        AnyModel::name(&*self.0)
    }

    fn provider(&self) -> &str {
        AnyModel::provider(&*self.0)
    }

    fn capabilities(&self) -> Capabilities {
        AnyModel::capabilities(&*self.0)
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        AnyModel::complete(&*self.0, request).await
    }
}

impl<M: Model> Model for Arc<M> {
    fn name(&self) -> &str {
        <M as Model>::name(self)
    }

    fn provider(&self) -> &str {
        <M as Model>::provider(self)
    }

    fn capabilities(&self) -> Capabilities {
        <M as Model>::capabilities(self)
    }

    fn complete(
        &self,
        request: Request<'_>,
    ) -> impl Future<Output = Result<Reply, ToolError>> + Send {
        <M as Model>::complete(self, request)
    }
}

impl fmt::Debug for BoxedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BoxedModel").field(&Model::name(self)).finish()
    }
}
