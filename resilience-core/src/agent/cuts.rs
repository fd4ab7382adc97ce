//! The whole texts of a conversation's cut results, from which the built-in pager answers.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::arguments::Limits;
use crate::call::Outcome;
use crate::call::pager::Query;
use crate::error::Signal;
use crate::model::ToolCall;
use crate::secrets::scrub_secrets;
use crate::toolbox::Toolbox;

/// Beyond this the oldest texts go. The latest always stays.
const KEPT_BYTES: usize = 64 << 20;

/// Only their number is saved. A resumed run gets its own texts back as it replays its steps.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Cuts {
    count: u32,
    #[serde(skip)]
    kept: VecDeque<Uncut>,
}

#[derive(Clone)]
struct Uncut {
    number: u32,
    text: Arc<str>,
    limit: usize,
}

impl Cuts {
    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// With a search it is on offer from the start, so that the list of tools never changes.
    pub(super) fn offer_pager(&self, tools: &Toolbox) -> bool {
        !self.is_empty() || tools.0.deferral.is_some()
    }

    /// Keeps the whole text of an outcome that was cut to `limit`. Returns the note for the model.
    pub(super) fn keep(&mut self, outcome: &Outcome, limit: usize, pager: &str) -> String {
        let Some(text) = outcome.uncut_text() else {
            return "\n[The rest was too large to keep. To see it, ask the tool for less.]"
                .to_owned();
        };
        self.count = self.count.saturating_add(1);
        let mut bytes = text.len() + self.kept.iter().map(|kept| kept.text.len()).sum::<usize>();
        while let Some(oldest) = self.kept.pop_front_if(|_| bytes > KEPT_BYTES) {
            bytes -= oldest.text.len();
        }
        self.kept.push_back(Uncut { number: self.count, text: text.into(), limit });
        format!("\n[To read or search the rest, call `{pager}` with `result` {}.]", self.count)
    }

    /// Answers a call of the pager, and leaves its arguments repaired.
    pub(super) fn answer(&self, call: &mut ToolCall, limits: &Limits) -> Outcome {
        let answer = Query::read(&call.arguments, limits).and_then(|(query, repaired)| {
            call.arguments = repaired;
            match self.kept.iter().find(|kept| kept.number == query.result) {
                // A secret may have been registered since, and a page must not show half of it.
                Some(kept) => query.answer(&scrub_secrets(&kept.text), kept.limit),
                None if query.result <= self.count => {
                    Err("The rest of that result is no longer kept.".to_owned())
                }
                None if self.is_empty() => Err("No result has been cut.".to_owned()),
                None => Err(format!("There is no such result. The last is {}.", self.count)),
            }
        });
        answer.map_or_else(|why| Outcome::refusal(Signal::InvalidInput, why), Outcome::of_text)
    }
}

/// A conversation equals its saved copy.
impl PartialEq for Cuts {
    fn eq(&self, other: &Self) -> bool {
        self.count == other.count
    }
}

impl fmt::Debug for Cuts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cuts").field("count", &self.count).finish_non_exhaustive()
    }
}
