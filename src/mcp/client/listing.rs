//! A server's list of tools, read one tool at a time so that a bad one spoils no other.

use std::collections::{HashMap, HashSet};

use rmcp::model::{ClientRequest, ErrorCode, ListToolsRequest, PaginatedRequestParams};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;

use super::failure::Failure;
use super::schema;
use crate::{Effect, Signal, ToolError};

const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 10_000;

/// The longest name that every model provider accepts.
const MAX_NAME_BYTES: usize = 64;

/// A tool that the server lists, and that cannot be mounted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// The server's name for it.
    pub name: String,
    /// What is wrong with it.
    pub reason: String,
}

#[derive(Clone)]
pub(in crate::mcp) struct Listed {
    pub(in crate::mcp) remote_name: String,
    /// What our model calls it.
    pub(in crate::mcp) name: String,
    pub(in crate::mcp) description: String,
    /// That of its arguments, with any slips mended.
    pub(in crate::mcp) schema: Value,
    pub(in crate::mcp) claimed_effect: Option<Effect>,
    /// All that the server wrote.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(in crate::mcp) entry: Value,
}

/// The entries of all pages.
pub(super) async fn fetch(server: &Peer<RoleClient>) -> Result<Vec<Value>, ToolError> {
    let (mut entries, mut cursor) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let request =
            ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let page = server.send_request(ClientRequest::ListToolsRequest(request)).await;
        // A server of resources or prompts alone has no such method.
        if let Err(ServiceError::McpError(answer)) = &page
            && answer.code == ErrorCode::METHOD_NOT_FOUND
            && server.peer_info().is_some_and(|server| server.capabilities.tools.is_none())
        {
            return Ok(entries);
        }
        let mut page = serde_json::to_value(page.map_err(|error| Failure::from(error).error)?)?;
        let Some(Value::Array(tools)) = page.get_mut("tools") else {
            return Err(ToolError::new(Signal::Unknown, "the answer to `tools/list` has no tools"));
        };
        entries.append(tools);
        cursor = page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(str::to_owned);
        if entries.len() > MAX_TOOLS {
            break;
        }
        if cursor.is_none() {
            return Ok(entries);
        }
    }
    let message = format!("the list of tools has over {MAX_PAGES} pages or {MAX_TOOLS} tools");
    Err(ToolError::new(Signal::Unknown, message))
}

pub(in crate::mcp) fn read(entries: &[Value], prefix: &str) -> (Vec<Listed>, Vec<Skipped>) {
    let (mut listed, mut skipped, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for entry in entries {
        let name = entry["name"].as_str().unwrap_or_default();
        let reason = match name {
            "" => "it has no name",
            _ if !seen.insert(name) => "an earlier tool has the same name",
            _ => {
                listed.push(Listed::new(entry, name, prefix));
                continue;
            }
        };
        skipped.push(Skipped { name: name.to_owned(), reason: reason.to_owned() });
    }
    make_names_portable(&mut listed);
    (listed, skipped)
}

impl Listed {
    fn new(entry: &Value, name: &str, prefix: &str) -> Self {
        let hints = &entry["annotations"];
        let description = [&entry["description"], &entry["title"], &hints["title"]]
            .into_iter()
            .filter_map(Value::as_str)
            .find(|text| !text.trim().is_empty());
        let claimed_effect =
            [("readOnlyHint", Effect::Read), ("idempotentHint", Effect::Idempotent)]
                .into_iter()
                .find_map(|(hint, effect)| (hints[hint] == true).then_some(effect));
        Self {
            remote_name: name.to_owned(),
            name: format!("{prefix}{name}"),
            description: description.map_or_else(|| format!("The tool {name:?}."), str::to_owned),
            schema: schema::mended(&entry["inputSchema"]),
            claimed_effect,
            entry: entry.clone(),
        }
    }
}

/// A name that needs no change keeps its spelling. Others that would collide get a number.
fn make_names_portable(tools: &mut [Listed]) {
    let (kept, foreign): (Vec<_>, Vec<_>) =
        tools.iter_mut().map(|tool| &mut tool.name).partition(|name| portable(name) == **name);
    let mut taken: HashSet<String> = kept.into_iter().map(|name| name.clone()).collect();
    let mut numbers = HashMap::new();
    for name in foreign {
        let stem = portable(name);
        let number = numbers.entry(stem.clone()).or_insert(1);
        name.clone_from(&stem);
        while !taken.insert(name.clone()) {
            *number += 1;
            let suffix = format!("_{number}");
            *name = format!("{stem:.0$}{suffix}", MAX_NAME_BYTES - suffix.len());
        }
    }
}

fn portable(name: &str) -> String {
    let lead =
        name.starts_with(|first: char| first.is_ascii_digit() || first == '-').then_some('_');
    let spell =
        |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    lead.into_iter().chain(name.chars().map(spell)).take(MAX_NAME_BYTES).collect()
}
