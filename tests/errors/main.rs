//! Classification of failures, and what may be said about them.

mod cases;
mod credentials;
mod derive;
mod dispatch;
mod endings;
mod erased;
mod feedback;
mod phrases;
mod responses;
mod secrets;
mod sockets;
mod steps;
mod waits;

use http::{HeaderMap, HeaderName};
use resilience::ToolError;

fn reply(status: u16, headers: &[(&str, &str)], body: &str) -> ToolError {
    let parse = |&(name, value): &(&str, &str)| {
        (name.parse::<HeaderName>().unwrap(), value.parse().unwrap())
    };
    ToolError::from_http(status, &headers.iter().map(parse).collect::<HeaderMap>(), body)
}

/// How a write that failed this way has ended, as `Debug` shows it.
fn ending(error: &ToolError) -> String {
    let debug = format!("{error:?}");
    debug.rsplit("ending: ").next().unwrap().split(',').next().unwrap().to_owned()
}

/// Everything that an error can put into a prompt, a log or a journal.
fn every_text(error: &ToolError) -> String {
    let journal = serde_json::to_string(error).unwrap();
    format!("{error}\n{error:?}\n{}\n{:?}\n{journal}", error.feedback(), error.hint())
}

fn random_text(rng: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}
