//! What all clients of a proxy share: its servers, and the tools that are offered now.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{FutureExt, join_all};
use rmcp::model::{ClientCapabilities, Implementation, ServerConfig};
use serde_json::{Value, json};
use tokio::sync::{OnceCell, watch};
use tokio::task::JoinSet;

use super::assembly::{Assembly, Offer};
use super::audience::{Audience, Reach};
use super::config::{Config, Mistake, Mistakes};
use super::exchange::{Parked, lock};
use super::routes::Routes;
use super::subscription::{Followed, Subscription};
use super::upstream::Upstream;
use super::wire::{TASKS, convert, scrubbed, without_tasks};
use crate::mcp::server::Catalog;
use crate::{Journal, ToolError};

/// The first and the longest pause before another try at a server that has never been reached.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

pub(super) struct Hub {
    config: Config,
    pub(super) audience: Arc<Audience>,
    pub(super) routes: Routes,
    pub(super) followed: Followed,
    pub(super) parked: Arc<Parked>,
    /// The tools whose calls may end with their server's questions.
    repeated_by_clients: Mutex<HashSet<String>>,
    /// Where the tools are offered, and their calls kept. A check has neither.
    pub(super) stage: Option<(watch::Sender<Arc<Catalog>>, Journal)>,
    started: OnceCell<Result<JoinSet<()>, Mistakes>>,
}

impl Hub {
    pub(super) fn new(
        config: Config,
        reach: Reach,
        stage: Option<(watch::Sender<Arc<Catalog>>, Journal)>,
    ) -> Result<Arc<Self>, Mistakes> {
        let (audience, is_alone) = (Arc::new(Audience::new(reach)), config.servers.len() == 1);
        let servers = config.servers.iter().map(|entry| Upstream::new(entry, is_alone, &audience));
        let routes = Routes::new(servers.collect::<Result<_, _>>()?);
        let (followed, parked, repeated_by_clients, started) = Default::default();
        Ok(Arc::new(Self {
            config,
            audience,
            routes,
            followed,
            parked,
            repeated_by_clients,
            stage,
            started,
        }))
    }

    /// Connects to every server, for a client that can do this much. Those that fail are the mistakes.
    pub(super) async fn connect(&self, capabilities: ClientCapabilities) -> Vec<Mistake> {
        _ = self.audience.capabilities.set(without_tasks(capabilities));
        let tries = self.routes.servers.iter().map(|server| async {
            server.connect().await.err().map(|error| unreachable(server, &error))
        });
        join_all(tries).await.into_iter().flatten().collect()
    }

    pub(super) fn assemble(&self) -> Assembly {
        let reached = self.routes.servers.iter().filter(|server| server.info().is_some());
        let listing = |server: &Arc<Upstream>| Arc::clone(&server.link.changes().borrow());
        let listings: Vec<_> =
            reached.map(|server| (Arc::clone(server), listing(server))).collect();
        Assembly::new(&self.config, &listings)
    }

    /// Starts the servers, once. It goes on without those that fail, unless all do.
    pub(super) async fn start(
        self: &Arc<Self>,
        capabilities: impl FnOnce() -> ClientCapabilities + Send,
    ) -> Result<(), Mistakes> {
        let start = || async {
            let failures = self.connect(capabilities()).await;
            let mut followers = JoinSet::new();
            for server in &self.routes.servers {
                followers.spawn(follow(
                    Arc::downgrade(self),
                    Arc::clone(server),
                    server.link.changes(),
                ));
            }
            let mut assembly = self.assemble();
            let are_all_down = failures.len() == self.routes.servers.len();
            let noted = if are_all_down { &mut assembly.mistakes } else { &mut assembly.warnings };
            failures.iter().for_each(|failure| noted.add(failure.clone()));
            let mistakes = std::mem::take(&mut assembly.mistakes);
            match failures.is_empty() || are_all_down {
                true => mistakes.or(())?,
                // A hook may name a tool of the server that is down.
                false => assembly.mistakes = mistakes,
            }
            self.publish(assembly).await;
            Ok(followers)
        };
        self.started.get_or_init(|| start().boxed()).await.as_ref().map(drop).map_err(Clone::clone)
    }

    pub(super) fn failure(&self) -> Option<Mistakes> {
        self.started.get()?.as_ref().err().cloned()
    }

    pub(super) fn can_end_with_questions(&self, tool: &str) -> bool {
        lock(&self.repeated_by_clients).contains(tool)
    }

    async fn publish(&self, Assembly { offers, toolbox, mistakes, warnings }: Assembly) {
        warnings.lines().for_each(|line| tracing::warn!(target: "resilience", "{line}"));
        mistakes.lines().for_each(|line| tracing::error!(target: "resilience", "{line}"));
        let offers: Vec<_> = offers.into_iter().filter(|offer| offer.is_offered).collect();
        let listed = offers
            .iter()
            .filter_map(|offer| Some((definition(offer)?, offer.tool.name().to_owned())));
        let Some((catalog, journal)) = &self.stage else { return };
        let repeated = offers.iter().filter(|offer| offer.can_end_with_questions());
        *lock(&self.repeated_by_clients) = repeated.map(|offer| offer.name.clone()).collect();
        catalog.send_replace(Arc::new(Catalog::new(toolbox.clone(), listed.collect())));
        if offers.iter().any(Offer::adapts)
            && let Err(error) = toolbox.learn(journal).boxed().await
        {
            tracing::warn!(target: "resilience", "cannot learn from the journal: {error}");
        }
    }

    /// One server speaks for itself. Several are introduced as one that can do what any of them can.
    pub(super) fn info(&self) -> ServerConfig {
        let servers = &self.routes.servers;
        let (mut can, mut instructions) = (json!({}), Vec::new());
        for (server, info) in servers.iter().filter_map(|server| Some((server, server.info()?))) {
            unite(&mut can, convert(&info.capabilities).unwrap_or_default());
            instructions.extend(info.instructions.iter().map(|text| match &*server.prefix {
                "" => text.clone(),
                prefix => format!("For the tools whose names begin with `{prefix}`:\n\n{text}"),
            }));
        }
        unite(&mut can, json!({"tools": {"listChanged": true}}));
        let mut info = ServerConfig::new(convert(can).unwrap_or_default());
        info.capabilities.extra.remove("tasks");
        info.capabilities.extensions.as_mut().map(|extensions| extensions.remove(TASKS));
        let only = servers.first().filter(|_| servers.len() == 1);
        let own = || Implementation::new("resilience", env!("CARGO_PKG_VERSION"));
        info.server_info =
            only.and_then(|server| server.info()?.server_info.clone()).unwrap_or_else(own);
        info.instructions = (!instructions.is_empty())
            .then(|| crate::scrub_secrets(&instructions.join("\n\n")).into_owned());
        info
    }
}

fn unite(all: &mut Value, more: Value) {
    match (all, more) {
        (Value::Object(all), Value::Object(more)) => {
            more.into_iter()
                .for_each(|(key, value)| unite(all.entry(key).or_insert(Value::Null), value));
        }
        (all @ (Value::Null | Value::Bool(false)), more) => *all = more,
        _ => {}
    }
}

/// The server's own entry, with what the configuration has changed.
fn definition(offer: &Offer) -> Option<rmcp::model::Tool> {
    let listed = &offer.remote.listed;
    let mut least = json!({"name": offer.name, "description": listed.description, "inputSchema": listed.schema});
    unite(&mut least["inputSchema"], json!({"type": "object"}));
    let mut entry = listed.entry.as_object()?.clone();
    entry.extend(["name", "inputSchema"].map(|key| (key.to_owned(), least[key].clone())));
    entry.extend(offer.stated("description").map(|text| ("description".to_owned(), text.clone())));
    // A client may skip its confirmation for a tool that is said to be harmless.
    if offer.tool.effect() != crate::Effect::Read
        && let Some(hint) =
            entry.get_mut("annotations").and_then(|hints| hints.get_mut("readOnlyHint"))
    {
        *hint = false.into();
    }
    scrubbed(entry).or_else(|_| scrubbed(least)).ok()
}

fn unreachable(server: &Upstream, error: &ToolError) -> Mistake {
    let (entry, cure) = (&server.entry, server.entry.cure());
    entry.place.mistake(format!("the server `{}` cannot be reached: {error}{cure}", entry.name))
}

/// Offers a server's tools once it can be reached, and again whenever they change.
async fn follow(
    hub: std::sync::Weak<Hub>,
    server: Arc<Upstream>,
    mut changes: watch::Receiver<Arc<Vec<Value>>>,
) {
    let [mut pause, longest] = PAUSES;
    while server.info().is_none() {
        tokio::time::sleep(pause).await;
        pause = longest.min(pause * 2);
        if server.connect().await.is_ok() {
            changes.mark_changed();
        }
    }
    let has_lists = server.offers(|can| can.resources.is_some() || can.prompts.is_some());
    let _lists = if has_lists { Subscription::open(&server, None).await.ok() } else { None };
    while changes.changed().await.is_ok()
        && let Some(hub) = hub.upgrade()
    {
        hub.publish(hub.assemble()).await;
    }
}
