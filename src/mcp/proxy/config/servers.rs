//! A server's entry, as our TOML and the `mcpServers` JSON of clients write it.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::document::{self, Node};
use super::mistake::{Mistake, Mistakes, Place};
use crate::mcp::Client;

const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

const KEYS: &[&str] = &[
    "command",
    "args",
    "env",
    "envFile",
    "cwd",
    "url",
    "headers",
    "type",
    "disabled",
    "prefix",
    "connect_timeout",
    "trust_annotations",
    "tools",
];

/// How to reach a server, and how far to believe it.
#[derive(Clone)]
pub(crate) struct ServerEntry {
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) prefix: Option<String>,
    pub(crate) trusts_annotations: Option<bool>,
    pub(super) command: Option<String>,
    pub(super) arguments: Vec<String>,
    pub(super) variables: Vec<(String, String)>,
    directory: Option<PathBuf>,
    url: Option<String>,
    headers: Vec<(String, String)>,
    connect_timeout: Option<Duration>,
    is_of_older_transport: bool,
}

/// The table of servers in a client's JSON: Claude Desktop's and Cursor's, or VS Code's.
pub(super) fn in_json(root: &Node) -> Result<&[Node], Mistake> {
    let in_settings = || root.get("mcp")?.get("servers");
    let table = (["mcpServers", "servers", "mcp.servers"].iter().find_map(|key| root.get(key)))
        .or_else(in_settings);
    table.ok_or_else(|| root.mistake("it has no `mcpServers` or `servers`"))?.entries()
}

impl ServerEntry {
    pub(super) fn named(name: &str, place: Place) -> Self {
        Self {
            name: name.to_owned(),
            place,
            prefix: None,
            trusts_annotations: None,
            command: None,
            arguments: Vec::new(),
            variables: Vec::new(),
            directory: None,
            url: None,
            headers: Vec::new(),
            connect_timeout: None,
            is_of_older_transport: false,
        }
    }

    /// Takes what `entry` of `file` states, and says whether all of that could be read.
    pub(super) fn read(&mut self, entry: &Node, file: &Path, mistakes: &mut Mistakes) -> bool {
        let Some(parts) = mistakes.note(entry.entries()) else { return false };
        // Variables that are stated win over those of a file.
        let (files, others): (Vec<_>, Vec<_>) =
            parts.iter().partition(|part| part.key == "envFile");
        let parts = files.into_iter().chain(others);
        parts.filter(|part| mistakes.note(self.read_part(part, file)).is_none()).count() == 0
    }

    fn read_part(&mut self, part: &Node, file: &Path) -> Result<(), Mistake> {
        let text = |node: &Node| expanded(node, file);
        let pairs = || -> Result<Vec<_>, Mistake> {
            part.entries()?.iter().map(|pair| Ok((pair.key.clone(), text(pair)?))).collect()
        };
        match &*part.key {
            "command" => {
                (self.command, self.place) = (Some(text(part)?), part.place.clone());
                // A client's JSON was written for the folder in which that client starts its servers.
                let folder =
                    file.parent().filter(|folder| folder.is_dir() && !document::is_json(file));
                self.directory = self.directory.take().or(folder.map(Path::to_owned));
            }
            "args" => self.arguments = part.items().iter().map(text).collect::<Result<_, _>>()?,
            "env" => self.variables.extend(pairs()?),
            "envFile" => self.variables.extend(variables_in(&path(part, file)?, part)?),
            "cwd" => self.directory = Some(path(part, file)?),
            "headers" => self.headers.extend(pairs()?),
            key if URL_KEYS.contains(&key) => {
                (self.url, self.place) = (Some(text(part)?), part.place.clone());
            }
            "type" => self.is_of_older_transport = part.is("sse") || part.is("ws"),
            "disabled" | "tools" => {}
            // Each client has keys of its own.
            _ if document::is_json(file) => {}
            "prefix" => self.prefix = Some(part.text()?.to_owned()),
            "connect_timeout" => self.connect_timeout = Some(part.duration()?),
            "trust_annotations" => self.trusts_annotations = Some(part.flag()?),
            _ => return Err(part.unknown("setting of a server", KEYS)),
        }
        Ok(())
    }

    /// Whether it starts this very proxy, as the entry of the client that uses it does.
    pub(super) fn is_the_proxy(&self) -> bool {
        let program = self.command.as_deref().and_then(|command| Path::new(command).file_stem());
        program.is_some_and(|program| program == "resilience")
            && self.arguments.first().is_some_and(|word| word == "proxy")
            && !self.arguments.iter().any(|word| word == "--")
    }

    pub(crate) fn client(&self) -> Result<Client, Mistake> {
        let wrong = |what| self.place.mistake(format!("the server `{}` {what}", self.name));
        let client = match (&self.command, &self.url) {
            (Some(command), None) => Client::stdio(command, &self.arguments),
            (None, Some(url)) => Client::http(url),
            (None, None) => return Err(wrong("needs a `command` to start, or a `url`")),
            (Some(_), Some(_)) => return Err(wrong("has a `command` and a `url`; remove one")),
        };
        let client = self.variables.iter().fold(client, |to, (name, value)| to.env(name, value));
        let client = self.headers.iter().fold(client, |to, (name, value)| to.header(name, value));
        let client = self.directory.iter().fold(client, Client::current_dir);
        Ok(self.connect_timeout.into_iter().fold(client, Client::connect_timeout))
    }

    /// The likely reason why it cannot be reached, if its entry shows one.
    pub(crate) fn cure(&self) -> &'static str {
        let command = self.command.as_deref().unwrap_or_default();
        if command.contains(' ') && !Path::new(command).exists() {
            "; `command` is only the program, and what follows it goes in `args`"
        } else if self.is_of_older_transport
            || self.url.as_ref().is_some_and(|url| url.ends_with("/sse"))
        {
            "; the proxy speaks streamable HTTP, which most servers offer at `/mcp`"
        } else {
            ""
        }
    }
}

fn variables_in(path: &Path, named_by: &Node) -> Result<Vec<(String, String)>, Mistake> {
    let wrong = |why: &str| named_by.mistake(format!("{} {why}", path.display()));
    let text = document::text_of(path).map_err(|why| wrong(&why))?;
    // The parser's own message would quote the line, with its secret.
    let variables = dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>();
    variables.map_err(|_| wrong("has a line that is not NAME=value; quote a value with spaces"))
}

/// A path counts from the file that names it, since a client starts the proxy wherever it likes.
pub(super) fn path(node: &Node, file: &Path) -> Result<PathBuf, Mistake> {
    let written = PathBuf::from(expanded(node, file)?);
    Ok(match (written.strip_prefix("~"), env::home_dir()) {
        (Ok(below), Some(home)) => home.join(below),
        _ => file.parent().unwrap_or(file).join(written),
    })
}

/// The text with each `${NAME}`, `${NAME:-default}` and variable of VS Code and Cursor filled in.
pub(super) fn expanded(node: &Node, file: &Path) -> Result<String, Mistake> {
    let (written, mut text) = (node.word()?, String::new());
    let mut rest = written.as_str();
    while let Some((before, after)) = rest.split_once("${")
        && let Some((reference, after)) = after.split_once('}')
    {
        if let Some(before) = before.strip_suffix('$') {
            text.extend([before, "${", reference, "}"]);
        } else {
            text.extend([before, &variable(reference, file).map_err(|why| node.mistake(why))?]);
        }
        rest = after;
    }
    Ok(text + rest)
}

fn variable(reference: &str, file: &Path) -> Result<String, String> {
    let spelled = |path: &Path| path.to_string_lossy().into_owned();
    let file = std::path::absolute(file).map_err(|error| error.to_string())?;
    let is_an_editors = |folder: &&Path| folder.ends_with(".vscode") || folder.ends_with(".cursor");
    let workspace = file.ancestors().skip(1).find(|folder| !is_an_editors(folder)).unwrap_or(&file);
    let name = match reference {
        "workspaceFolder" | "workspaceRoot" => return Ok(spelled(workspace)),
        "workspaceFolderBasename" => {
            return Ok(spelled(workspace.file_name().unwrap_or_default().as_ref()));
        }
        "userHome" => return Ok(spelled(&env::home_dir().unwrap_or_default())),
        "pathSeparator" | "/" => return Ok(std::path::MAIN_SEPARATOR.into()),
        _ => match reference.strip_prefix("input:") {
            // Only the editor can ask for it.
            Some(input) => input.to_ascii_uppercase().replace(['-', '.', ' '], "_"),
            None => reference.strip_prefix("env:").unwrap_or(reference).to_owned(),
        },
    };
    match name.split_once(":-") {
        Some((name, default)) => {
            Ok(env::var(name).ok().filter(|value| !value.is_empty()).unwrap_or(default.to_owned()))
        }
        None => env::var(&name).map_err(|_| {
            format!("`${{{reference}}}` has no value; set `{name}` in the proxy's environment")
        }),
    }
}
