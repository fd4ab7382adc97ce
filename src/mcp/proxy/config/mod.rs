//! What the proxy is told: by a command line, by its own TOML, or by a client's JSON.

mod document;
mod hook;
mod mistake;
mod options;
mod servers;
mod template;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use glob::Pattern;

use self::document::Node;
pub(super) use self::hook::{Field, Hook, Reading};
pub use self::mistake::Mistakes;
pub(super) use self::mistake::{Mistake, Place, suggest};
pub(super) use self::options::{Meaning, Setting};
pub(super) use self::servers::ServerEntry;
pub(super) use self::template::{Template, at, spelled};

/// The variable that holds the token which clients over HTTP must show.
pub const TOKEN_VARIABLE: &str = "RESILIENCE_PROXY_TOKEN";

const KEYS: &[&str] = &["servers", "import", "tools", "defaults", "journal", "scope", "ask_users"];

/// The servers behind a proxy, and the options of their tools.
pub struct Config {
    /// Where runs are kept, if it is stated.
    pub journal: Option<PathBuf>,
    /// Whose keys and doubts they are. It is the same after a restart.
    pub scope: String,
    /// Whether a client's user may approve a call, or only `resilience approve`.
    pub(super) asks_users: bool,
    pub(super) servers: Vec<ServerEntry>,
    pub(super) defaults: Vec<Setting>,
    /// Patterns come before names, so that the last to state an option wins.
    pub(super) sections: Vec<Section>,
}

/// The options of the tools that a name or a pattern matches.
pub(super) struct Section {
    pub(super) server: Option<String>,
    pub(super) pattern: Pattern,
    pub(super) place: Place,
    pub(super) settings: Vec<Setting>,
}

impl Config {
    /// One server, which gets the whole environment, as it would without the proxy.
    pub fn of_command(program: &str, arguments: &[String]) -> Self {
        let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        let mut server = ServerEntry::named(&name, Place::whole("the command line"));
        (server.command, server.arguments) = (Some(program.to_owned()), arguments.to_vec());
        let as_text = |text: std::ffi::OsString| text.into_string().ok();
        server.variables = (env::vars_os())
            .filter_map(|(name, value)| as_text(name).zip(as_text(value)))
            .filter(|(name, _)| name != TOKEN_VARIABLE)
            .collect();
        // The arguments may hold a key, so the journal gets only their fingerprint.
        let line = xxhash_rust::xxh3::xxh3_64(format!("{program:?}{arguments:?}").as_bytes());
        Self { servers: vec![server], ..Self::of_scope(format!("{name}-{line:016x}")) }
    }

    /// Reads our TOML, or the JSON of a client.
    pub fn read(file: &Path) -> Result<Self, Mistakes> {
        let root = document::read(file)?;
        let scope = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let mut config = Self::of_scope(scope.display().to_string());
        let (mut mistakes, mut entries) = (Mistakes::default(), Vec::new());
        if document::is_json(file) {
            entries.extend(imported(&root, file)?);
        } else {
            config.read_settings(&root, file, &mut entries, &mut mistakes);
        }
        config.read_servers(&entries, &mut mistakes);
        config.sections.sort_by_key(|section| (section.is_name(), section.place.clone()));
        let config = mistakes.or(config)?;
        if config.servers.is_empty() {
            let cure = r#"add one, as in `[servers.files]` with `command = "npx"`"#;
            return Err(root.mistake(format!("it names no server to use; {cure}")).into());
        }
        Ok(config)
    }

    /// Whether a file is a proxy's, by its name.
    pub fn is_one(file: &Path) -> bool {
        document::is_json(file)
            || file.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"))
    }

    /// The journal that a file states. Its servers are not read, since their variables may be unset.
    pub fn journal_in(file: &Path) -> Result<Option<PathBuf>, Mistakes> {
        let root = document::read(file)?;
        let stated = root.get("journal").filter(|_| !document::is_json(file));
        Ok(stated.map(|node| journal(node, file)).transpose()?)
    }

    /// Believes each server's `readOnlyHint` and `idempotentHint`, unless its entry says otherwise.
    pub fn trust_annotations(&mut self) {
        for server in &mut self.servers {
            server.trusts_annotations.get_or_insert(true);
        }
    }

    /// Limits each attempt of the tools that have no `timeout` of their own.
    pub fn timeout(&mut self, limit: Duration) {
        let written = humantime::format_duration(limit).to_string();
        self.defaults.push(Setting::implied("timeout", written, move |tool| tool.timeout(limit)));
    }

    pub(super) fn rolls_back(&self) -> bool {
        let mut settings = self.sections.iter().flat_map(|section| &section.settings);
        settings.any(|setting| setting.option == "on_error" && setting.written == "fail")
    }

    fn of_scope(scope: String) -> Self {
        Self {
            journal: None,
            scope,
            asks_users: true,
            servers: vec![],
            defaults: vec![],
            sections: vec![],
        }
    }

    fn read_settings(
        &mut self,
        root: &Node,
        file: &Path,
        servers: &mut Vec<(Node, PathBuf)>,
        mistakes: &mut Mistakes,
    ) {
        for import in root.get("import").map(Node::items).unwrap_or_default() {
            let read = |path: PathBuf| imported(&document::read(&path)?, &path);
            servers.extend(
                mistakes.note(servers::path(import, file).and_then(read)).into_iter().flatten(),
            );
        }
        for node in root.entries().unwrap_or_default() {
            match &*node.key {
                "import" => {}
                "journal" => self.journal = mistakes.note(journal(node, file)),
                "scope" => {
                    self.scope = mistakes.note(servers::expanded(node, file)).unwrap_or_default();
                }
                "ask_users" => self.asks_users = mistakes.note(node.flag()) == Some(true),
                "defaults" => self.defaults = defaults(node, mistakes),
                "tools" => self.read_sections(node, None, mistakes),
                "servers" => {
                    let entries = mistakes.note(node.entries()).unwrap_or_default();
                    servers.extend(entries.iter().map(|entry| (entry.clone(), file.to_owned())));
                }
                _ => mistakes.add(node.unknown("setting of the proxy", KEYS)),
            }
        }
    }

    /// A later entry of the same name adds to an earlier one.
    fn read_servers(&mut self, entries: &[(Node, PathBuf)], mistakes: &mut Mistakes) {
        for (index, (first, _)) in entries.iter().enumerate() {
            let is_same = |(entry, _): &&(Node, PathBuf)| entry.key == first.key;
            let same = || entries.iter().filter(is_same);
            let disabled = same().filter_map(|(entry, _)| entry.get("disabled")).next_back();
            if entries[..index].iter().any(|earlier| is_same(&earlier))
                || disabled.and_then(|flag| mistakes.note(flag.flag())) == Some(true)
            {
                continue;
            }
            let mut server = ServerEntry::named(&first.key, first.place.clone());
            let mut is_whole = true;
            for (entry, file) in same() {
                is_whole &= server.read(entry, file, mistakes);
                if let Some(tools) = entry.get("tools").filter(|_| !document::is_json(file)) {
                    self.read_sections(tools, Some(&first.key), mistakes);
                }
            }
            if is_whole && !server.is_the_proxy() && mistakes.note(server.client()).is_some() {
                self.servers.push(server);
            }
        }
    }

    fn read_sections(&mut self, table: &Node, server: Option<&str>, mistakes: &mut Mistakes) {
        for node in mistakes.note(table.entries()).unwrap_or_default() {
            let pattern = Pattern::new(&node.key).map_err(|error| node.mistake(error));
            let misplaced = |_| {
                let cure = "put it under `[tools.NAME]`, or `[defaults]`";
                node.mistake(format!("`{}` is given to no tool; {cure}", node.key))
            };
            let options = mistakes.note(node.entries().map_err(misplaced)).unwrap_or_default();
            let settings = options.iter().filter_map(|node| mistakes.note(Setting::read(node)));
            let (settings, place) = (settings.collect(), node.place.clone());
            let server = server.map(str::to_owned);
            let section = |pattern| Section { server, pattern, place, settings };
            self.sections.extend(mistakes.note(pattern).map(section));
        }
    }
}

impl Section {
    pub(super) fn is_name(&self) -> bool {
        !self.pattern.as_str().contains(['*', '?', '['])
    }
}

fn imported(root: &Node, file: &Path) -> Result<Vec<(Node, PathBuf)>, Mistake> {
    Ok(servers::in_json(root)?.iter().map(|entry| (entry.clone(), file.to_owned())).collect())
}

fn journal(node: &Node, file: &Path) -> Result<PathBuf, Mistake> {
    match servers::expanded(node, file)? {
        url if url.contains("://") => Ok(url.into()),
        _ => servers::path(node, file),
    }
}

fn defaults(table: &Node, mistakes: &mut Mistakes) -> Vec<Setting> {
    let read = |node: &Node| match Setting::read(node)? {
        setting if options::DEFAULTS.contains(&&*node.key) => Ok(setting),
        _ => Err(node.mistake(format!(
            r#"`{}` does not suit every tool; state it under `[tools.NAME]` or `[tools."*"]`"#,
            node.key
        ))),
    };
    let entries = mistakes.note(table.entries()).unwrap_or_default();
    entries.iter().filter_map(|node| mistakes.note(read(node))).collect()
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("scope", &self.scope).finish_non_exhaustive()
    }
}
