//! The outer policies of a tool in their fixed order: key and doubt, approval, fallback, `correct`.

use super::claim::{Claim, Start};
use super::function::Bound;
use super::mount::Mounted;
use super::solo::Solo;
use super::switch::Way;
use super::toolbox::Inner;
use super::{Call, Effect, JournalError, Output};
use crate::error::ToolError;
use crate::event::EventKind;
use crate::id::Id;
use crate::policy::{Attempts, CallState};
use crate::sync::BoxFuture;

/// How often `correct` may amend the arguments in one call.
const CORRECTIONS: u32 = 3;

/// How often a call starts over because another process got to its write first.
const CONTENTIONS: u32 = 64;

/// Why a call has no result.
pub(super) enum Halt {
    Failed(ToolError),
    /// An earlier write stands in the way, so no fallback may take over either.
    HeldBack(ToolError),
    /// These canonical arguments await approval.
    Approval(String),
    Journal(JournalError),
    /// Another process changed the write's record first.
    Contended,
}

impl From<ToolError> for Halt {
    fn from(error: ToolError) -> Self {
        Self::Failed(error)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Doubt {
    pub(super) write: Id,
    pub(super) effect: Effect,
}

/// One call on its way through the policies.
pub(super) struct Execution<'a, 't> {
    pub(super) toolbox: &'a Inner,
    pub(super) call: &'a Call<'a>,
    pub(super) state: &'a mut CallState<'t>,
    /// Present where the ledger follows the call.
    pub(super) claim: Option<Box<Claim<'a>>>,
    pub(super) doubt: Option<Doubt>,
    pub(super) answered_by: Option<String>,
    /// The arguments that `correct` put in place of the caller's.
    pub(super) corrected: Option<String>,
    /// The idempotency key of a call that has no claim.
    pub(super) key: Option<Id>,
}

impl<'a, 't> Execution<'a, 't> {
    pub(super) fn new(
        toolbox: &'a Inner,
        call: &'a Call<'a>,
        state: &'a mut CallState<'t>,
    ) -> Self {
        Self {
            toolbox,
            call,
            state,
            claim: None,
            doubt: None,
            answered_by: None,
            corrected: None,
            key: None,
        }
    }

    pub(super) async fn run(
        &mut self,
        tool: &'a Mounted,
        arguments: &str,
        bound: Bound<'a>,
    ) -> Result<Output, Halt> {
        let mut solo = None;
        if tool.is_tracked(self.call.caller) {
            solo = Solo::begin(self, tool, arguments);
            if solo.is_none() {
                return Box::pin(self.run_tracked(tool, arguments, bound)).await;
            }
        }
        self.require_approval(tool, arguments)?;
        let result = self.chain(tool, arguments, Some(bound)).await;
        if let Some(solo) = solo {
            solo.end(self.doubt);
        }
        result
    }

    async fn run_tracked(
        &mut self,
        tool: &'a Mounted,
        arguments: &str,
        bound: Bound<'a>,
    ) -> Result<Output, Halt> {
        let mut bound = Some(bound);
        for _ in 0..CONTENTIONS {
            (self.claim, self.doubt, self.answered_by, self.corrected) = (None, None, None, None);
            let result = match self.claim(tool, arguments).await {
                Ok(Start::Answered(output)) => Ok(output),
                Ok(Start::Fresh) => {
                    self.require_approval(tool, arguments)?;
                    self.chain(tool, arguments, bound.take()).await
                }
                Ok(Start::Repeat { by, arguments: earlier }) => {
                    self.require_approval(tool, arguments)?;

                    self.chain(by, &earlier, None).await
                }
                Err(halt) => Err(halt),
            };
            if !matches!(result, Err(Halt::Contended)) {
                self.claim = None;
                return result;
            }
        }
        Err(Halt::Contended)
    }

    fn require_approval(&self, tool: &Mounted, arguments: &str) -> Result<(), Halt> {
        if !tool.options.approval {
            return Ok(());
        }
        let canonical = tool.canonical(arguments);
        if self.call.approved == Some(&canonical) { Ok(()) } else { Err(Halt::Approval(canonical)) }
    }

    async fn chain(
        &mut self,
        tool: &'a Mounted,
        arguments: &str,
        bound: Option<Bound<'a>>,
    ) -> Result<Output, Halt> {
        match self.attempts(tool, arguments, bound).await {
            Err(Halt::Failed(error)) if tool.has_alternatives() => {
                self.alternatives(tool, arguments, error).await
            }
            result => result,
        }
    }

    fn alternatives<'s>(
        &'s mut self,
        tool: &'a Mounted,
        arguments: &'s str,
        error: ToolError,
    ) -> BoxFuture<'s, Result<Output, Halt>> {
        Box::pin(async move {
            let mut error = match self.corrections(tool, arguments, error).await {
                Err(Halt::Failed(error)) => error,
                result => return result,
            };
            for fallback in &tool.fallbacks {
                if self.doubt.is_some()
                    || !tool.falls_back_on(&error)
                    || !self.state.has_time_after(Default::default())
                {
                    break;
                }
                let Ok(accepted) = fallback.read(arguments, &self.toolbox.defaults.limits)? else {
                    continue;
                };
                match self.switch_to(fallback, &accepted.text).await? {
                    Way::Clear => {}
                    Way::Blocked => continue,
                    Way::Answered(output) => return Ok(output),
                }
                self.state.emit(
                    tool.name(),
                    EventKind::FellBack { to: fallback.name().to_owned(), signal: error.signal() },
                );
                (self.answered_by, self.corrected) = (Some(fallback.name().to_owned()), None);
                let deadline = self.state.deadline;
                self.state.limit(fallback.options.deadline);
                let result = self.chain(fallback, &accepted.text, None).await;
                self.state.deadline = deadline;
                match result {
                    Err(Halt::Failed(next)) => error = next,
                    result => return result,
                }
            }
            Err(error.into())
        })
    }

    async fn corrections(
        &mut self,
        tool: &'a Mounted,
        arguments: &str,
        mut error: ToolError,
    ) -> Result<Output, Halt> {
        // An approval covers exact arguments, also where a fallback takes over.
        let correct = tool.spec().hooks.correct.as_ref().filter(|_| self.call.approved.is_none());
        let Some(correct) = correct else { return Err(error.into()) };
        let mut arguments = arguments.to_owned();
        for _ in 0..CORRECTIONS {
            if error.signal().stops_run() || self.doubt.is_some() && !tool.is_presumed_harmless() {
                break;
            }
            let context = self.hook_context(&Attempts::new(&tool.policies, tool.name()));
            let amended = match correct.call(&arguments, context, error.clone()).await {
                Ok(Some(amended)) => amended,
                Err(fatal) if fatal.signal().stops_run() => return Err(fatal.into()),
                Ok(None) | Err(_) => break,
            };
            let Ok(accepted) = tool.read(&amended, &self.toolbox.defaults.limits)? else { break };
            arguments = accepted.text.into_owned();
            match self.switch_to(tool, &arguments).await? {
                Way::Clear => {}
                Way::Blocked => break,
                Way::Answered(output) => {
                    self.corrected = Some(arguments);
                    return Ok(output);
                }
            }
            self.state.emit(tool.name(), EventKind::Corrected);
            self.corrected = Some(arguments.clone());
            match self.attempts(tool, &arguments, None).await {
                Err(Halt::Failed(next)) => error = next,
                result => return result,
            }
        }
        Err(error.into())
    }
}
