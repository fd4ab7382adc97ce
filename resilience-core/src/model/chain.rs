//! Chooses among a model and its fallbacks until one of them replies.

use std::sync::Arc;
use std::time::Duration;

use resilience_rules::BreakerOptions;

use super::consult::{Gain, Question};
use super::link::Link;
use super::{AnyModel, Completion, ModelSettings, Reply, Route, Usage};
use crate::choice::{Choice, Reason};
use crate::error::{Signal, ToolError};
use crate::event::{EventKind, WaitReason};
use crate::policy::{Breaker, CallState, Health, Judge, Key, Past, Router, Score};

/// The pause before a chain whose models have all failed is tried again.
const SECOND_ROUND: Duration = Duration::from_secs(1);

/// How many runs in a row have to fail on a model before new runs avoid it. One may have a bad prompt.
const RUNS_TO_COOL_DOWN: u32 = 2;

pub(crate) struct Chain {
    links: Vec<Link>,
    summariser: Option<Link>,
    router: Option<Router>,
}

impl Chain {
    pub(crate) fn new(models: Vec<Arc<dyn AnyModel>>, settings: ModelSettings) -> Self {
        let options = BreakerOptions {
            failures: RUNS_TO_COOL_DOWN,
            cooldown: settings.cooldown,
            shared: None,
        };
        // A lone model is never skipped, so it needs no breaker.
        let has_fallbacks = models.len() > 1;
        let mut links: Vec<Link> = Vec::new();
        for (index, model) in models.into_iter().enumerate() {
            let is_taken = links.iter().any(|link| link.label == model.name());
            let label = if is_taken {
                format!("{} #{}", model.name(), index + 1)
            } else {
                model.name().to_owned()
            };
            let breaker = has_fallbacks.then(|| Breaker::new(&label, options.clone(), None));
            links.push(Link::new(model, label, breaker, &settings));
        }
        let summariser = settings.summariser.as_ref();
        let summariser = summariser
            .map(|model| Link::new(Arc::clone(model), model.name().to_owned(), None, &settings));
        let router = settings.route.map(|routing| {
            Router::new(
                routing,
                links.iter().map(|link| link.policies.learner_for_router()).collect(),
            )
        });
        Self { links, summariser, router }
    }

    /// Starts each model over from its history, where `past_of` its label has one.
    pub(crate) fn recall<'p>(&self, past_of: impl Fn(&str) -> Option<&'p Past>) {
        for (seat, link) in self.links.iter().enumerate() {
            if let Some((learner, past)) = link.policies.learner.get().zip(past_of(&link.label)) {
                learner.recall(past);
                self.router.iter().for_each(|router| router.recall(seat, past, false));
            }
        }
    }

    /// Takes in the application's verdict on what the model with this `label` has written.
    pub(crate) fn score(&self, label: &str, score: Score) {
        let seat = self.links.iter().position(|link| link.label == label);
        if let Some((router, seat)) = self.router.as_ref().zip(seat) {
            router.judge(seat, Judge::Application, score);
        }
    }

    /// The order in which to try the models, and the reason if a router has picked the first.
    fn order(&self, current: Option<usize>) -> (Vec<usize>, Option<Reason>) {
        match (&self.router, current) {
            (Some(router), Some(current)) => (router.ranking(current), None),
            (Some(router), None) => {
                let pick = router.pick();
                (router.ranking(pick.seat), Some(pick.reason))
            }
            (None, _) => {
                let others = (0..self.links.len()).filter(|index| Some(*index) != current);
                (current.into_iter().chain(others).collect(), None)
            }
        }
    }

    pub(crate) fn models(&self) -> impl Iterator<Item = &dyn AnyModel> {
        self.links.iter().map(|link| &*link.model)
    }

    /// The names of the models that have no price.
    pub(crate) fn unpriced(&self) -> impl Iterator<Item = &str> {
        let links = self.links.iter().chain(&self.summariser);
        links.filter(|link| link.price.is_none()).map(|link| link.model.name())
    }

    /// Tries the run's current model and then the others in order. If all fail, a second round
    /// tries those whose failure was retryable or whose breaker was open.
    pub(crate) async fn complete(
        &self,
        question: Question<'_>,
        mut route: Route,
        state: &mut CallState<'_>,
    ) -> Completion {
        let mut usage = Usage::default();
        let current = route.current.filter(|current| *current < self.links.len());
        let (order, mut reason) = self.order(current);
        let key = Key { tenant: state.tenant, part: 0 };
        let (mut not_retryable, mut has_asked_first) = (Vec::new(), false);
        let mut last: Option<(&Link, ToolError)> = None;

        'rounds: for round in 0..self.links.len().min(2) {
            let mut pause = round > 0 && last.is_some();
            for &index in &order {
                if not_retryable.contains(&index) {
                    continue;
                }
                let (link, is_current) = (&self.links[index], Some(index) == current);
                if std::mem::take(&mut pause) {
                    state.wait(&link.label, SECOND_ROUND, WaitReason::Backoff).await;
                }
                let pass = match &link.breaker {
                    None => None,
                    // A run stays on its model, and the second round has nothing better to try.
                    Some(breaker) if is_current || round > 0 => Some(breaker.force(key)),
                    Some(breaker) => match breaker.allow(key) {
                        Ok(pass) => Some(pass),
                        Err(_open) => continue,
                    },
                };
                if let Some(reason) = reason.take() {
                    let reason = if index == order[0] { reason } else { Reason::Health };
                    state
                        .choose(&self.links[0].label, reason, || Choice::Route(link.label.clone()));
                }
                if let Some((from, error)) =
                    last.as_ref().filter(|(from, _)| from.label != link.label)
                {
                    state.emit(
                        &from.label,
                        EventKind::FellBack { to: link.label.clone(), signal: error.signal() },
                    );
                }
                let (summariser, mut window) =
                    (self.summariser.as_ref(), route.windows.get(&link.label).copied());
                let gain = question.put_to(link, summariser, &mut window, &mut usage, state).await;
                if let Some(mut pass) = pass {
                    pass.health = health(&gain);
                    pass.count_once(state.origin.run);
                }
                if let Some(window) = window.filter(|_| gain.is_ok()) {
                    route.windows.insert(link.label.clone(), window);
                }
                let error = match gain {
                    Ok(Gain::Reply(reply)) => {
                        route.current = Some(index);
                        let completion =
                            Completion::new(Ok(reply), link.label.clone(), usage, route);
                        return Completion {
                            is_fallback: index > 0 && self.router.is_none(),
                            closing: question.brief.closing,
                            ..completion
                        };
                    }
                    Ok(Gain::Summary(summary)) => {
                        route.current = Some(index);
                        let model = summariser.unwrap_or(link).label.clone();
                        let completion =
                            Completion::new(Ok(Reply::text(&summary.text)), model, usage, route);
                        return Completion { summary: Some(summary), ..completion };
                    }
                    Err(error) => error,
                };
                if !error.is_retryable() {
                    not_retryable.push(index);
                }
                // A model that only a router asked for must not stop the run, whether it has a bad
                // key or refuses a request that the first model has yet to see.
                has_asked_first |= index == 0;
                let is_excused = self.router.is_some()
                    && index > 0
                    && (error.signal().stops_run() || !has_asked_first);
                let may_fall_back =
                    falls_back(error.signal()) || error.is_unsupported() || is_excused;
                last = Some((link, error));
                if !may_fall_back {
                    break 'rounds;
                }
            }
        }
        let (model, error) = last.map_or_else(
            || (String::new(), ToolError::new(Signal::Bug, "there is no model")),
            |(link, error)| (link.label.clone(), error),
        );
        let is_given_up = question.brief.holds_up_work && is_about_conversation(error.signal());
        Completion { is_given_up, ..Completion::new(Err(error), model, usage, route) }
    }
}

/// From a provider, `not_found` means an unknown model, so the next one may well work.
fn falls_back(signal: Signal) -> bool {
    signal.falls_back() || signal == Signal::NotFound
}

/// Whether a failure depends on the conversation, and not on the model's availability.
fn is_about_conversation(signal: Signal) -> bool {
    use Signal::{BadGeneration, ContentFilter, ContextOverflow, InvalidInput};
    matches!(signal, ContextOverflow | BadGeneration | ContentFilter | InvalidInput)
}

/// Whether the result of a call is a reason for other runs to avoid the model.
fn health(gain: &Result<Gain, ToolError>) -> Health {
    match gain.as_ref().map_err(ToolError::signal) {
        Ok(Gain::Reply(_)) => Health::Good,
        Ok(Gain::Summary(_)) => Health::Unknown,
        Err(signal) if falls_back(signal) && !is_about_conversation(signal) => Health::Faulty,
        Err(_) => Health::Unknown,
    }
}
