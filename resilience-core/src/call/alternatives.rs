//! Takes a call that has failed through its corrections, and its fallbacks with theirs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use resilience_rules::Effect;
use tokio::time::Instant;

use super::claims;
use super::execution::{Execution, Failure, Source};
use crate::error::{Ending, ToolError};
use crate::event::EventKind;
use crate::output::Output;
use crate::sync::BoxFuture;
use crate::toolbox::Candidate;
use crate::write::{Claim, Halt, Write};

/// How often `correct` may amend the arguments in one call.
const CORRECTIONS: u32 = 3;

/// A call's way through its candidates.
pub(super) struct Course {
    /// Their positions in the chain, from the one that the call began at.
    pub(super) order: Vec<usize>,
    /// The claims that every further candidate carries.
    pub(super) path: Vec<Claim>,
    /// That of the tool that was called.
    pub(super) deadline: Option<Instant>,
}

impl Course {
    /// The course of a call that has not been handed to a fallback yet.
    pub(super) fn new(call: &Execution<'_, '_, '_>) -> Self {
        Self { order: Vec::new(), path: call.claims(), deadline: call.state.deadline }
    }
}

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

    /// Turns the call to the candidate at `position`, and returns the arguments as that reads them.
    /// `None` says that it does not take them.
    pub(super) fn hand_to<'r>(
        &mut self,
        position: usize,
        arguments: &'r str,
        course: &mut Course,
    ) -> Result<Option<Cow<'r, str>>, Failure>
    where
        'a: 'r,
    {
        let (tool, path) = (self.chain.at(position), &mut course.path);
        let Ok(accepted) = tool.read(arguments, self.toolbox.limits()).map_err(Failure::Final)?
        else {
            return Ok(None);
        };
        self.state.limit(tool.options.deadline);
        self.turn_to(tool, &accepted.text, path);
        let gained = self.claims().into_iter().filter(|claim| !claim.is_wide);
        path.extend(gained.filter(|claim| !path.contains(claim)).collect::<Vec<_>>());
        self.source = Source { tool: Some(tool.name().to_owned()), ..Source::default() };
        Ok(Some(accepted.text))
    }

    /// Goes on after the `failure` of the first candidate in the course, which `ran_with` its own
    /// reading of the arguments.
    pub(super) async fn alternatives(
        &mut self,
        arguments: &str,
        ran_with: &str,
        failure: Failure,
        mut course: Course,
    ) -> Result<Output, Failure> {
        let (chain, mut order) = (self.chain, std::mem::take(&mut course.order).into_iter());
        let (lead, is_routed) = (order.next().unwrap_or(0), chain.routes.is_some());
        // The deadlines of the candidates whose fallbacks may follow, by their position in the chain.
        let mut tried = BTreeMap::from([(0, course.deadline)]);
        let result = match failure {
            Failure::Failed(error) => {
                tried.insert(lead, self.state.deadline);
                self.corrections(chain.at(lead), ran_with, error, &course.path).await
            }
            failure => Err(failure),
        };
        // What is wrong with a tool that nobody asked for, such as its key, must not end the call.
        // Only an answer to a write does, since the tool that was called would repeat the work.
        let excuses = |error: &ToolError| {
            error.signal().stops_run()
                || chain.first.is_harmless
                || error.ending() != Ending::Answered
        };
        let (mut error, mut is_excused) = match result {
            Err(Failure::Held(error)) if lead > 0 => (error, true),
            Err(Failure::Failed(error)) => {
                let is_excused = lead > 0 && excuses(&error);
                (error, is_excused)
            }
            result => return result,
        };
        let mut failed = lead;
        for position in order {
            let (tool, parent) = (chain.at(position), chain.parent_of(position));
            let Some(&deadline) = tried.get(&parent) else { continue };
            self.state.deadline = deadline;
            let follows = chain.at(parent).falls_back_on(&error) || is_excused && position == 0;
            if !follows || !self.state.has_time_after(Default::default()) {
                continue;
            }
            let Some(text) = self.hand_to(position, arguments, &mut course)? else { continue };

            let from = chain.at(if is_routed { failed } else { parent }).name();
            let fell_back =
                EventKind::FellBack { to: tool.name().to_owned(), signal: error.signal() };
            let mut attempter = self.attempter(tool, &text);
            attempter.announcement = Some((from, fell_back).into());
            let result = match self.attempts(&mut attempter, None).await {
                Err(Failure::Held(_)) => continue,
                Err(Failure::Failed(next)) => {
                    self.corrections(tool, &text, next, &course.path).await
                }
                result => result,
            };
            let Err(Failure::Failed(next)) = result else { return result };
            (is_excused, error, failed) = (excuses(&next), next, position);
            tried.insert(position, self.state.deadline);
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
