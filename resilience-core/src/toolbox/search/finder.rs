//! The state of one toolbox's search, which is empty until it is first searched.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::embedder::Embedder;
use super::index::Index;
use super::meaning::{Embeddings, Meaning};
use super::query::Query;
use crate::arguments::Definition;
use crate::error::ToolError;
use crate::secrets::hide_secrets;
use crate::tool::Tool;

/// Gives scores by the position of a tool in its toolbox.
#[derive(Default)]
pub(in crate::toolbox) struct Finder {
    corpus: Arc<Corpus>,
    /// The position of each tool in the corpus, if that is a wider toolbox's.
    positions: Option<Vec<usize>>,
}

#[derive(Default)]
struct Corpus {
    tools: Vec<Tool>,
    index: OnceLock<Index>,
    meaning: Option<Meaning>,
}

impl Finder {
    /// A finder of other `tools`, with the same embedder.
    pub(in crate::toolbox) fn of(&self, tools: Vec<Tool>) -> Self {
        Self::new(tools, self.corpus.meaning.as_ref().map(|it| Arc::clone(&it.embeddings)))
    }

    pub(super) fn embedding(tools: Vec<Tool>, embedder: impl Embedder) -> Self {
        Self::new(tools, Some(Embeddings::new(embedder)))
    }

    fn new(tools: Vec<Tool>, embeddings: Option<Arc<Embeddings>>) -> Self {
        let meaning = embeddings.map(Meaning::new);
        Self {
            corpus: Arc::new(Corpus { tools, index: OnceLock::new(), meaning }),
            positions: None,
        }
    }

    /// A finder of the tools at these positions. A task that narrows its tools indexes nothing anew.
    pub(in crate::toolbox) fn among(&self, kept: impl Iterator<Item = usize>) -> Self {
        let position = |own: usize| self.positions.as_ref().map_or(own, |positions| positions[own]);
        Self { corpus: Arc::clone(&self.corpus), positions: Some(kept.map(position).collect()) }
    }

    pub(super) fn by_words(&self, query: &str) -> Vec<f32> {
        self.own(self.query(query).scores())
    }

    /// See [`Query::scores_on_subject`].
    pub(super) fn by_subject(&self, query: &str) -> Vec<f32> {
        self.own(self.query(query).scores_on_subject())
    }

    /// `None` without an embedder, or if it has failed.
    pub(super) async fn by_meaning(&self, query: &str, timeout: Duration) -> Option<Vec<f32>> {
        let meaning = self.corpus.meaning.as_ref().filter(|_| !query.trim().is_empty())?;
        match meaning.similarities(&self.corpus.tools, query, timeout).await {
            Ok(similarities) => Some(self.own(similarities)),
            Err(error) => {
                let error = hide_secrets(&error.to_string()).into_owned();
                tracing::warn!(target: "resilience", "tools are ranked by words alone: {error}");
                None
            }
        }
    }

    pub(super) async fn embed_tools(&self) -> Result<(), ToolError> {
        let Some(meaning) = &self.corpus.meaning else { return Ok(()) };
        meaning.vectors(&self.corpus.tools).await.map(drop)
    }

    fn query(&self, text: &str) -> Query<'_> {
        let Corpus { tools, index, .. } = &*self.corpus;
        let definitions = || -> Vec<Definition> { tools.iter().map(Tool::definition).collect() };
        Query::new(index.get_or_init(|| Index::new(&definitions())), text)
    }

    fn own(&self, scores: Vec<f32>) -> Vec<f32> {
        let Some(positions) = &self.positions else { return scores };
        positions.iter().map(|position| scores[*position]).collect()
    }
}
