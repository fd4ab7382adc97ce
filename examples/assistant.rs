//! Answers a question with a real model and real tools, and prints a trace of the run.
//!
//! ```sh
//! export OPENAI_BASE_URL=http://localhost:11434/v1 OPENAI_API_KEY=none MODEL=qwen3
//! cargo run --example assistant -- "What is 1234 times 5678?"
//! ```
//!
//! The model may read the files under the current directory, except hidden ones.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};

use anyhow::{Context, ensure};
use resilience::providers::OpenAi;
use resilience::{Agent, Classify, tool, toolbox};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::fs;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error, Classify)]
enum Error {
    #[error("the result is not a finite number")]
    #[classify(invalid_input)]
    NotFinite,
    #[error("there is nothing at {0}")]
    #[classify(not_found, hint = "Call list_files to see what there is.")]
    Missing(String),
    #[error("{0} is hidden, or outside the current directory")]
    #[classify(rejected)]
    OffLimits(String),
    #[error("{0} is not a file of at most 1 MiB")]
    #[classify(invalid_input)]
    Unreadable(String),
    #[error(transparent)]
    #[classify(transparent)]
    Io(#[from] io::Error),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

/// Do arithmetic on two numbers.
#[tool(effect = read)]
async fn calculate(operation: Operation, a: f64, b: f64) -> Result<String, Error> {
    let result = match operation {
        Operation::Add => a + b,
        Operation::Subtract => a - b,
        Operation::Multiply => a * b,
        Operation::Divide => a / b,
        Operation::Power => a.powf(b),
    };
    if result.is_finite() { Ok(result.to_string()) } else { Err(Error::NotFinite) }
}

/// Get today's date and the time, in UTC.
#[tool(effect = read)]
async fn current_time() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// List the files in a directory.
#[tool(effect = read, max_output = 4000)]
async fn list_files(
    /// A relative path. Default: the current directory.
    directory: Option<String>,
) -> Result<Vec<String>, Error> {
    let mut entries = fs::read_dir(locate(directory.as_deref().unwrap_or(".")).await?).await?;
    let mut names = Vec::new();
    while let Some(entry) = entries.next_entry().await? {
        if !is_hidden(entry.file_name().as_ref()) {
            let slash = if entry.file_type().await?.is_dir() { "/" } else { "" };
            names.push(format!("{}{slash}", entry.file_name().display()));
        }
    }
    names.sort();
    Ok(names)
}

/// Read a text file.
#[tool(effect = read, max_output = 4000)]
async fn read_file(
    /// A relative path.
    path: &str,
) -> Result<String, Error> {
    let file = locate(path).await?;
    let metadata = fs::metadata(&file).await?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(Error::Unreadable(path.to_owned()));
    }
    Ok(String::from_utf8_lossy(&fs::read(file).await?).into_owned())
}

/// Follows links and `..` first, so that neither leads out of the current directory.
async fn locate(path: &str) -> Result<PathBuf, Error> {
    let real = fs::canonicalize(path).await.map_err(|_| Error::Missing(path.to_owned()))?;
    match real.strip_prefix(fs::canonicalize(".").await?) {
        Ok(inside) if !is_hidden(inside) => Ok(real),
        _ => Err(Error::OffLimits(path.to_owned())),
    }
}

/// Files such as `.env` hold keys.
fn is_hidden(path: &Path) -> bool {
    path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let question = Vec::from_iter(env::args().skip(1)).join(" ");
    ensure!(!question.is_empty(), "usage: cargo run --example assistant -- \"QUESTION\"");
    let model = OpenAi::from_env(env::var("MODEL").context("MODEL is not set")?)?;

    let agent = Agent::builder(model)
        .tools(toolbox![calculate, current_time, list_files, read_file])
        .system("Use the tools to find facts and to calculate. Answer briefly.")
        .build()?;

    println!("> {question}");
    let answer = agent.run(question).on_event(|event| println!("  {event}")).await?;
    println!("{}", answer.output);
    Ok(())
}
