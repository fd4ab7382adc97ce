//! Gives the tools that the servers list the options that the configuration states.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::config::{Config, Meaning, Mistake, Mistakes, Section, Setting, suggest};
use super::effect;
use super::hooks::Bound;
use super::remote::{Arguments, Remote};
use super::upstream::{SILENCE, Upstream};
use crate::mcp::client::listing;
use crate::{BreakerOptions, Context, Effect, Tool, ToolBuilder, Toolbox};

const DEFAULT_RETRIES: u32 = 2;

/// A server's tool under its options.
pub(super) struct Offer {
    pub(super) remote: Arc<Remote>,
    /// What clients call it. That of `tool` may be respelled.
    pub(super) name: String,
    pub(super) tool: Tool,
    /// The options in force.
    pub(super) settings: Vec<Setting>,
    pub(super) is_offered: bool,
}

/// A tool with a mistake is left out, so that it never runs without the protection that was meant.
#[derive(Default)]
pub(super) struct Assembly {
    pub(super) offers: Vec<Offer>,
    pub(super) toolbox: Toolbox,
    pub(super) mistakes: Mistakes,
    /// What may be meant as it is.
    pub(super) warnings: Mistakes,
}

struct Assembler<'a> {
    config: &'a Config,
    remotes: Vec<Arc<Remote>>,
    defaults: Vec<Setting>,
}

impl Offer {
    pub(super) fn stated(&self, option: &str) -> Option<&Value> {
        let setting = self.settings.iter().find(|setting| setting.option == option);
        setting.map(|setting| &setting.written)
    }

    pub(super) fn adapts(&self) -> bool {
        let is_auto = |written: &Value| written == "auto" || written.is_object();
        self.stated("route").is_some()
            || ["timeout", "hedge"].iter().any(|option| self.stated(option).is_some_and(is_auto))
    }

    /// Whether a call may end with the server's questions, to be made afresh with the answers. Under
    /// these options it stays open instead: it would use up its approval, or count as a failure.
    pub(super) fn can_end_with_questions(&self) -> bool {
        ["approval", "fallback", "on_error", "stale"]
            .iter()
            .all(|option| self.stated(option).is_none())
    }
}

impl Assembly {
    /// `listings` has the tools of each server that could be reached.
    pub(super) fn new(config: &Config, listings: &[(Arc<Upstream>, Arc<Vec<Value>>)]) -> Self {
        let mut assembly = Self::default();
        let remotes = listings.iter().flat_map(|(server, all)| assembly.remotes(server, all));
        let remotes = remotes.collect();
        let assembler =
            Assembler { config, remotes, defaults: defaults(config, &mut assembly.mistakes) };
        for section in &config.sections {
            assembly.check_use(section, &assembler.remotes, listings.len() == config.servers.len());
        }
        let mut taken = HashSet::new();
        for remote in &assembler.remotes {
            let offer = match assembler.offer(remote, &[]) {
                Ok(offer) => offer,
                Err(found) => {
                    found.into_iter().for_each(|mistake| assembly.mistakes.add(mistake));
                    continue;
                }
            };
            let names = HashSet::from([offer.name.clone(), offer.tool.name().to_owned()]);
            if offer.is_offered && !taken.is_disjoint(&names) {
                let cure = "give this server a `prefix`, or the tool a `name`";
                let message = format!("two tools are named `{}`; {cure}", offer.name);
                assembly.mistakes.add(remote.server.entry.place.mistake(message));
                continue;
            }
            taken.extend(names.into_iter().filter(|_| offer.is_offered));
            assembly.offers.push(offer);
        }
        let settings = config.sections.iter().flat_map(|section| &section.settings);
        for undo in
            settings.filter(|setting| setting.option == "compensate" && !config.rolls_back())
        {
            let warning = r#"`compensate` runs only when a tool with `on_error = "fail"` fails, and there is none"#;
            assembly.warnings.add(undo.place.mistake(warning));
        }
        assembly.fill_toolbox();
        assembly
    }

    fn remotes(&mut self, server: &Arc<Upstream>, entries: &[Value]) -> Vec<Arc<Remote>> {
        let (listed, skipped) = listing::read(entries, &server.prefix);
        let mut warn = |message: String| self.warnings.add(server.entry.place.mistake(message));
        skipped
            .iter()
            .for_each(|tool| warn(format!("{:?} is left out: {}", tool.name, tool.reason)));
        let remote = |mut listed: listing::Listed| {
            let bare =
                Tool::from_schema("bare", "Bare.", listed.schema.clone(), |_| async { Ok(()) });
            if bare.is_err() {
                warn(format!(
                    "the schema of `{}` cannot be read, so its arguments go unchecked",
                    listed.remote_name
                ));
                listed.schema = json!({"type": "object"});
            }
            Arc::new(Remote { server: Arc::clone(server), listed })
        };
        listed.into_iter().map(remote).collect()
    }

    /// A misspelled name would leave its tool unprotected. A pattern may be for tools yet to come.
    fn check_use(&mut self, section: &Section, remotes: &[Arc<Remote>], are_all_up: bool) {
        if remotes.iter().any(|remote| section.covers(remote)) {
            return;
        }
        let written = section.pattern.as_str();
        if !section.is_name() || !are_all_up {
            return self
                .warnings
                .add(section.place.mistake(format!("`{written}` matches no tool")));
        }
        self.mistakes.add(section.place.mistake(no_such_tool(written, remotes)));
    }

    fn fill_toolbox(&mut self) {
        let offered = self.offers.iter().filter(|offer| offer.is_offered);
        match Toolbox::new(offered.map(|offer| offer.tool.clone())) {
            Ok(toolbox) => self.toolbox = toolbox,
            // Only the settings of a shared breaker can differ between tools.
            Err(error) => {
                let offers = std::mem::take(&mut self.offers);
                let settings = offers.iter().flat_map(|offer| &offer.settings);
                let shared = settings.filter(|setting| setting.written.get("shared").is_some());
                let why = error.to_string().lines().next().unwrap_or_default().to_owned();
                shared.for_each(|setting| self.mistakes.add(setting.place.mistake(&why)));
            }
        }
    }
}

impl Section {
    fn covers(&self, remote: &Remote) -> bool {
        let names = [&remote.listed.remote_name, &remote.offered_name()];
        self.server.as_ref().is_none_or(|server| *server == remote.server.entry.name)
            && names.iter().any(|name| self.pattern.matches(name))
    }
}

fn no_such_tool(name: &str, remotes: &[Arc<Remote>]) -> String {
    let cure = suggest(name, remotes.iter().map(|remote| &*remote.listed.remote_name));
    format!("there is no tool `{name}`; {cure}")
}

/// The last setting of each option.
fn merged<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> Vec<Setting> {
    settings.into_iter().fold(Vec::new(), |mut merged, setting| {
        merged.retain(|earlier: &Setting| earlier.option != setting.option);
        merged.push(setting.clone());
        merged
    })
}

fn with_plain(tool: ToolBuilder, setting: &Setting) -> ToolBuilder {
    match &setting.meaning {
        Meaning::Plain(set) => set(tool),
        _ => tool,
    }
}

/// The setting that states an option, or a part of one such as `backoff.cap` or `breaker_by`.
fn blamed<'a>(option: &str, settings: &'a [Setting]) -> Option<&'a Setting> {
    let whole =
        if option.starts_with("breaker") { Some("breaker") } else { option.split('.').next() };
    settings.iter().find(|setting| whole == Some(&setting.option))
}

/// Defaults that are sound on a read. Each passes over the tools that it does not suit.
fn defaults(config: &Config, mistakes: &mut Mistakes) -> Vec<Setting> {
    let built_in = [
        Setting::implied("retry", DEFAULT_RETRIES, |tool| tool.retry(DEFAULT_RETRIES)),
        Setting::implied("breaker", true, |tool| tool.breaker(BreakerOptions::default())),
    ];
    let defaults = merged(built_in.iter().chain(&config.defaults));
    let read = Tool::builder("read", "Reads.", |_: Arguments, _| async { Ok(()) });
    for found in defaults.iter().fold(read.effect(Effect::Read), with_plain).violations() {
        blamed(found.option, &defaults)
            .inspect(|at| mistakes.add(at.place.mistake(&found.message)));
    }
    defaults
}

impl Assembler<'_> {
    /// `callers` are the tools that fall back to this one.
    fn offer(&self, remote: &Arc<Remote>, callers: &[&Arc<Remote>]) -> Result<Offer, Vec<Mistake>> {
        let sections = self.config.sections.iter().filter(|section| section.covers(remote));
        let stated = merged(sections.flat_map(|section| &section.settings));
        let is_on = |setting: &Setting| !matches!(setting.meaning, Meaning::Off);
        let find = |option: &str| stated.iter().find(|setting| setting.option == option);
        let is_stated = |option: &str| find(option).is_some_and(is_on);
        let mut own = effect::implied(remote, is_stated);
        own.extend(stated.iter().filter(|setting| is_on(setting)).cloned());
        own.extend(effect::narrowed_hold(remote, &own));

        let is_repeatable = is_stated("verify")
            || blamed("effect", &own).is_some_and(|effect| effect.written != "write");
        let suits = |default: &&Setting| {
            is_on(default)
                && find(&default.option).is_none()
                && (default.option != "retry" || is_repeatable)
        };
        let mut defaults: Vec<_> = self.defaults.iter().filter(suits).cloned().collect();
        let (builder, violations) = loop {
            let builder = self.builder(remote, &[&defaults[..], &own].concat(), callers)?;
            let (violations, before) = (builder.violations(), defaults.len());
            let is_blamed = |default: &Setting| {
                violations
                    .iter()
                    .any(|found| blamed(found.option, std::slice::from_ref(default)).is_some())
            };
            defaults.retain(|default| !is_blamed(default));
            if defaults.len() == before {
                break (builder, violations);
            }
        };
        let name = find("name").and_then(|name| name.written.as_str());
        let name = name.map_or_else(|| remote.offered_name(), str::to_owned);
        let Ok(tool) = builder.build() else {
            let mistake = |found: resilience_rules::Violation| {
                let place =
                    blamed(found.option, &own).map_or(&remote.server.entry.place, |at| &at.place);
                place.mistake(format!("`{name}`: {}", found.message))
            };
            return Err(violations.into_iter().map(mistake).collect());
        };
        let is_offered = find("offer").is_none_or(is_on);
        Ok(Offer {
            remote: Arc::clone(remote),
            name,
            tool,
            settings: [own, defaults].concat(),
            is_offered,
        })
    }

    fn builder(
        &self,
        remote: &Arc<Remote>,
        settings: &[Setting],
        callers: &[&Arc<Remote>],
    ) -> Result<ToolBuilder, Vec<Mistake>> {
        let silence = blamed("timeout", settings).is_none().then_some(SILENCE);
        let called = Arc::clone(remote);
        let attempt = move |arguments: Arguments, context: Context| {
            let remote = Arc::clone(&called);
            async move { remote.attempt(arguments, context, silence).await }
        };
        let listed = &remote.listed;
        let tool = Tool::builder(&listed.name, &listed.description, attempt);
        let mut tool = tool.schema(listed.schema.clone()).timeout(None);
        let mut mistakes = Vec::new();
        for setting in settings {
            let unknown = |name: &&String| remote.parameters().all(|known| known != *name);
            mistakes.extend(setting.parameters.iter().filter(unknown).map(|name| {
                let (tool, cure) = (remote.offered_name(), suggest(name, remote.parameters()));
                setting.place.mistake(format!("`{tool}` has no parameter `{name}`; {cure}"))
            }));
            match &setting.meaning {
                Meaning::Hook(hook) => {
                    let at = (&*setting.option, &setting.place);
                    let target = self.hook_target(&hook.tool, setting, remote);
                    match target.and_then(|target| Bound::new(at, hook, remote, target)) {
                        Ok(bound) => tool = bound.attach(&setting.option, tool),
                        Err(mistake) => mistakes.push(mistake),
                    }
                }
                Meaning::Fallback(names) => {
                    for name in names {
                        match self.fallback(name, setting, &[callers, &[remote]].concat()) {
                            Ok(fallback) => tool = tool.fallback(fallback),
                            Err(found) => mistakes.extend(found),
                        }
                    }
                }
                _ => tool = with_plain(tool, setting),
            }
        }
        if mistakes.is_empty() { Ok(tool) } else { Err(mistakes) }
    }

    /// The tool that `beside` means by `name`: one of its own server, or else any that is offered so.
    fn find(
        &self,
        name: &str,
        setting: &Setting,
        beside: &Remote,
    ) -> Result<&Arc<Remote>, Mistake> {
        let is_sibling = |remote: &&Arc<Remote>| {
            Arc::ptr_eq(&remote.server, &beside.server) && remote.listed.remote_name == name
        };
        let offered = || self.remotes.iter().find(|remote| remote.offered_name() == name);
        let found = self.remotes.iter().find(is_sibling).or_else(offered);
        found.ok_or_else(|| setting.place.mistake(no_such_tool(name, &self.remotes)))
    }

    /// A lookup is repeated at will, so it must not be a tool that surely writes.
    fn hook_target(
        &self,
        name: &str,
        setting: &Setting,
        write: &Arc<Remote>,
    ) -> Result<Arc<Remote>, Mistake> {
        let target = self.find(name, setting, write)?;
        let sections = self.config.sections.iter().filter(|section| section.covers(target));
        let stated = merged(sections.flat_map(|section| &section.settings));
        let settings = [effect::implied(target, |_| false), stated].concat();
        let effect = settings.iter().rfind(|setting| setting.option == "effect");
        let writes = effect.is_some_and(|effect| effect.written == "write");
        if Arc::ptr_eq(target, write) || writes && setting.option != "compensate" {
            let message = format!(
                "`{name}` writes, so it cannot be the `{}` of `{}`; name another tool",
                setting.option,
                write.offered_name()
            );
            return Err(setting.place.mistake(message));
        }
        Ok(Arc::clone(target))
    }

    fn fallback(
        &self,
        name: &str,
        setting: &Setting,
        callers: &[&Arc<Remote>],
    ) -> Result<Tool, Vec<Mistake>> {
        let Some(caller) = callers.last() else { return Err(Vec::new()) };
        let target = self.find(name, setting, caller).map_err(|mistake| vec![mistake])?;
        let wrong = |why: String| Err(vec![setting.place.mistake(why)]);
        if callers.iter().any(|caller| Arc::ptr_eq(caller, target)) {
            return wrong(format!("`{name}` would fall back to itself; remove one `fallback`"));
        }
        if let Some(needed) =
            target.required().find(|name| caller.parameters().all(|own| own != *name))
        {
            let tool = caller.offered_name();
            return wrong(format!(
                "`{name}` needs `{needed}`, which `{tool}` lacks; a fallback gets the same arguments"
            ));
        }
        Ok(self.offer(target, callers)?.tool)
    }
}
