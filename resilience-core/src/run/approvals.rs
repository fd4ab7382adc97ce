//! Gets a run's calls approved, and lets messages in while they wait.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::host::Host;
use super::logic::{Run, ToolStep, unexpected};
use super::request::{Performed, Request};
use super::stop::Stop;
use crate::approval::{Approval, Decision, Terms};
use crate::call::Outcome;
use crate::error::{Signal, ToolError};
use crate::id::Id;
use crate::journal::{Note, Posted, Response, Taken};
use crate::model::ToolCall;
use crate::sync::lock;

/// What a run's logic knows of its approvals. A replay builds it up again.
#[derive(Default)]
pub(super) struct Approvals {
    /// The calls that need approval and have not run, by their name and arguments as written.
    asked: BTreeMap<Id, Asked>,
    /// The decisions that the host has given and no call has used, and whether each was replayed.
    unused: HashMap<Id, (Decision, bool)>,
    /// How many decisions on each request have been used.
    used: HashMap<Id, u32>,
    /// The requests that were found undecided since the last message.
    undecided: Vec<(Approval, u32)>,
    /// How things stood at the next message, if that was taken before the run was resumed.
    replayed: Option<Taken>,
    messages_taken: usize,
}

/// A request for approval, before it has a step.
#[derive(Clone)]
struct Asked {
    tool: String,
    arguments: String,
    terms: Terms,
}

impl Asked {
    fn of(outcome: &Outcome) -> Option<Self> {
        let (tool, arguments, terms) = outcome.awaiting_approval()?;
        Some(Self { tool: tool.to_owned(), arguments: arguments.to_owned(), terms })
    }

    /// Calls that differ only in spelling share it.
    fn id(&self) -> Id {
        Id::of(&[&self.tool, &self.arguments])
    }
}

impl<H: Host> Run<H> {
    /// Calls a tool, and gets it approved first where it needs that.
    pub(crate) async fn tool_step(
        &self,
        id: &str,
        name: &str,
        arguments: &str,
        is_duplicate: bool,
    ) -> Result<ToolStep, Stop> {
        // A call that has been asked about stays bound by the decision, whatever `approval = f` says now.
        let asked = match self.asked(name, arguments).filter(|_| !is_duplicate) {
            Some(asked) => asked,
            None => {
                let step = self.call_step(id, name, arguments, None, is_duplicate).await?;
                let Some(asked) = self.remember(name, arguments, &step.outcome) else {
                    return Ok(step);
                };
                asked
            }
        };
        Box::pin(self.act_on_decision(id, name, arguments, asked)).await
    }

    /// Turns `call` away, unless the run had made it, or asked about it, before it was resumed.
    pub(crate) async fn refuse(&self, call: &ToolCall, why: String) -> Result<ToolStep, Stop> {
        let ToolCall { id, name, arguments } = call;
        self.request_of(name, arguments).into_iter().for_each(|asked| self.use_decision(asked));
        let request =
            Request::Refuse { id: id.into(), name: name.into(), arguments: arguments.into(), why };
        let step = self.outcome_of(request).await?;
        match self.remember(name, arguments, &step.outcome) {
            Some(asked) => Box::pin(self.act_on_decision(id, name, arguments, asked)).await,
            None => Ok(step),
        }
    }

    async fn act_on_decision(
        &self,
        id: &str,
        name: &str,
        arguments: &str,
        mut asked: Asked,
    ) -> Result<ToolStep, Stop> {
        loop {
            let (decision, replayed) = self.decision(&asked).await?;
            self.use_decision(asked.id());
            let Asked { tool, arguments: shown, .. } = &asked;
            let refusal = |text: String| {
                let outcome = Outcome::refusal(Signal::Rejected, text.trim_end().to_owned());
                Ok(ToolStep { outcome, replayed })
            };
            let (sent, approved) = match &decision {
                Decision::Approve => (arguments, shown),
                Decision::Edit(edited) => (edited.as_str(), edited),
                Decision::Deny(reason) => {
                    return refusal(format!(
                        "`{tool}` was denied approval, and has not been run. {reason}"
                    ));
                }
                Decision::Expired => {
                    return refusal(format!(
                        "`{tool}` has not been run, because nobody approved it before the request expired."
                    ));
                }
            };
            let mut step = self.call_step(id, name, sent, Some(approved), false).await?;
            // The tool may have changed since, so that it reads the arguments otherwise.
            let Some(again) = self.remember(name, arguments, &step.outcome) else {
                if let Decision::Edit(edited) = &decision {
                    step.outcome.note_edit(edited);
                }
                return Ok(step);
            };
            if again.arguments == *approved {
                let why = "its arguments hold a registered secret, which an approval cannot show";
                return Err(Stop::Tool {
                    tool: again.tool,
                    error: ToolError::new(Signal::Bug, why),
                });
            }
            asked = again;
        }
    }

    /// Asks for the approval of a call whose turn has not come, if it is sure to need one.
    /// Returns the request if that is undecided.
    pub(crate) async fn ask_ahead(&self, call: &ToolCall) -> Option<Approval> {
        let ToolCall { id, name, arguments } = call;
        let call = Id::of(&[name, arguments]);
        if self.approvals(|known| {
            known.replayed.as_ref().is_some_and(|then| !then.calls.contains(&call))
        }) {
            return None;
        }
        if self.asked(name, arguments).is_none() {
            let request = Request::Tool {
                id: id.into(),
                name: name.into(),
                arguments: arguments.into(),
                approved: None,
                is_duplicate: false,
                is_ahead: true,
                waits: Default::default(),
            };
            // A failure here is met again when the call's turn comes.
            let performed = self.host.perform(request).await.ok()?;
            let Response::Tool(outcome, _) = performed.response else { return None };
            self.remember(name, arguments, &outcome)?;
        }
        match self.await_decision(name, arguments).await {
            Err(Stop::Approval(approval)) => Some(approval),
            _ => None,
        }
    }

    /// The fingerprint of the request that a call waits on, if it has been asked about and has not run.
    pub(crate) fn request_of(&self, name: &str, arguments: &str) -> Option<Id> {
        Some(self.asked(name, arguments)?.id())
    }

    /// Whether any call has been asked about and has not run.
    pub(crate) fn has_open_request(&self) -> bool {
        self.approvals(|known| !known.asked.is_empty())
    }

    /// Stops if the call has been asked about, and not decided.
    pub(crate) async fn await_decision(&self, name: &str, arguments: &str) -> Result<(), Stop> {
        let Some(asked) = self.asked(name, arguments) else { return Ok(()) };
        self.decision(&asked).await.map(drop)
    }

    fn approvals<T>(&self, access: impl FnOnce(&mut Approvals) -> T) -> T {
        access(&mut lock(&self.approvals))
    }

    fn asked(&self, name: &str, arguments: &str) -> Option<Asked> {
        self.approvals(|known| {
            let asked = Some(&known.asked).filter(|asked| !asked.is_empty())?;
            asked.get(&Id::of(&[name, arguments])).cloned()
        })
    }

    fn remember(&self, name: &str, arguments: &str, outcome: &Outcome) -> Option<Asked> {
        let asked = Asked::of(outcome)?;
        self.approvals(|known| known.asked.insert(Id::of(&[name, arguments]), asked.clone()));
        Some(asked)
    }

    async fn decision(&self, asked: &Asked) -> Result<(Decision, bool), Stop> {
        let (id, Asked { tool, arguments, terms }) = (asked.id(), asked.clone());
        let used = self.approvals(|known| known.used.get(&id).copied().unwrap_or(0));
        let known = self.approvals(|known| {
            let mut undecided = known.replayed.iter().flat_map(|then| &then.undecided);
            let is_it = |(approval, before): &&(Approval, u32)| {
                (&approval.tool, &approval.arguments, *before) == (&tool, &arguments, used)
            };
            let stop = undecided.find(is_it).map(|(approval, _)| Stop::Approval(approval.clone()));
            stop.map(Err).or_else(|| known.unused.get(&id).cloned().map(Ok))
        });
        if let Some(known) = known {
            return known;
        }
        match self.host.perform(Request::Approval { tool, arguments, terms }).await {
            Ok(Performed { response: Response::Approval(Some(decision)), replayed }) => {
                self.approvals(|known| known.unused.insert(id, (decision.clone(), replayed)));
                Ok((decision, replayed))
            }
            Ok(_) => Err(unexpected()),
            Err(Stop::Approval(approval)) => {
                let found = Approval { arguments: asked.arguments.clone(), ..approval.clone() };
                self.approvals(|known| {
                    known.undecided.retain(|(earlier, _)| earlier.step != found.step);
                    known.undecided.push((found, used));
                });
                Err(Stop::Approval(approval))
            }
            Err(stop) => Err(stop),
        }
    }

    fn use_decision(&self, id: Id) {
        self.approvals(|known| {
            known.unused.remove(&id);
            known.asked.retain(|_, asked| asked.id() != id);
            *known.used.entry(id).or_default() += 1;
        });
    }

    /// Messages are for the run's own agent, so a sub-agent sees none.
    fn notes<T>(&self, read: impl FnOnce(&[Note]) -> T) -> T {
        if self.host.actor.parent.is_some() { read(&[]) } else { self.host.notes(read) }
    }

    /// Has the approvals look as they did until the next message was taken, if it has been.
    pub(crate) fn replay_until_message(&self) {
        self.approvals(|known| {
            let next = |notes: &[Note]| {
                notes.iter().filter_map(Note::taken).nth(known.messages_taken).cloned()
            };
            known.replayed = self.notes(next);
        });
    }

    /// The oldest message that has not been taken.
    pub(crate) fn next_message(&self) -> Option<Posted> {
        let taken = self.approvals(|known| known.messages_taken);
        self.notes(|notes| notes.iter().filter_map(Note::posted).nth(taken).cloned())
    }

    /// Takes the [`next_message`](Self::next_message). Returns whether that was replayed.
    pub(crate) async fn take_message(&self) -> Result<bool, Stop> {
        let (taken, replayed) = self.approvals(|known| {
            let (undecided, calls) = (known.undecided.split_off(0), known.asked.keys().copied());
            (Taken { undecided, calls: calls.collect() }, known.replayed.is_some())
        });
        if !replayed {
            self.host.perform(Request::Note(Note::Taken(taken))).await?;
        }
        self.approvals(|known| known.messages_taken += 1);
        self.replay_until_message();
        Ok(replayed)
    }

    pub(crate) fn has_message(&self, id: &str) -> bool {
        self.notes(|notes| notes.iter().filter_map(Note::posted).any(|posted| posted.id == id))
    }

    /// Stores a message for the run to take, unless it has that one.
    pub(crate) async fn post(&self, message: Posted) -> Result<(), Stop> {
        if !self.has_message(&message.id) {
            self.host.perform(Request::Note(Note::Posted(message))).await?;
        }
        Ok(())
    }
}
