//! The `resilience` command, which is a proxy for MCP servers, reads a journal and records what
//! people decide.

mod arguments;
mod commands;
mod html;
mod nesting;
mod place;
mod proxy;
mod records;
mod stats;
mod suggest;
mod terminal;
mod text;
mod timeline;

use std::error::Error;
use std::io::{self, ErrorKind, Write as _};
use std::process::ExitCode;

use clap::Parser;
use resilience::mcp::proxy::Mistakes;

use self::arguments::{Arguments, Job};

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let mistakes = error.downcast_ref().map(|all: &Mistakes| all.lines().collect());
            for line in mistakes.unwrap_or_else(|| vec![error.to_string()]) {
                let _ = writeln!(io::stderr(), "error: {}", text::line(&line));
            }
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { job, json }: Arguments) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let output = match job {
        Job::Proxy(proxy) => runtime.block_on(proxy.run(json)),
        Job::Journal(command) => runtime.block_on(commands::perform(command, json)),
    };
    // A thread that reads standard input cannot be interrupted.
    runtime.shutdown_background();
    let output = output?;
    let mut stdout = io::stdout().lock();
    match stdout.write_all(output.as_bytes()).and_then(|()| stdout.flush()) {
        // The reader has all that it wants, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written.map_err(|error| format!("cannot write the output: {error}"))?),
    }
}
