//! Begins a call at the candidate that `route` picks, and hedges it at another.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use tokio::time::sleep;

use super::alternatives::Course;
use super::execution::{Execution, Failure, Source};
use super::request::Call;
use crate::choice::{Choice, Reason};
use crate::event::EventKind;
use crate::id::Id;
use crate::output::Output;
use crate::policy::{CallState, Pick};
use crate::tool::Bound;
use crate::toolbox::{Candidate, Chain, Routes, Toolbox};
use crate::write::Receipt;

impl<'a: 'e, 'e> Execution<'a, 'e, '_> {
    pub(super) async fn routed(
        &mut self,
        routes: &'a Routes,
        mut pick: Pick,
        arguments: &'e str,
        bound: Bound<'a>,
    ) -> Result<Output, Failure> {
        let chain = self.chain;
        if self.intent.is_some() {
            pick = Box::pin(self.pinned(routes, arguments)).await?.unwrap_or(pick);
        }
        let mut course = Course::new(self);
        let mut handed = None;
        if pick.seat != 0 && Box::pin(self.may_stand_in(arguments)).await {
            handed = self.hand_to(routes.positions[pick.seat], arguments, &mut course)?;
        }
        if pick.seat != 0 && handed.is_none() {
            pick = Pick { seat: 0, reason: Reason::Required };
        }
        let tool = chain.at(routes.positions[pick.seat]);
        self.announce(routes, pick);

        let (text, bound) = match &handed {
            Some(text) => (&**text, None),
            None => (arguments, Some(bound)),
        };
        let result = if chain.first.options.hedges() && self.unapproved.is_none() {
            self.hedged(routes, pick.seat, arguments, (text, bound), &course).await
        } else {
            self.attempts(&mut self.attempter(tool, text), bound).await
        };
        match result {
            Err(failure @ (Failure::Failed(_) | Failure::Held(_))) => {
                course.order = chain.order(pick.seat);
                Box::pin(self.alternatives(arguments, text, failure, course)).await
            }
            result => result,
        }
    }

    pub(super) fn announce(&mut self, routes: &Routes, Pick { seat, reason }: Pick) {
        let chain = self.chain;
        let route = || Choice::Route(chain.at(routes.positions[seat]).name().to_owned());
        self.state.choose(chain.first.name(), reason, route);
    }

    /// Where a write has to go that the ledger already knows of. The gate decides what happens there.
    async fn pinned(&self, routes: &Routes, arguments: &str) -> Result<Option<Pick>, Failure> {
        let Some(intent) = &self.intent else { return Ok(None) };
        let sought = Vec::from_iter(intent.sought().map(|claim| claim.id));
        let mut holders = self.call.caller.ledger.find(intent.own, &sought).await?;
        holders.sort_by_key(|write| (!write.is_in_doubt(), intent.own != Some(write.id)));
        Ok(holders.first().map(|write| {
            let ran_it = |position: &usize| {
                let tool = self.chain.at(*position);
                tool.name() == write.tool
                    && write.asked == intent.asked
                    && write.digest() == Id::digest(&tool.canonical(arguments))
            };
            Pick {
                seat: routes.positions.iter().position(ran_it).unwrap_or(0),
                reason: Reason::Pinned,
            }
        }))
    }

    /// Whether the `before` of the tool that was called lets the call go. If it does not, the call
    /// goes to that tool, which meets the objection in the usual way.
    async fn may_stand_in(&self, arguments: &str) -> bool {
        let mut attempter = self.attempter(&self.chain.first, arguments);
        let mut unobserved = CallState::default();
        unobserved.deadline = self.state.deadline;
        attempter.before(&mut unobserved).await.is_ok()
    }

    /// The attempts at `seat`, raced against one attempt at the seat that takes the hedge.
    async fn hedged(
        &mut self,
        routes: &'a Routes,
        seat: usize,
        arguments: &str,
        (text, bound): (&str, Option<Bound<'a>>),
        course: &Course,
    ) -> Result<Output, Failure> {
        let Self { toolbox, chain, call, .. } = *self;
        let (mut beside, has_begun) = (self.state.fork(), AtomicBool::new(false));
        beside.deadline = course.deadline;
        let (result, hedge) = {
            let mut attempter = self.attempter(chain.at(routes.positions[seat]), text);
            attempter.attempts = attempter.attempts.unhedged();
            let mut first = pin!(self.attempts(&mut attempter, bound));
            let mut second = pin!(async {
                let delay =
                    chain.first.options.hedge.or_else(|| routes.router.hedge_delay(seat))?;
                sleep(delay).await;
                let target = routes.router.hedge(seat, delay)?;
                has_begun.store(true, Relaxed);
                let hedge = Hedge { toolbox, chain, call, delay, needs_screening: seat == 0 };
                Box::pin(hedge.make(routes.positions[target], arguments, &mut beside)).await
            });
            let mut is_racing = true;
            let winner = poll_fn(|cx| {
                if let Poll::Ready(result) = first.as_mut().poll(cx) {
                    return Poll::Ready(Ok(result));
                }
                if is_racing && let Poll::Ready(hedge) = second.as_mut().poll(cx) {
                    is_racing = false;
                    return hedge.map_or(Poll::Pending, |hedge| Poll::Ready(Err(hedge)));
                }
                Poll::Pending
            });
            match winner.await {
                Ok(Err(Failure::Failed(error)))
                    if is_racing
                        && has_begun.load(Relaxed)
                        && chain.first.falls_back_on(&error) =>
                {
                    match second.await {
                        Some((tool, output)) => (Ok(output), Some(tool)),
                        None => (Err(Failure::Failed(error)), None),
                    }
                }
                Ok(result) => (result, None),
                Err((tool, output)) => (Ok(output), Some(tool)),
            }
        };
        if let Some(tool) = hedge {
            self.source = Source { tool: Some(tool.name().to_owned()), ..Source::default() };
        }
        if has_begun.into_inner() {
            self.state.join(beside);
        }
        result
    }
}

/// The second request of a read.
struct Hedge<'a> {
    toolbox: &'a Toolbox,
    chain: &'a Chain,
    call: &'a Call<'a>,
    delay: Duration,
    /// The first request may not be past the `before` of the tool that was called.
    needs_screening: bool,
}

impl<'a> Hedge<'a> {
    async fn make(
        self,
        position: usize,
        arguments: &str,
        state: &mut CallState<'_>,
    ) -> Option<(&'a Candidate, Output)> {
        let Self { toolbox, chain, call, delay, needs_screening } = self;
        let (tool, mut receipt) = (chain.at(position), Receipt::default());
        let accepted = tool.read(arguments, toolbox.limits()).ok()?.ok()?;
        let execution = Execution::new(toolbox, chain, call, state, &mut receipt);
        if needs_screening && position != 0 && !execution.may_stand_in(arguments).await {
            return None;
        }
        let mut attempter = execution.attempter(tool, &accepted.text);
        drop(execution);
        attempter.attempts = attempter.attempts.unhedged();
        if chain.first.options.auto_hedge {
            state.choose(chain.first.name(), Reason::Latency, || Choice::Hedge(delay));
        }
        state.emit(tool.name(), EventKind::Hedged);
        state.limit(tool.options.deadline);
        Some((tool, attempter.read(None, state).await.ok()?))
    }
}
