//! Passes a request that is no tool's call to the server that it is for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ServerCapabilities};
use serde_json::{Value, json};

use super::exchange::{Answer, Exchange, lock};
use super::upstream::{Patience, Upstream, refusal};
use super::wire::{convert, scrubbed};

const MAX_PAGES: usize = 1000;

/// Each method that lists, the list's field, and the field by which an item is asked for.
const LISTS: [(&str, &str, &str); 4] = [
    ("prompts/list", "prompts", "name"),
    ("resources/list", "resources", "uri"),
    ("resources/templates/list", "resourceTemplates", "uriTemplate"),
    ("skills/list", "skills", "uri"),
];

pub(super) struct Routes {
    pub(super) servers: Vec<Arc<Upstream>>,
    /// The server that listed each URI or template, by the field of the list.
    owners: Mutex<HashMap<&'static str, HashMap<String, usize>>>,
}

impl Routes {
    pub(super) fn new(servers: Vec<Arc<Upstream>>) -> Self {
        Self { servers, owners: Mutex::default() }
    }

    pub(super) async fn pass(&self, method: &str, mut params: Value) -> Answer<Value> {
        let list = LISTS.iter().find(|(listing, ..)| *listing == method);
        let prompt = match method {
            "prompts/get" => params.get_mut("name"),
            _ => params.pointer_mut("/ref/name"),
        };
        if let Some(Value::String(name)) = prompt {
            return send(self.owner_of_prompt(name).await?, method, &params, Patience::default())
                .await;
        }
        match (&self.servers[..], list) {
            ([server], None) => send(server, method, &params, Patience::default()).await,
            ([server], Some(_)) if server.prefix.is_empty() => {
                send(server, method, &params, Patience::default()).await
            }
            (_, Some(list)) => Ok(self.list(*list).await),
            (_, None) => {
                let uri = params.get("uri").or_else(|| params.pointer("/ref/uri"));
                let Some(uri) = uri.and_then(Value::as_str) else {
                    return Err(ErrorData::new(
                        ErrorCode::METHOD_NOT_FOUND,
                        method.to_owned(),
                        None,
                    ));
                };
                let params = &params;
                self.at_owner(uri, |server| send(server, method, params, Patience::default())).await
            }
        }
    }

    /// Tries the server that listed `uri` or a template for it, and else each that has resources.
    pub(super) async fn at_owner<'a, T, F: Future<Output = Answer<T>>>(
        &'a self,
        uri: &str,
        ask: impl Fn(&'a Arc<Upstream>) -> F,
    ) -> Answer<T> {
        if self.servers.len() > 1 && self.listed_by("resources", uri).is_none() {
            join_all(LISTS[1..3].iter().map(|list| self.list(*list))).await;
        }
        let owner =
            self.listed_by("resources", uri).or_else(|| self.listed_by("resourceTemplates", uri));
        let mut answer =
            Err(ErrorData::resource_not_found("no server has it", Some(json!({"uri": uri}))));
        for (index, server) in self.servers.iter().enumerate() {
            if answer.is_err()
                && owner.map_or_else(|| server.offers(has_resources), |owner| owner == index)
            {
                answer = ask(server).await;
            }
        }
        answer
    }

    fn listed_by(&self, field: &str, uri: &str) -> Option<usize> {
        let owners = lock(&self.owners);
        let listed = owners.get(field)?;
        let stems = listed
            .iter()
            .filter_map(|(template, owner)| Some((template.split_once('{')?.0, owner)));
        let fitting = stems.filter(|(stem, _)| !stem.is_empty() && uri.starts_with(stem));
        listed
            .get(uri)
            .or(fitting.max_by_key(|(stem, _)| stem.len()).map(|(_, owner)| owner))
            .copied()
    }

    /// Takes the prefix off `name`.
    async fn owner_of_prompt(&self, name: &mut String) -> Answer<&Arc<Upstream>> {
        if self.servers.len() > 1 && self.listed_by("prompts", name).is_none() {
            self.list(LISTS[0]).await;
        }
        let owner = self.listed_by("prompts", name).or((self.servers.len() == 1).then_some(0));
        let unknown = || ErrorData::invalid_params(format!("there is no prompt {name:?}"), None);
        let server = owner.and_then(|owner| self.servers.get(owner)).ok_or_else(unknown)?;
        *name = name.strip_prefix(&server.prefix).unwrap_or(name).to_owned();
        Ok(server)
    }

    /// The items of all servers on one page. One that fails spoils no other's.
    async fn list(&self, (method, field, id): (&str, &'static str, &str)) -> Value {
        let lists = join_all(self.servers.iter().map(|server| pages(server, method, field))).await;
        let (mut items, mut owners) = (Vec::new(), HashMap::new());
        for (index, (server, list)) in self.servers.iter().zip(lists).enumerate() {
            for mut item in list {
                let Some(Value::String(name)) = item.get_mut(id) else { continue };
                if field == "prompts" {
                    name.insert_str(0, &server.prefix);
                }
                if *owners.entry(name.clone()).or_insert(index) == index {
                    items.push(item);
                }
            }
        }
        lock(&self.owners).insert(field, owners);
        json!({field: items})
    }
}

fn has_resources(offered: &ServerCapabilities) -> bool {
    offered.resources.is_some()
}

async fn pages(server: &Upstream, method: &str, field: &str) -> Vec<Value> {
    let (mut items, mut params) = (Vec::new(), json!({}));
    let is_offered = server.offers(|offered| match field {
        "prompts" => offered.prompts.is_some(),
        "skills" => offered.supports_skills(),
        _ => has_resources(offered),
    });
    for _ in 0..if is_offered { MAX_PAGES } else { 0 } {
        let Ok(mut page) = send(server, method, &params, Patience::BOUNDED).await else { break };
        items.append(page.get_mut(field).and_then(Value::as_array_mut).unwrap_or(&mut Vec::new()));
        let Some(cursor) = page["nextCursor"].as_str() else { break };
        params = json!({"cursor": cursor});
    }
    items
}

pub(super) async fn send(
    server: &Upstream,
    method: &str,
    params: &Value,
    patience: Patience,
) -> Answer<Value> {
    let params = if params.is_null() { &json!({}) } else { params };
    let request = convert(json!({"method": method, "params": params}))?;
    let round = Exchange::current().and_then(|exchange| exchange.round.clone());
    match server.request(request, round, patience).await {
        Ok(result) => scrubbed(result),
        Err(failure) => Err(failure.answer.map_or_else(|| Ok(refusal(failure.error)), scrubbed)?),
    }
}
