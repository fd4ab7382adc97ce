//! A server's tools as ours, kept up to date with its list.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::sync::watch;

use super::connection::Listing;
use super::link::Link;
use super::listing::{self, Listed, Skipped};
use super::{call, result};
use crate::{BuildError, Context, Effect, Tool, ToolBuilder};

/// The tools of a server. They share one connection, which closes when this and they are dropped.
pub struct Mounted {
    /// The tools, in the server's order.
    pub tools: Vec<Tool>,
    /// Those that could not be mounted. Each is also logged as a warning.
    pub skipped: Vec<Skipped>,
    link: Arc<Link>,
    changes: watch::Receiver<Listing>,
    prefix: String,
    trusts_annotations: bool,
    /// The tools that have options, each with what the server then said of it. They stay here
    /// while the server does not list them, so that none comes back without its `approval`.
    configured: HashMap<String, (Listed, Tool)>,
}

impl Mounted {
    pub(super) fn new(link: Arc<Link>, prefix: String, trusts_annotations: bool) -> Self {
        let (changes, (tools, skipped, configured)) = (link.changes(), Default::default());
        Self { tools, skipped, link, changes, prefix, trusts_annotations, configured }
    }

    /// Waits until the server's tools have changed, and brings [`tools`](Self::tools) and
    /// [`skipped`](Self::skipped) up to date. Each tool keeps the options that it was configured with.
    ///
    /// It is safe to cancel.
    pub async fn changed(&mut self) {
        // The link has the sender, so this cannot fail.
        _ = self.changes.changed().await;
        let listed = self.read();
        self.mount(listed);
    }

    /// The server's latest list.
    pub(super) fn read(&mut self) -> Vec<Listed> {
        let entries = Arc::clone(&self.changes.borrow_and_update());
        let mut listed;
        (listed, self.skipped) = listing::read(&entries, &self.prefix);
        if !self.trusts_annotations {
            listed.iter_mut().for_each(|listed| listed.claimed_effect = None);
        }
        listed
    }

    pub(super) fn mount(&mut self, listed: Vec<Listed>) {
        self.tools.clear();
        for listed in listed {
            match self.tool(&listed) {
                Ok(tool) => self.tools.push(tool),
                Err(error) => {
                    let (name, reason) = (listed.remote_name, error.to_string());
                    self.skipped.push(Skipped { name, reason });
                }
            }
        }
        for Skipped { name, reason } in &self.skipped {
            tracing::warn!(target: "resilience", "the MCP tool {name:?} is not mounted: {reason:?}");
        }
    }

    pub(super) fn keep_configured(&mut self, listed: Listed, tool: Tool) {
        self.configured.insert(listed.remote_name.clone(), (listed, tool));
    }

    pub(super) fn tool(&self, listed: &Listed) -> Result<Tool, BuildError> {
        match self.configured.get(&listed.remote_name) {
            Some((before, tool)) => amended(tool, before, listed),
            None => remote_tool(listed, &self.link),
        }
        .build()
    }
}

fn remote_tool(listed: &Listed, link: &Arc<Link>) -> ToolBuilder {
    let (link, remote_name) = (Arc::clone(link), listed.remote_name.clone());
    let call = move |arguments: Map<String, Value>, context: Context| {
        let (link, name) = (Arc::clone(&link), remote_name.clone());
        async move { result::read(call::attempt(&link, name, arguments, &context).await?) }
    };
    let tool = Tool::builder(&listed.name, &listed.description, call).schema(listed.schema.clone());
    listed.claimed_effect.into_iter().fold(tool, ToolBuilder::effect)
}

/// Takes over what the server has changed, except where the application had overruled it.
fn amended(tool: &Tool, before: &Listed, now: &Listed) -> ToolBuilder {
    let (shown, mut builder) = (tool.definition(), tool.clone().configure());
    if shown.name == before.name {
        builder = builder.name(&now.name);
    }
    if shown.description == before.description {
        builder = builder.description(&now.description);
    }
    if shown.schema == before.schema && now.schema != before.schema {
        builder = builder.schema(now.schema.clone());
    }
    if before.claimed_effect == Some(tool.effect()) && now.claimed_effect != before.claimed_effect {
        builder = builder.effect(now.claimed_effect.unwrap_or(Effect::Write));
    }
    builder
}

impl fmt::Debug for Mounted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tools, skipped, .. } = self;
        f.debug_struct("Mounted").field("tools", tools).field("skipped", skipped).finish()
    }
}
