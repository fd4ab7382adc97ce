//! Whose run it is. Only the agent or the runner that started a run may go on with it.

use xxhash_rust::xxh3::xxh3_64;

use super::stop::Stop;
use super::worker::Worker;
use crate::journal::{Outline, RunRecord};
use crate::tool::Tool;

impl Worker {
    /// Marks a new run as its own.
    pub(super) fn sign(&self, run: &mut RunRecord) {
        run.agent.clone_from(&self.name);
        run.origin.outline = self.outline().filter(|_| self.name.is_none());
    }

    /// Refuses a run of another agent. One that format 1 stored does not say whose it is.
    pub(crate) fn recognise(&self, run: &RunRecord) -> Result<(), Stop> {
        let whose = match (&run.agent, &run.origin.outline) {
            (Some(agent), _) if run.agent != self.name => format!("`{agent}`"),
            (None, Some(then)) if self.outline().is_some_and(|now| !resembles(&now, then)) => {
                "another agent, or to this one before it was changed; \
                 an agent keeps its runs through changes only if it has a `name`"
                    .to_owned()
            }
            _ => return Ok(()),
        };
        Err(Stop::Diverged(format!("`{}` belongs to {whose}", run.id)))
    }

    /// The tools that `run` is left with, if its agent had no name and this one has more.
    pub(super) fn tools_allowed_in(&self, run: &RunRecord) -> Option<Vec<String>> {
        let then = run.origin.outline.as_ref()?;
        let had = |name: &&str| then.tools.binary_search(&fingerprint(name)).is_ok();
        let names = || self.tools.tools().map(Tool::name);
        names().any(|name| !had(&name)).then(|| names().filter(had).map(str::to_owned).collect())
    }

    /// A workflow has none, since its code says which tools it calls.
    fn outline(&self) -> Option<Outline> {
        self.models.as_ref()?;
        let mut tools = Vec::from_iter(self.tools.tools().map(|tool| fingerprint(tool.name())));
        tools.sort_unstable();
        Some(Outline { system: fingerprint(self.system.as_deref().unwrap_or_default()), tools })
    }
}

/// A deploy may have reworded the prompt, or added and removed tools.
fn resembles(now: &Outline, then: &Outline) -> bool {
    let is_related = now.tools.is_empty()
        || then.tools.is_empty()
        || now.tools.iter().any(|tool| then.tools.binary_search(tool).is_ok());
    now.tools == then.tools || now.system == then.system && is_related
}

fn fingerprint(text: &str) -> u32 {
    xxh3_64(text.as_bytes()) as u32
}
