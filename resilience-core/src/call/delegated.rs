//! Words the call of a sub-agent, whose work the run's logic does in place of a function.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::outcome::{Degraded, Outcome};
use super::request::Call;
use crate::error::Signal;
use crate::event::EventKind;
use crate::id::Id;
use crate::model::Usage;
use crate::output::Output;
use crate::policy::CallState;
use crate::secrets::{hide_secrets, scrub_secrets};
use crate::toolbox::Toolbox;

/// What a sub-agent hands back to its parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handback {
    /// Its answer, or why it has none.
    pub(crate) text: String,
    pub(crate) failure: Option<Signal>,
    pub(crate) degraded: Option<Degraded>,
    pub(crate) task: Delegated,
}

/// What a resumed run has to know of a sub-agent's task that it skips.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delegated {
    pub(crate) usage: Usage,
    /// How often it called each tool that has a cap.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) calls_of: BTreeMap<String, u32>,
    /// The doubts that the run had met by its end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) doubts: Vec<Id>,
}

impl Toolbox {
    pub(crate) fn announce(&self, call: &Call<'_>, state: &mut CallState<'_>) {
        let name = self.find(call.name).map_or(call.name, |tool| tool.name());
        let arguments = hide_secrets(call.arguments).into_owned();
        state.emit(name, EventKind::Called { arguments });
    }

    pub(crate) fn hand_back(
        &self,
        call: &Call<'_>,
        handback: Handback,
        state: &mut CallState<'_>,
    ) -> Outcome {
        let Handback { text, failure, degraded, task } = handback;
        let tool = self.find(call.name);
        let (name, limit) =
            (tool.map_or(call.name, |tool| tool.name()), self.0.defaults.max_output);
        let mut outcome = match failure {
            Some(signal) => Outcome::refusal(signal, text),
            None => {
                let mut output = Output::plain(text);
                tool.into_iter().for_each(|tool| _ = self.hide(call, tool, &mut output, true));
                Outcome::success(name, output, &[degraded], None)
            }
        };
        if let Some(limit) = limit {
            outcome.cut(0..outcome.text().len(), limit);
        }
        let read = tool.and_then(|tool| tool.read(call.arguments, self.limits()).ok()?.ok());
        let details = outcome.details_mut();
        if let Some(read) = read.filter(|read| !read.repairs.is_empty()) {
            details.arguments = Some(scrub_secrets(&read.text).into_owned());
            details.repairs = read.repairs;
        }
        details.name = (name != call.name).then(|| name.to_owned());
        details.delegated = Some(task);
        state.emit(name, outcome.event());
        outcome
    }
}

impl Outcome {
    /// What came of a sub-agent's task, if this is its outcome.
    pub(crate) fn delegated(&self) -> Option<&Delegated> {
        self.details()?.delegated.as_ref()
    }
}
