//! Chooses the attempts that go wrong.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Fault, lock};
use crate::model::{Capabilities, Message, Model, Reply, Request};
use crate::{Attempt, Output, Policy, Signal, ToolError};

/// A seeded plan of faults. It is a [`Policy`] for tools, and wraps a [`model`](Self::model).
///
/// Clones share their counts and the record of what was [`injected`](Self::injected).
#[derive(Clone)]
#[must_use]
pub struct Faults {
    seed: u64,
    only: Option<Vec<String>>,
    chosen: Vec<(Arc<Choice>, Fault)>,
    rated: Vec<(f64, Fault)>,
    seen: Arc<Mutex<Seen>>,
}

type Choice = dyn Fn(&Target) -> bool + Send + Sync;

/// An attempt that is about to be made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The tool or the model.
    pub name: String,
    /// A tool's arguments as JSON, or the last thing that the user said to a model.
    pub input: String,
    /// Counts the attempts of this tool or model through all calls and runs, from 1.
    pub number: u64,
}

/// A fault that was injected.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Injection {
    /// Where.
    pub target: Target,
    /// What.
    pub fault: Fault,
}

#[derive(Default)]
struct Seen {
    attempts: HashMap<String, u64>,
    /// For each name and input: its calls by their keys, each with its ordinal and its attempts.
    calls: HashMap<u64, HashMap<String, (u64, u64)>>,
    injected: Vec<Injection>,
}

impl Faults {
    /// A plan with no faults yet. The seed decides which attempts [`at_rate`](Self::at_rate) hits.
    pub fn new(seed: u64) -> Self {
        Self { seed, only: None, chosen: Vec::new(), rated: Vec::new(), seen: Arc::default() }
    }

    /// Hits this share of the attempts. The rates of a plan must lie between 0 and 1, and so must
    /// their sum: otherwise each attempt fails with a `bug` that says so.
    pub fn at_rate(mut self, rate: f64, fault: Fault) -> Self {
        self.rated.push((rate, fault));
        self
    }

    /// Hits the attempts with these [`number`](Target::number)s.
    pub fn on_attempts(self, numbers: impl IntoIterator<Item = u64>, fault: Fault) -> Self {
        let numbers: Vec<_> = numbers.into_iter().collect();
        self.when(move |target| numbers.contains(&target.number), fault)
    }

    /// Hits the attempts that `choose` picks. The first choice that applies wins, also over a rate.
    pub fn when(
        mut self,
        choose: impl Fn(&Target) -> bool + Send + Sync + 'static,
        fault: Fault,
    ) -> Self {
        self.chosen.push((Arc::new(choose), fault));
        self
    }

    /// Spares all tools and models but these.
    pub fn only(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { only: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Puts the plan around `model`.
    pub fn model<M: Model>(&self, model: M) -> FaultyModel<M> {
        FaultyModel { model, faults: self.clone() }
    }

    /// The faults so far, in the order in which they were injected.
    pub fn injected(&self) -> Vec<Injection> {
        lock(&self.seen).injected.clone()
    }

    /// The fault for the next attempt of the call that `key` names.
    ///
    /// A draw is a hash of the call and not the next number of a generator, so it does not depend
    /// on what other calls do meanwhile. `salt` tells apart calls with the same input.
    fn pick(&self, name: &str, input: &str, salt: u64, key: &str) -> Option<Fault> {
        if let Some(problem) = self.problem() {
            return Some(Fault::Error(ToolError::new(Signal::Bug, problem).refused()));
        }
        if self.only.as_ref().is_some_and(|only| !only.iter().any(|other| other == name)) {
            return None;
        }
        let call = hash(self.seed, &[name.as_bytes(), input.as_bytes(), &salt.to_le_bytes()]);
        let (number, [ordinal, attempt]) = lock(&self.seen).count(name, call, key);
        let target = Target { name: name.to_owned(), input: input.to_owned(), number };

        let bits = hash(call, &[&ordinal.to_le_bytes(), &attempt.to_le_bytes()]);
        let mut draw = (bits >> 11) as f64 / (1u64 << 53) as f64;
        let chosen = self.chosen.iter().find(|(choose, _)| choose(&target));
        let fault = chosen.map(|(_, fault)| fault).or_else(|| {
            self.rated.iter().find_map(|(rate, fault)| {
                draw -= rate;
                (draw < 0.0).then_some(fault)
            })
        })?;
        lock(&self.seen).injected.push(Injection { target, fault: fault.clone() });
        Some(fault.clone())
    }

    fn problem(&self) -> Option<String> {
        let rates = || self.rated.iter().map(|(rate, _)| *rate);
        // Rates that add up to 1 on paper may exceed it in floating point.
        let is_sound = rates().all(|rate| rate >= 0.0) && rates().sum::<f64>() <= 1.0 + 1e-9;
        (!is_sound).then(|| {
            let rates: Vec<_> = rates().collect();
            format!("the fault rates {rates:?} and their sum must lie between 0 and 1")
        })
    }
}

impl Seen {
    /// Counts an attempt. Gives its number, and its place among those with the same input.
    fn count(&mut self, name: &str, call: u64, key: &str) -> (u64, [u64; 2]) {
        let number = self.attempts.entry(name.to_owned()).or_default();
        *number += 1;
        let alike = self.calls.entry(call).or_default();
        let next = alike.len() as u64;
        let (ordinal, attempt) = alike.entry(key.to_owned()).or_insert((next, 0));
        *attempt += 1;
        (*number, [*ordinal, *attempt])
    }
}

fn hash(seed: u64, parts: &[&[u8]]) -> u64 {
    parts.iter().fold(seed, |seed, part| xxh3_64_with_seed(part, seed))
}

impl Policy for Faults {
    async fn around(&self, attempt: Attempt<'_>) -> Result<Output, ToolError> {
        let context = attempt.context();
        match self.pick(attempt.tool(), attempt.arguments(), 0, context.idempotency_key()) {
            Some(fault) => fault.strike(Some(context), attempt.run()).await,
            None => attempt.run().await,
        }
    }
}

impl fmt::Debug for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Faults").field("seed", &self.seed).finish_non_exhaustive()
    }
}

/// A model under a plan of [`Faults`].
#[derive(Clone, Debug)]
pub struct FaultyModel<M> {
    model: M,
    faults: Faults,
}

impl<M: Model> Model for FaultyModel<M> {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn provider(&self) -> &str {
        self.model.provider()
    }

    fn capabilities(&self) -> Capabilities {
        self.model.capabilities()
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        // Replies and results may hold random ids and times, so only the user's words count.
        let mut said = request.messages.iter().filter_map(|message| match message {
            Message::User { text, .. } => Some(text.as_str()),
            _ => None,
        });
        let parts: Vec<_> = said.clone().map(str::as_bytes).collect();
        let turn = hash(request.messages.len() as u64, &parts);
        let attempt = async { self.model.complete(request).await };
        match self.faults.pick(self.name(), said.next_back().unwrap_or_default(), turn, "") {
            Some(fault) => fault.strike(None, attempt).await,
            None => attempt.await,
        }
    }
}
