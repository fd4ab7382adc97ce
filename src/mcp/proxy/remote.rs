//! A tool of a server, as its own function and the hooks of others call it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult, ClientRequest, ServerResult};
use serde_json::{Map, Value};

use super::exchange::Exchange;
use super::upstream::{Failure, Patience, Upstream, is_for_the_client, left_open};
use crate::mcp::client::{Listed, call::request, result::parse};
use crate::mcp::server::whole;
use crate::{Context, Output, ToolError};

pub(super) type Arguments = Map<String, Value>;

pub(super) struct Remote {
    pub(super) server: Arc<Upstream>,
    pub(super) listed: Listed,
}

impl Remote {
    /// The name that clients see, unless `name` states another.
    pub(super) fn offered_name(&self) -> String {
        format!("{}{}", self.server.prefix, self.listed.remote_name)
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = &str> + Clone {
        self.listed.schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .map(|name| &**name)
    }

    pub(super) fn required(&self) -> impl Iterator<Item = &str> {
        self.listed.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// One attempt of the client's own call.
    pub(super) async fn attempt(
        &self,
        arguments: Arguments,
        context: Context,
        silence: Option<Duration>,
    ) -> Result<Output, ToolError> {
        let exchange = Exchange::current();
        let keep = |word| {
            exchange.iter().for_each(|exchange| exchange.keep_last_word(Clone::clone(&word)))
        };
        keep(None);
        let round = exchange.as_ref().and_then(|exchange| exchange.round.clone());
        let patience = Patience { deadline: context.deadline(), silence };
        match self.server.request(self.request(arguments, &context), round, patience).await {
            Ok(asked @ ServerResult::InputRequiredResult(_)) => {
                keep(Some(Ok(asked)));
                Err(left_open("the client is to answer them").error)
            }
            Ok(answer) => {
                let result = parse(answer)?;
                if result.is_error == Some(true) {
                    keep(Some(Ok(ServerResult::CallToolResult(result.clone()))));
                }
                whole(result)
            }
            Err(Failure { error, answer: Some(answer) })
                if error.proves_refusal() || is_for_the_client(answer.code) =>
            {
                keep(Some(Err(answer)));
                Err(error.refused())
            }
            Err(failure) => Err(failure.error),
        }
    }

    /// A call for a hook, which has the hook's time limit and none of this tool's policies.
    pub(super) async fn call(
        &self,
        arguments: Arguments,
        context: &Context,
    ) -> Result<CallToolResult, ToolError> {
        let patience = Patience { deadline: context.deadline(), silence: None };
        let answer = self.server.request(self.request(arguments, context), None, patience).await;
        parse(answer.map_err(|failure| failure.error)?)
    }

    fn request(&self, arguments: Arguments, context: &Context) -> ClientRequest {
        let call = CallToolRequestParams::new(self.listed.remote_name.clone());
        request(call.with_arguments(arguments), context)
    }
}
