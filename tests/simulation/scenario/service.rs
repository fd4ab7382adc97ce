//! The service behind every tool. It does whatever reaches it, and fails in every way it can.

use std::future::pending;
use std::time::Duration;

use http::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use resilience::{Context, Effect, Signal, Timestamp, ToolError, Undo, Verdict};
use tokio::time::sleep;

use super::books::{Attempt, Books, Ending, RunId, Transit, Undoing, receipt, receipt_in};
use super::plan::{Item, Lookup, TIMEOUT};
use super::world::{Sabotage, World};

/// A tool, as it is reached by a call of `called`.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub(crate) called: usize,
    pub(crate) tool: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    TooManyRequests,
    UnavailableWithWait,
    BadRequest,
    PlainMessage,
    Unclassified,
    RefusalAfterCommit,
    /// The author's own class calls it retryable. It never takes effect.
    Retryable,
    BareUnavailable,
    BadGateway,
    Silence,
}

impl Fault {
    /// Refusals are more frequent, since only they lead on to corrections and fallbacks.
    const DRAWN: [Self; 14] = [
        Self::TooManyRequests,
        Self::TooManyRequests,
        Self::UnavailableWithWait,
        Self::UnavailableWithWait,
        Self::UnavailableWithWait,
        Self::BadRequest,
        Self::PlainMessage,
        Self::Unclassified,
        Self::RefusalAfterCommit,
        Self::Retryable,
        Self::BareUnavailable,
        Self::BadGateway,
        Self::Silence,
        Self::Silence,
    ];

    fn ending(self, is_keyed: bool) -> (Ending, &'static str) {
        match self {
            Self::TooManyRequests | Self::BadRequest => (Ending::Refused, "4xx"),
            Self::UnavailableWithWait => (Ending::Refused, "503 with Retry-After"),
            Self::PlainMessage if is_keyed => (Ending::Unclear, "plain message under a key"),
            Self::PlainMessage => (Ending::Answered, "plain message"),
            Self::Unclassified => (Ending::Unclear, "unclassified error"),
            Self::RefusalAfterCommit => (Ending::Unclear, "refusal after committed"),
            Self::Retryable => (Ending::Lost, "retryable by its author"),
            Self::BareUnavailable => (Ending::Lost, "bare 503"),
            Self::BadGateway => (Ending::Lost, "502"),
            Self::Silence => (Ending::Lost, "timeout"),
        }
    }

    async fn error(self, context: &Context) -> ToolError {
        match self {
            Self::TooManyRequests => http(429),
            Self::UnavailableWithWait => {
                let wait = HeaderMap::from_iter([(RETRY_AFTER, HeaderValue::from(1))]);
                ToolError::from_http(503, &wait, "")
            }
            Self::BadRequest => http(400),
            Self::PlainMessage => "that is out of stock".into(),
            Self::Unclassified => ToolError::new(Signal::Unknown, "something odd"),
            Self::RefusalAfterCommit => {
                context.committed();
                http(429)
            }
            Self::Retryable => ToolError::new(Signal::Transient, "busy"),
            Self::BareUnavailable => http(503),
            Self::BadGateway => http(502),
            Self::Silence => pending().await,
        }
    }
}

pub(crate) fn http(status: u16) -> ToolError {
    ToolError::from_http(status, &HeaderMap::new(), "")
}

pub(crate) fn run_of(context: &Context) -> RunId {
    RunId::parse(context.run_id().unwrap())
}

/// What will become of a request.
struct Fate {
    fault: Option<Fault>,
    ending: Ending,
    latency: Duration,
}

/// Ends a request in the books, also if its sender is dropped.
struct Waiting<'a, F: Fn(&mut Books) -> &mut Transit>(&'a World, F, Ending);

impl<F: Fn(&mut Books) -> &mut Transit> Drop for Waiting<'_, F> {
    fn drop(&mut self) {
        self.0.write(|books| {
            let tick = books.next_tick();
            let transit = self.1(books);
            transit.ending = self.2;
            transit.end(tick, Timestamp::now());
        });
    }
}

impl World {
    pub(crate) async fn perform(
        &self,
        route: Route,
        item: Item,
        context: Context,
    ) -> Result<String, ToolError> {
        let spec = &self.plan.tools[route.tool];
        self.note_run(route, &item, &context);
        let (mut transit, fate) = self.dispatch(&context, spec.is_keyed, spec.is_often_down);
        let (index, repeats) = self.write(|books| {
            let known = books.effect_of(&transit.key).map(|(receipt, _)| receipt);
            let repeats = known.filter(|_| spec.effect == Some(Effect::Idempotent));
            if let Some(first) = repeats {
                books.mark("repeat under one idempotency key");
                let lands = &mut books.attempts[first].transit.lands;
                *lands = transit.lands.take().into_iter().chain(*lands).min();
            }
            let batch = books.places[transit.run.conversation].batch;
            let (Route { called, tool }, was_found, dismissed) = (route, false, None);
            let attempt =
                Attempt { transit, batch, called, tool, item, repeats, was_found, dismissed };
            books.attempts.push(attempt);
            (books.attempts.len() - 1, repeats)
        });
        let reply =
            self.reply(fate, &context, move |books| &mut books.attempts[index].transit).await;
        if reply.is_err() && self.suffers(Sabotage::ErrorsQuoteOthers) {
            let words = self.read(|books| books.attempts[0].item.words.clone());
            return Err(ToolError::new(Signal::Rejected, words));
        }
        reply.map(|()| receipt(repeats.unwrap_or(index)))
    }

    pub(crate) async fn undo(&self, context: Context, undo: Undo<String>) -> Result<(), ToolError> {
        let (transit, fate) = self.dispatch(&context, false, false);
        let receipt = undo.result().and_then(|result| receipt_in(result));
        let index = self.write(|books| {
            books.undos.push(Undoing { transit, receipt, write: undo.idempotency_key() });
            books.undos.len() - 1
        });
        self.reply(fate, &context, move |books| &mut books.undos[index].transit).await
    }

    /// Notes that a call has got through to the tool's own code.
    pub(crate) fn note_run(&self, route: Route, item: &Item, context: &Context) {
        let run = run_of(context);
        self.write(|books| {
            let batch = books.places[run.conversation].batch;
            for call in books.calls.iter_mut().filter(|call| (call.run, call.batch) == (run, batch))
            {
                let asked = (call.ask.tool, call.ask.item.work, &call.ask.item.words);
                call.has_run |= asked == (route.called, item.work, &item.words);
            }
        });
    }

    fn dispatch(&self, context: &Context, is_keyed: bool, is_down: bool) -> (Transit, Fate) {
        let (mut dice, now) = (self.dice(), Timestamp::now());
        let fault = match self.fault() {
            _ if is_down && dice.u8(..4) > 0 && !self.read(|books| books.is_calm) => {
                Some(Fault::UnavailableWithWait)
            }
            dice => dice.and_then(|mut dice| dice.choice(Fault::DRAWN)),
        };
        let (ending, feature) =
            fault.map_or((Ending::Succeeded, "success"), |f| f.ending(is_keyed));
        self.mark(feature);
        let latency = TIMEOUT * dice.u32(1..600) / 1000;
        let mut lag = TIMEOUT * dice.u32(..1000) / 1000;
        if self.suffers(Sabotage::LandingsOutlastSettling) {
            lag *= 4;
        }
        let delay = match (fault, ending) {
            (None | Some(Fault::RefusalAfterCommit), _) => Some(latency / 2),
            (Some(Fault::TooManyRequests), _) if self.suffers(Sabotage::RefusalsLie) => {
                Some(latency / 2)
            }
            (Some(Fault::Retryable), _) | (_, Ending::Refused | Ending::Answered) => None,
            _ if dice.u8(..3) == 0 => None,
            (_, Ending::Lost) if dice.bool() => Some(TIMEOUT + lag),
            _ => Some(latency / 2),
        };
        let transit = Transit {
            run: run_of(context),
            key: context.idempotency_key().to_owned(),
            sent: self.write(Books::next_tick),
            sent_at: now,
            ended: None,
            ending: Ending::Lost,
            lands: delay.map(|delay| now.after(delay)),
            lag,
        };
        (transit, Fate { fault, ending, latency })
    }

    async fn reply(
        &self,
        fate: Fate,
        context: &Context,
        transit: impl Fn(&mut Books) -> &mut Transit,
    ) -> Result<(), ToolError> {
        let mut waiting = Waiting(self, transit, Ending::Lost);
        sleep(fate.latency).await;
        let reply = match fate.fault {
            Some(fault) => Err(fault.error(context).await),
            None => Ok(()),
        };
        waiting.2 = fate.ending;
        reply
    }

    pub(crate) async fn look_up(
        &self,
        tool: usize,
        item: Item,
        context: Context,
    ) -> Result<Verdict<String>, ToolError> {
        let (spec, asker) = (&self.plan.tools[tool], run_of(&context).conversation);
        let is_it = |effect: &Attempt| match spec.lookup {
            Some(Lookup::ByArguments) => {
                (effect.tool, &effect.item) == (tool, &item)
                    && self.plan.share(effect.transit.run.conversation, asker)
            }
            _ => effect.transit.key == context.idempotency_key(),
        };
        let found = self.write(|books| {
            let stands = |receipt| books.stands(receipt, Timestamp::now());
            let found =
                books.effects().filter(|&(at, effect)| is_it(effect) && stands(at)).last()?.0;
            books.attempts[found].was_found = true;
            books.mark(match spec.lookup {
                Some(Lookup::ByArguments) => "found by arguments",
                _ => "found by idempotency key",
            });
            Some(found)
        });
        self.answer_lookup(match self.sabotage {
            Some(Sabotage::LookupsDeny) => None,
            Some(Sabotage::LookupsConfirm) => Some(receipt(found.unwrap_or(9999))),
            _ => found.map(receipt),
        })
        .await
    }

    pub(crate) async fn look_up_undo(&self, context: Context) -> Result<Verdict<()>, ToolError> {
        let is_it = |undo: &Undoing| {
            undo.transit.key == context.idempotency_key()
                && undo.transit.has_landed(Timestamp::now())
        };
        let is_found = self.read(|books| books.undos.iter().any(is_it));
        self.mark("compensation looked up");
        self.answer_lookup((is_found && !self.suffers(Sabotage::UndoLookupsDeny)).then_some(()))
            .await
    }

    /// The answer takes a while, so it may be out of date when it arrives.
    async fn answer_lookup<T>(&self, found: Option<T>) -> Result<Verdict<T>, ToolError> {
        sleep(TIMEOUT * self.dice().u32(1..400) / 1000).await;
        match self.fault().map(|mut dice| dice.u8(..5)) {
            Some(0) => {
                self.mark("failing lookup");
                Err(http(500))
            }
            Some(1) => {
                self.mark("hanging lookup");
                pending().await
            }
            Some(2 | 3) => Ok(Verdict::CannotTell),
            _ => Ok(found.into()),
        }
    }
}
