//! The cases of `replies.jsonl`, each through an agent and a real client.

use std::collections::{BTreeMap, HashMap};

use resilience::{AgentBuilder, Signal, Stop, Stopped};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::desk::{Desk, agent};
use crate::fixtures::{anthropic, gemini, openai};
use crate::server::{Response, Server};

const MARKUP: [&str; 8] = [
    "<tool_call",
    "</tool_call",
    "<function=",
    "<invoke",
    "[TOOL_CALLS]",
    "[ARGS]",
    "<|",
    "\"arguments\"",
];

#[derive(Deserialize)]
struct Case {
    id: String,
    kind: String,
    protocol: String,
    stream: bool,
    #[serde(default)]
    typed: bool,
    replies: Vec<Scripted>,
    expect: Expected,
}

#[derive(Clone, Deserialize)]
struct Scripted {
    status: u16,
    headers: HashMap<String, String>,
    body: String,
    #[serde(default)]
    skip_if_ran: bool,
}

#[derive(Deserialize)]
struct Expected {
    answer_has: Vec<String>,
    answer_lacks: Vec<String>,
    stops: bool,
    signal: Option<Signal>,
    calls: Option<Vec<Value>>,
    max_calls: Option<usize>,
    max_requests: usize,
}

async fn serve(replies: Vec<Scripted>, desk: Desk) -> Server {
    let mut next = 0;
    Server::answering(move || {
        while replies.get(next).is_some_and(|reply| reply.skip_if_ran && !desk.calls().is_empty()) {
            next += 1;
        }
        let Scripted { status, headers, body, .. } = &replies[next.min(replies.len() - 1)];
        next += 1;
        let response = Response::new(*status, body.as_str());
        headers.iter().fold(response, |response, (name, value)| response.header(name, value))
    })
    .await
}

async fn answer(case: &Case, builder: AgentBuilder, desk: &Desk) -> Result<String, Stopped> {
    if case.typed {
        let agent = builder.output::<BTreeMap<String, bool>>().build().unwrap();
        return Ok(json!(desk.watch(agent.run("Go on."), case.stream).await?.output).to_string());
    }
    Ok(desk.watch(builder.build().unwrap().run("Go on."), case.stream).await?.output)
}

async fn passes(case: &Case) -> Result<(), String> {
    let desk = Desk::default();
    let server = serve(case.replies.clone(), desk.clone()).await;
    let builder = match case.protocol.as_str() {
        "anthropic" => agent(anthropic(&server)),
        "gemini" => agent(gemini(&server)),
        _ => agent(openai(&server)),
    };
    let result = answer(case, builder, &desk).await;
    let (expect, calls, streamed) = (&case.expect, desk.calls(), desk.streamed());
    let reads_well = |text: &str| {
        expect.answer_has.iter().all(|part| text.contains(part))
            && !expect.answer_lacks.iter().any(|part| text.contains(part))
    };
    let ends_well = match &result {
        Ok(answer) => {
            !expect.stops && reads_well(answer) && (!case.stream || reads_well(&desk.screen()))
        }
        Err(stopped) => {
            let has =
                |signal| matches!(&stopped.reason, Stop::Model(error) if error.signal() == signal);
            expect.stops && expect.signal.is_none_or(has)
        }
    };
    let is_right = ends_well
        && expect.calls.as_ref().is_none_or(|expected| *expected == calls)
        && expect.max_calls.is_none_or(|most| calls.len() <= most)
        && server.requests() <= expect.max_requests
        && (case.kind.ends_with("neighbour") || !MARKUP.iter().any(|mark| streamed.contains(mark)));
    let (result, requests) = (result.map_err(|stopped| stopped.to_string()), server.requests());
    is_right.then_some(()).ok_or_else(|| {
        format!(
            "{}: {result:?} after {requests} requests, {calls:?}, streamed {streamed:?}",
            case.id
        )
    })
}

#[tokio::test]
async fn every_scripted_reply_is_handled() {
    let mut failures = Vec::new();
    for line in include_str!("../cases/replies.jsonl").lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        failures.extend(passes(&case).await.err());
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
