//! Turns a candidate and its arguments into what the gate is asked.

use std::borrow::Cow;

use foldhash::HashMap;
use resilience_rules::{Effect, Hold};
use serde_json::value::RawValue;

use super::request::Call;
use crate::id::Id;
use crate::toolbox::Candidate;
use crate::write::{Claim, Intent, Purpose};

/// The intent to run `tool`, as if it had been called directly. Its widest claim comes last.
pub(super) fn intent<'a>(
    call: &Call<'a>,
    tool: &'a Candidate,
    arguments: Cow<'a, str>,
) -> Intent<'a> {
    let (caller, canonical) = (call.caller, tool.canonical(&arguments));
    let (of_owner, digest) = (caller.owner.and(tool.name()), Id::digest(&canonical));
    // All bare calls count as one caller, so by default one's doubt must not close a tool for the rest.
    let hold = match &caller.requester.run {
        _ if tool.effect == Effect::Read => Hold::None,
        Some(_) => tool.hold,
        None => tool.options.hold.unwrap_or(Hold::Call),
    };
    let key = key(tool, of_owner, &canonical);
    // The doubt of a call that left out an optional key holds back calls with a key too.
    let minds_keyless_calls = key.is_some() && hold == Hold::Tool && has_optional_key(tool);
    let on_tool = || match &tool.spec().hooks.subject {
        Some(subject) => Claim::on_tool(of_owner.and("subject").and(&subject(&canonical))),
        None => Claim::on_tool(of_owner),
    };
    Intent {
        purpose: Purpose::Call,
        requester: &caller.requester,
        step: call.step,
        id: Id::random(),
        own: call.resumes,
        called: tool.name(),
        asked: Id::of(&[tool.name()]).with(digest),
        tool: tool.name(),
        arguments,
        digest,
        effect: tool.effect,
        family: tool.options.verify.then_some(of_owner),
        compensable: tool.options.compensate,
        settling: tool.settling_time(),
        claims: match (key, hold) {
            (Some(key), _) => vec![key],
            (None, Hold::Tool) => vec![Claim::on_call(of_owner, digest), on_tool()],
            (None, Hold::Call) => vec![Claim::on_call(of_owner, digest)],
            (None, Hold::None) => Vec::new(),
        },
        watched: minds_keyless_calls.then(on_tool),
        verified: Vec::new(),
        can_wait: true,
        is_belated: false,
    }
}

/// Makes `next` an alternative of the call that `last` belongs to, with the claims of its `path`.
pub(super) fn continue_from<'a>(last: &mut Intent<'a>, mut next: Intent<'a>, path: &[Claim]) {
    next.claims.retain(|claim| !path.contains(claim));
    next.claims.extend(path);
    let (own, called, asked) = (last.own, last.called, last.asked);
    let verified = std::mem::take(&mut last.verified);
    *last = Intent { purpose: Purpose::Alternative, own, called, asked, verified, ..next };
}

fn key(tool: &Candidate, of_owner: Id, canonical: &str) -> Option<Claim> {
    let names = Some(&tool.options.key).filter(|names| !names.is_empty())?;
    let fields: HashMap<String, &RawValue> = serde_json::from_str(canonical).unwrap_or_default();
    // An optional key that was left out identifies nothing. One with a default still does.
    let schema = tool.spec().parameters.schema();
    let is_given = |name: &String| {
        fields.contains_key(name) || !schema["properties"][name]["default"].is_null()
    };
    let values = names.iter().map(|name| fields.get(name).map_or("", |value| value.get()));
    names.iter().any(is_given).then(|| Claim::on_key(of_owner, values))
}

fn has_optional_key(tool: &Candidate) -> bool {
    let required = tool.spec().parameters.schema()["required"].as_array();
    !required.into_iter().flatten().any(|name| tool.options.key.iter().any(|key| name == key))
}
