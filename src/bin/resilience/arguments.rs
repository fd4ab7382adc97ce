//! What people type.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use resilience::journal::RunStatus;
use serde_json::value::RawValue;

use crate::proxy::Proxy;

/// Protects MCP servers. Reads a journal of runs, settles its doubts and decides on its approvals.
#[derive(Parser)]
#[command(name = "resilience", version)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) job: Job,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum Job {
    /// Stand between MCP clients and servers, with timeouts, retries, approval and no repeated write
    Proxy(Proxy),
    #[command(flatten)]
    Journal(Command),
}

#[derive(Args)]
pub(crate) struct File {
    /// The journal's file or its postgres:// URL, a proxy's file, or `proxy` for one that has none
    pub(crate) journal: PathBuf,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the runs, oldest first
    Runs {
        #[command(flatten)]
        file: File,
        /// Only those that are running, suspended, interrupted, stopped, closed, rolling-back, rolled-back or finished
        #[arg(long, value_parser = status, value_delimiter = ',')]
        status: Vec<RunStatus>,
        /// Only the first so many
        #[arg(long, value_name = "COUNT")]
        limit: Option<usize>,
        /// Go on after this run, the last of the page before
        #[arg(long, value_name = "RUN")]
        after: Option<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Show the steps and writes of one run
    Show {
        #[command(flatten)]
        file: File,
        /// The run's id, or the beginning of a generated one
        run: String,
        /// Print one self-contained page with a timeline, as in `--html > run.html`
        #[arg(long, conflicts_with = "json")]
        html: bool,
    },
    /// List the writes that may have happened
    Doubts(File),
    /// Say whether a write in doubt happened, or its compensation if that is in doubt
    Settle {
        #[command(flatten)]
        file: File,
        /// The write's id, or its beginning
        write: String,
        /// What you found out
        #[arg(ignore_case = true)]
        finding: Finding,
        /// What the tool would have returned. A repeat of the call and its compensation get this
        #[arg(long, value_name = "JSON", value_parser = json, allow_hyphen_values = true)]
        result: Option<Box<RawValue>>,
    },
    /// List the calls that await a decision
    Approvals(File),
    /// Let a call run once, when its run is resumed
    Approve {
        #[command(flatten)]
        call: Call,
        /// Run it with these arguments instead, as a whole JSON object
        #[arg(long, value_name = "JSON", value_parser = json)]
        edit: Option<Box<RawValue>>,
    },
    /// Refuse a call
    Deny {
        #[command(flatten)]
        call: Call,
        /// What the model is told
        #[arg(long)]
        reason: Option<String>,
    },
    /// End a run for good, and undo nothing
    Close {
        #[command(flatten)]
        file: File,
        /// The run's id, or the beginning of a generated one
        run: String,
    },
    /// Delete the runs that are over and left no doubt. Their keys go with them
    Prune {
        #[command(flatten)]
        file: File,
        /// Only those that ended at least this long ago, such as 30d
        #[arg(long, value_name = "AGE", value_parser = age)]
        older_than: Duration,
    },
    /// Sum up each tool and model, and suggest its timeout and retries
    Stats {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        filter: Filter,
    },
}

#[derive(Args)]
pub(crate) struct Filter {
    /// Only the runs of this scope
    #[arg(long)]
    pub(crate) scope: Option<String>,
    /// Only the runs that started within this time, such as 12h or 7d
    #[arg(long, value_name = "AGE", value_parser = age)]
    pub(crate) since: Option<Duration>,
    /// Only the runs that started longer ago than this
    #[arg(long, value_name = "AGE", value_parser = age)]
    pub(crate) older_than: Option<Duration>,
}

#[derive(Args)]
pub(crate) struct Call {
    #[command(flatten)]
    pub(crate) file: File,
    /// The run's id, or the beginning of a generated one
    pub(crate) run: String,
    /// The step that `approvals` lists
    pub(crate) step: u64,
    /// Who decides, for the record
    #[arg(long, value_name = "NAME")]
    pub(crate) by: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Finding {
    Happened,
    #[value(alias = "did_not_happen")]
    DidNotHappen,
}

impl Command {
    pub(crate) fn file(&self) -> &File {
        match self {
            Self::Runs { file, .. }
            | Self::Show { file, .. }
            | Self::Doubts(file)
            | Self::Settle { file, .. }
            | Self::Approvals(file)
            | Self::Approve { call: Call { file, .. }, .. }
            | Self::Deny { call: Call { file, .. }, .. }
            | Self::Close { file, .. }
            | Self::Prune { file, .. }
            | Self::Stats { file, .. } => file,
        }
    }
}

fn status(text: &str) -> serde_json::Result<RunStatus> {
    serde_json::from_value(text.trim().to_lowercase().replace(['-', ' '], "_").into())
}

fn json(text: &str) -> Result<Box<RawValue>, String> {
    serde_json::from_str(text).map_err(|error| {
        format!("it is not JSON ({error}); plain text needs quotes that reach us, as in '\"sent\"'")
    })
}

fn age(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    // Taking months for minutes would prune nearly everything.
    if let Some(number) = text.strip_suffix('m').map(str::trim_end)
        && number.parse::<f64>().is_ok()
    {
        return Err(format!("write {number}min or {number}months"));
    }
    humantime::parse_duration(&text).map_err(|error| format!("{error}; write it like 12h or 30d"))
}
