//! What a tool does to the world, where the configuration does not say.

use std::sync::Arc;

use resilience_rules::Options;

use super::config::Setting;
use super::remote::Remote;
use super::subject::Subject;
use crate::{Effect, Hold};

/// The options that stand in for a missing `effect`. They go by the server's own name for the tool,
/// since a prefix hides its verb.
///
/// By default `readOnlyHint` is believed unless the name clearly acts, and `idempotentHint` is not.
pub(super) fn implied(remote: &Remote, is_stated: impl Fn(&str) -> bool) -> Vec<Setting> {
    if is_stated("effect") {
        return Vec::new();
    }
    let by_name = Options { name: remote.listed.remote_name.clone(), ..Options::default() };
    let trust = remote.server.entry.trusts_annotations;
    let claimed = remote
        .listed
        .claimed_effect
        .filter(|claimed| trust.unwrap_or(*claimed == Effect::Read && !by_name.clearly_acts()));
    let owns_up =
        remote.listed.entry["annotations"]["readOnlyHint"] == false && trust != Some(false);
    let suits_a_write = ["key", "verify", "compensate", "hold"].into_iter().any(&is_stated);
    let (effect, word) = match claimed.filter(|_| !suits_a_write) {
        Some(Effect::Read) => (Effect::Read, "read"),
        Some(_) => (Effect::Idempotent, "idempotent"),
        None if by_name.clearly_acts() => (Effect::Write, "write"),
        None if by_name.is_harmless() && !owns_up && !suits_a_write => (Effect::Read, "read"),
        None if is_stated("hold") => return Vec::new(),
        None => return vec![Setting::implied("hold", "call", |tool| tool.hold(Hold::Call))],
    };
    vec![Setting::implied("effect", word, move |tool| tool.effect(effect))]
}

/// Narrows the hold of a write that would hold its whole tool for want of a `hold` or a `key`.
pub(super) fn narrowed_hold(remote: &Remote, settings: &[Setting]) -> Option<Setting> {
    let find = |option: &str| settings.iter().find(|setting| setting.option == option);
    if find("effect")?.written != "write" || find("hold").or(find("key")).is_some() {
        return None;
    }
    let subject = Arc::new(Subject::in_schema(&remote.listed.schema)?);
    let written = format!("same {}", subject.parameters().join(" and "));
    Some(Setting::implied("hold", written, move |tool| {
        let subject = Arc::clone(&subject);
        tool.hold_by(move |arguments| subject.of(arguments))
    }))
}
