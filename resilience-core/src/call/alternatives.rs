//! Takes a call that has failed through its corrections, and its fallbacks with theirs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use resilience_rules::Effect;

use super::claims;
use super::execution::{Execution, Failure, Source};
use crate::error::ToolError;
use crate::event::EventKind;
use crate::output::Output;
use crate::sync::BoxFuture;
use crate::toolbox::Candidate;
use crate::write::{Claim, Halt, Write};

/// How often `correct` may amend the arguments in one call.
const CORRECTIONS: u32 = 3;

impl<'a: 'e, 'e> Execution<'a, 'e, '_> {
    /// Repeats an idempotent write in doubt by the fallback or with the correction that it ran with.
    pub(super) fn redirect(&mut self, write: Box<Write>) -> BoxFuture<'_, Result<Output, Failure>> {
        Box::pin(async move {
            let tool =
                self.chain.find(&write.tool).filter(|tool| tool.effect == Effect::Idempotent);
            let Some(tool) = tool.filter(|tool| !tool.is_harmless) else {
                return self.obey(Halt::Redirected(write), None);
            };
            self.credit(&write);
            self.turn_to(tool, &write.arguments, &self.claims());
            match self.attempts(&mut self.attempter(tool, &write.arguments), None).await {
                Err(Failure::Failed(error)) => Err(Failure::Final(error)),
                result => result,
            }
        })
    }

    fn claims(&self) -> Vec<Claim> {
        self.intent.as_ref().map(|intent| intent.claims.clone()).unwrap_or_default()
    }

    /// Points the intent at an alternative, which carries the claims of the `path` that led to it.
    fn turn_to(&mut self, tool: &'a Candidate, arguments: &str, path: &[Claim]) {
        if let (true, Some(intent)) = (self.is_gated(tool), &mut self.intent) {
            let next = claims::intent(self.call, tool, Cow::Owned(arguments.to_owned()));
            claims::continue_from(intent, next, path);
        }
    }

    pub(super) async fn alternatives(
        &mut self,
        arguments: &str,
        mut error: ToolError,
    ) -> Result<Output, Failure> {
        let (chain, mut path) = (self.chain, self.claims());
        // The candidates that were tried, with their deadlines, by their position in the chain.
        let mut tried = BTreeMap::from([(0, (&chain.first, self.state.deadline))]);
        error = match self.corrections(&chain.first, arguments, error, &path).await {
            Err(Failure::Failed(error)) => error,
            result => return result,
        };
        for (position, fallback) in (1..).zip(&chain.fallbacks) {
            let tool = &fallback.candidate;
            let Some(&(parent, deadline)) = tried.get(&fallback.parent) else { continue };
            self.state.deadline = deadline;
            if !parent.falls_back_on(&error) || !self.state.has_time_after(Default::default()) {
                continue;
            }
            let Ok(accepted) =
                tool.read(arguments, self.toolbox.limits()).map_err(Failure::Final)?
            else {
                continue;
            };
            self.state.limit(tool.options.deadline);
            self.turn_to(tool, &accepted.text, &path);
            let gained = self.claims().into_iter().filter(|claim| !claim.is_wide);
            path.extend(gained.filter(|claim| !path.contains(claim)).collect::<Vec<_>>());
            self.source = Source { tool: Some(tool.name().to_owned()), ..Source::default() };

            let fell_back =
                EventKind::FellBack { to: tool.name().to_owned(), signal: error.signal() };
            let mut attempter = self.attempter(tool, &accepted.text);
            attempter.announcement = Some((parent.name(), fell_back).into());
            let result = match self.attempts(&mut attempter, None).await {
                Err(Failure::Held(_)) => continue,
                Err(Failure::Failed(next)) => {
                    self.corrections(tool, &accepted.text, next, &path).await
                }
                result => result,
            };
            let Err(Failure::Failed(next)) = result else { return result };
            error = next;
            tried.insert(position, (tool, self.state.deadline));
        }
        Err(Failure::Failed(error))
    }

    async fn corrections(
        &mut self,
        tool: &'a Candidate,
        arguments: &str,
        mut error: ToolError,
        path: &[Claim],
    ) -> Result<Output, Failure> {
        // An approval covers exact arguments, also where a fallback takes over.
        let correct = tool.spec().hooks.correct.as_ref().filter(|_| self.call.approved.is_none());
        let mut arguments = arguments.to_owned();
        for _ in 0..CORRECTIONS {
            let Some(correct) = correct.filter(|_| !error.signal().stops_run()) else { break };
            let context = self.attempter(tool, &arguments).hook_context(self.state);
            let amended = match correct.call_as_written(&arguments, context, error.clone()).await {
                Ok(Some(amended)) => amended,
                Err(fatal) if fatal.signal().stops_run() => return Err(Failure::Final(fatal)),
                Ok(None) | Err(_) => break,
            };
            let Ok(accepted) =
                tool.read(&amended, self.toolbox.limits()).map_err(Failure::Final)?
            else {
                break;
            };
            arguments = accepted.text.into_owned();
            self.turn_to(tool, &arguments, path);
            self.source.corrected = Some(arguments.clone());
            let mut attempter = self.attempter(tool, &arguments);
            attempter.announcement = Some((tool.name(), EventKind::Corrected).into());
            match self.attempts(&mut attempter, None).await {
                Err(Failure::Failed(next)) => error = next,
                // An approval covers what the caller asked for, so no correction can get one.
                Err(Failure::Held(_) | Failure::Approval(_)) => break,
                result => return result,
            }
        }
        Err(Failure::Failed(error))
    }
}
