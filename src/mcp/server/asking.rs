//! Asks a client's user to approve a call.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, ElicitationSchema, InputRequest, InputRequiredResult, ServerRequest,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::{Approval, Decision, Id, Timestamp, hide_secrets};

/// Starts each `requestState` of ours. Any other is left to whoever wraps the session.
const STATE: &str = "resilience/approval:";

/// The key of our question among the `inputRequests`.
const QUESTION: &str = "approval";

/// How long, and how many, questions to anonymous callers stay open.
const TICKET_LIFETIME: Duration = Duration::from_secs(600);
const MAX_TICKETS: usize = 10_000;

pub(super) enum Answer {
    Decided(Decision),
    /// The client has to ask its user, and then make the call again.
    Later(InputRequiredResult),
    /// The client cannot ask, or its user has put the question away.
    None,
}

/// Gets the user's answer in the way of the request's revision.
///
/// `state` gives a name for this request for approval, which cannot be guessed and serves once.
pub(super) async fn ask(
    approval: &Approval,
    state: impl Future<Output = String>,
    request: &RequestContext<RoleServer>,
) -> Answer {
    let modes = request.client_capabilities().and_then(|client| client.elicitation);
    if !modes.is_some_and(|modes| modes.supports_form()) {
        return Answer::None;
    }
    let question = ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!("Run `{}` with these arguments?\n{}", approval.tool, shown(approval)),
        requested_schema: ElicitationSchema::new(BTreeMap::new()),
    });
    if request.protocol_version().is_some_and(|version| !version.has_initialize()) {
        let questions = [(QUESTION.to_owned(), InputRequest::Elicitation(question))].into();
        let state = format!("{STATE}{}", state.await);
        return Answer::Later(InputRequiredResult::new(Some(questions), Some(state)));
    }
    match request.peer.send_request(ServerRequest::ElicitRequest(question)).await {
        Ok(ClientResult::ElicitResult(result)) => answer_in(&result),
        _ => Answer::None,
    }
}

/// The state of ours that `call` brings back, with the answer if it has one.
pub(super) fn brought_back(call: &CallToolRequestParams) -> Option<(String, Option<Answer>)> {
    let state = call.request_state.as_ref()?.strip_prefix(STATE)?;
    let response = call.input_responses.as_ref().and_then(|responses| responses.get(QUESTION));
    let result = response.and_then(|response| ElicitResult::deserialize(response).ok());
    Some((state.to_owned(), result.as_ref().map(answer_in)))
}

pub(super) fn invalid_state() -> ErrorData {
    let why = "the `requestState` is not for this call, has been used or has expired; \
               make the call again without it";
    ErrorData::invalid_params(why, None)
}

fn answer_in(result: &ElicitResult) -> Answer {
    match result.action {
        ElicitationAction::Accept => Answer::Decided(Decision::Approve),
        ElicitationAction::Decline => Answer::Decided(Decision::Deny("The user declined.".into())),
        _ => Answer::None,
    }
}

/// The arguments, without characters that are invisible or would reorder the text around them.
fn shown(approval: &Approval) -> String {
    let mut shown = String::new();
    for letter in hide_secrets(&approval.arguments).chars() {
        // Rust escapes a combining mark only at the start of a string.
        match letter.is_ascii() || format!("a{letter}").escape_debug().count() == 2 {
            true => shown.push(letter),
            false => shown.extend(letter.escape_unicode()),
        }
    }
    shown
}

/// The open questions to anonymous callers, who have no run to keep them in. Oldest first.
#[derive(Default)]
pub(super) struct Tickets(Mutex<VecDeque<Ticket>>);

struct Ticket {
    /// The fingerprint of its state and of the call.
    call: Id,
    expires: Timestamp,
}

impl Tickets {
    pub(super) async fn issue(&self, approval: &Approval) -> String {
        let (mut open, state) = (self.0.lock().await, Id::random().to_string());
        if open.len() == MAX_TICKETS {
            open.pop_front();
        }
        let latest = Timestamp::now().after(TICKET_LIFETIME);
        let expires = approval.expires.map_or(latest, |expires| expires.min(latest));
        open.push_back(Ticket { call: fingerprint(&state, approval), expires });
        state
    }

    /// Uses up the ticket `state`, if it was issued for this very call.
    pub(super) async fn redeem(&self, state: &str, approval: &Approval) -> bool {
        let (mut open, call) = (self.0.lock().await, fingerprint(state, approval));
        let found = open.iter().position(|ticket| ticket.call == call);
        let ticket = found.and_then(|position| open.remove(position));
        ticket.is_some_and(|ticket| Timestamp::now() < ticket.expires)
    }
}

fn fingerprint(state: &str, approval: &Approval) -> Id {
    Id::of(&[state, &approval.tool, &approval.arguments])
}
