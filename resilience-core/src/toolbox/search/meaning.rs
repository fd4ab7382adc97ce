//! Embeds each tool once, and compares a query with them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use resilience_rules::BreakerOptions;
use tokio::sync::Mutex;

use super::embedder::{AnyEmbedder, Embedder};
use super::terms::spaced;
use crate::error::{Signal, ToolError};
use crate::policy::{Attempts, Breaker, CallState, DEFAULT_TIMEOUT, Policies, Retry};
use crate::secrets::hide_secrets;
use crate::tool::Tool;

/// What events and metrics call it.
const NAME: &str = "embedder";

/// Some servers take no more texts at once.
const BATCH: usize = 32;

/// A description says what its tool is for at its start. The rest would blur that.
const DESCRIBED_BYTES: usize = 300;

/// Of length 1, or all zeros.
type Vector = Arc<[f32]>;

/// An embedder, and what it has said. A toolbox passes this on to those that are derived from it.
pub(super) struct Embeddings {
    embedder: Box<dyn AnyEmbedder>,
    breaker: Arc<Breaker>,
    /// By text. Whoever holds the lock embeds what is missing.
    known: Arc<Mutex<HashMap<String, Vector>>>,
}

/// The vectors of one toolbox's tools.
pub(super) struct Meaning {
    pub(super) embeddings: Arc<Embeddings>,
    vectors: OnceLock<Vec<Vector>>,
}

impl Embeddings {
    pub(super) fn new(embedder: impl Embedder) -> Arc<Self> {
        let options = BreakerOptions { failures: 3, ..BreakerOptions::default() };
        let breaker = Arc::new(Breaker::new(NAME, options, None));
        Arc::new(Self { embedder: Box::new(embedder), breaker, known: Arc::default() })
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vector>, ToolError> {
        let vectors = self.embedder.vectors(texts).await?;
        if vectors.len() != texts.len() {
            return Err(unfit(format!("{} vectors for {} texts", vectors.len(), texts.len())));
        }
        vectors.into_iter().map(normalised).collect()
    }

    /// What was embedded before a failure stays known.
    async fn learn(
        &self,
        texts: &[String],
        known: &mut HashMap<String, Vector>,
    ) -> Result<Vec<Vector>, ToolError> {
        let mut seen = HashSet::new();
        let missing = texts.iter().filter(|text| !known.contains_key(*text) && seen.insert(*text));
        let missing = Vec::from_iter(missing.cloned());
        let retry = Retry { retries: 2, ..Retry::default() };
        let policies = Policies { retry, timeout: Some(DEFAULT_TIMEOUT), ..Policies::default() };
        for batch in missing.chunks(BATCH) {
            let (attempts, mut state) = (Attempts::new(&policies, NAME), CallState::default());
            let vectors = attempts.run(&mut state, |_, _| self.embed(batch)).await?;
            same_length(known.values().take(1).chain(&vectors))?;
            known.extend(batch.iter().cloned().zip(vectors));
        }
        Ok(texts.iter().filter_map(|text| known.get(text).cloned()).collect())
    }
}

impl Meaning {
    pub(super) fn new(embeddings: Arc<Embeddings>) -> Self {
        Self { embeddings, vectors: OnceLock::new() }
    }

    /// The vector of each of `tools`.
    pub(super) async fn vectors(&self, tools: &[Tool]) -> Result<&[Vector], ToolError> {
        if let Some(vectors) = self.vectors.get() {
            return Ok(vectors);
        }
        let embeddings = Arc::clone(&self.embeddings);
        let mut known = Arc::clone(&embeddings.known).lock_owned().await;
        let texts = Vec::from_iter(tools.iter().map(text_of));
        // A task of its own goes on when the search that began it can wait no longer.
        let task = tokio::spawn(async move { embeddings.learn(&texts, &mut known).await });
        let vectors = task.await.map_err(|error| ToolError::new(Signal::Transient, error))??;
        Ok(self.vectors.get_or_init(|| vectors))
    }

    /// The cosine of `query` and each of `tools`.
    pub(super) async fn similarities(
        &self,
        tools: &[Tool],
        query: &str,
        timeout: Duration,
    ) -> Result<Vec<f32>, ToolError> {
        let query = [query.to_owned()];
        let compare = |_, _| async {
            let tools = self.vectors(tools).await?;
            let asked = self.embeddings.embed(&query).await?;
            same_length(tools.iter().take(1).chain(&asked))?;
            Ok(tools.iter().map(|tool| dot(tool, &asked[0])).collect())
        };
        let breaker = Some(Arc::clone(&self.embeddings.breaker));
        let policies = Policies { timeout: Some(timeout), breaker, ..Policies::default() };
        Attempts::new(&policies, NAME).run(&mut CallState::default(), compare).await
    }
}

fn text_of(tool: &Tool) -> String {
    let description = hide_secrets(tool.0.options.description.trim());
    let opening = description.split("\n\n").next().unwrap_or_default();
    format!("{}: {}", spaced(tool.name()), &opening[..opening.floor_char_boundary(DESCRIBED_BYTES)])
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn normalised(vector: Vec<f32>) -> Result<Vector, ToolError> {
    let length = dot(&vector, &vector).sqrt();
    if vector.is_empty() || !length.is_finite() {
        return Err(unfit("a vector that is empty or not finite".to_owned()));
    }
    Ok(vector.into_iter().map(|part| part / length.max(f32::MIN_POSITIVE)).collect())
}

fn same_length<'a>(vectors: impl Iterator<Item = &'a Vector>) -> Result<(), ToolError> {
    let mut lengths = vectors.map(|vector| vector.len());
    let first = lengths.next().unwrap_or_default();
    match lengths.find(|length| *length != first) {
        Some(other) => Err(unfit(format!("vectors of {first} and of {other} numbers"))),
        None => Ok(()),
    }
}

fn unfit(what: String) -> ToolError {
    ToolError::new(Signal::Transient, format_args!("the embedder gave {what}")).without_retry()
}
