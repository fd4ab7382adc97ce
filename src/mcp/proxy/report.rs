//! What `--check` finds.

use serde::Serialize;

use super::assembly::Offer;
use super::upstream::SILENCE;
use crate::Effect;

/// A tool, with the options in force.
#[derive(Debug, Serialize)]
pub struct Checked {
    /// What clients call it.
    pub tool: String,
    /// The server that has it.
    pub server: String,
    /// What a call is taken to do.
    pub effect: Effect,
    /// Each option, as in `retry = 2`.
    pub policy: Vec<String>,
}

impl Checked {
    pub(super) fn of(offer: &Offer) -> Self {
        let is_shown = |option: &str| !["name", "description", "effect", "offer"].contains(&option);
        let shown = offer.settings.iter().filter(|setting| is_shown(&setting.option));
        let mut policy: Vec<_> = shown.map(ToString::to_string).collect();
        if offer.stated("hold").is_none()
            && offer.stated("key").is_none()
            && offer.tool.effect() == Effect::Write
        {
            policy.insert(0, "hold = tool".to_owned());
        }
        if offer.stated("timeout").is_none() {
            policy.push(format!("timeout = {}s without progress", SILENCE.as_secs()));
        }
        if !offer.is_offered {
            policy = vec!["offer = false".to_owned()];
        }
        let server = offer.remote.server.entry.name.clone();
        Self { tool: offer.name.clone(), server, effect: offer.tool.effect(), policy }
    }
}
