//! `resilience proxy`: what people type for it, and how it starts and ends.

use std::env;
use std::io::{self, Write as _};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use resilience::journal::RunStatus;
use resilience::mcp::proxy::{self, Config, TOKEN_VARIABLE};
use resilience::{Journal, Stop};
use tokio::net::TcpListener;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::{Result, place, terminal, text};

/// A shorter token can be guessed.
const SHORTEST_TOKEN: usize = 16;

/// How long the default journal keeps a run that is over and left no doubt.
const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

/// How often the journal is looked through for what a killed proxy left.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Args)]
pub(crate) struct Proxy {
    /// The servers and their tools' options in TOML, or a client's JSON with `mcpServers`
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    file: Option<PathBuf>,
    /// List each tool with its effect and policy, or every mistake, and exit
    #[arg(long)]
    check: bool,
    /// Serve HTTP here, not stdio. Beyond loopback it needs a token in RESILIENCE_PROXY_TOKEN
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The journal's file, or its postgres:// URL
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Limit each attempt to this long, such as 10min, where the default is 60s without progress
    #[arg(long, value_name = "DURATION", value_parser = resilience_rules::parse_duration)]
    timeout: Option<Duration>,
    /// Believe all that the servers say of their tools' effects
    #[arg(long)]
    trust_annotations: bool,
    /// One server's command line, after `--`
    #[arg(last = true)]
    command: Vec<String>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost").unwrap_or(text).trim_start_matches(':');
    let on_loopback = port.parse().map(|port| SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port));
    on_loopback.or(text.parse()).map_err(|_| "write it like 8000 or 0.0.0.0:8000".to_owned())
}

impl Proxy {
    /// Gives what is to be printed. While it serves, standard output may be the client's.
    pub(crate) async fn run(self, json: bool) -> Result<String> {
        let log = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_target(false)
            .with_ansi(false);
        let ours = Targets::new().with_target("resilience", Level::WARN);
        tracing_subscriber::registry().with(log).with(ours).try_init()?;

        let mut config = match (&self.file, self.command.split_first()) {
            (Some(file), _) => Config::read(file)?,
            (None, Some((program, arguments))) => Config::of_command(program, arguments),
            (None, None) => return Err("name a file, or a command after `--`".into()),
        };
        self.timeout.into_iter().for_each(|limit| config.timeout(limit));
        if self.trust_annotations {
            config.trust_annotations();
        }
        let token = self.listen.map(|address| token(address.ip())).transpose()?.flatten();
        let stated = self.journal.or(config.journal.clone());
        if self.check {
            let (tools, warnings) = proxy::check(config).await?;
            warnings.lines().for_each(|line| say(&format!("warning: {}", text::line(&line))));
            return Ok(if json { text::json(&tools)? } else { terminal::policies(&tools) });
        }

        let journal = place::create(stated.as_deref()).await?;
        let upkeep = keep_up(journal.clone(), config.scope.clone(), stated.is_none());
        let serve = async {
            let Some(address) = self.listen else { return proxy::stdio(config, journal).await };
            let listener = (TcpListener::bind(address).await)
                .map_err(|error| format!("cannot listen on {address}: {error}"))?;
            let url = format!("Listening on http://{}/mcp", listener.local_addr()?);
            proxy::http(config, journal, (listener, token), || say(&url)).await
        };
        tokio::select! {
            served = serve => served?,
            signalled = termination() => signalled?,
            () = upkeep => {}
        }
        Ok(String::new())
    }
}

fn say(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}

fn token(address: IpAddr) -> Result<Option<String>> {
    match env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().trim().to_owned()) {
        None if address.is_loopback() => Ok(None),
        None => Err(format!(
            "anyone who can reach {address} could call the tools; set a token in {TOKEN_VARIABLE}, \
             or give only a port"
        )
        .into()),
        Some(token) if token.len() < SHORTEST_TOKEN => {
            Err(format!("{TOKEN_VARIABLE} needs {SHORTEST_TOKEN} characters or more").into())
        }
        token => Ok(token),
    }
}

/// Closes the runs of proxies that were killed, which makes doubts of the writes that they were at.
async fn keep_up(journal: Journal, scope: String, prunes: bool) {
    let mut must_prune = prunes;
    loop {
        let open = journal.runs().scope(&scope).status(RunStatus::Running);
        for run in open.status(RunStatus::Interrupted).await.unwrap_or_default() {
            match journal.close(&run.id).await {
                Ok(_) | Err(Stop::Busy) => {}
                Err(stop) => {
                    tracing::warn!(target: "resilience", "cannot close {}: {stop}", run.id)
                }
            }
        }
        if std::mem::take(&mut must_prune)
            && let Err(error) = journal.prune(KEPT).await
        {
            tracing::warn!(target: "resilience", "cannot prune the journal: {error}");
        }
        tokio::time::sleep(UPKEEP_INTERVAL).await;
    }
}

/// Ending by ourselves ends the servers too, and records the calls that were under way.
async fn termination() -> io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            interrupted = tokio::signal::ctrl_c() => interrupted,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}
