//! A toolbox's searches, and its answer to a name that it does not know.

use std::sync::Arc;

use super::embedder::Embedder;
use super::finder::Finder;
use super::terms::spaced;
use super::thesaurus::purpose;
use crate::arguments::{Names, Refusal};
use crate::error::ToolError;
use crate::secrets::hide_secrets;
use crate::tool::Tool;
use crate::toolbox::Toolbox;

/// The rest of a longer query is ignored.
const QUERY_BYTES: usize = 1000;

/// How much of a score is by meaning, where there is an embedder.
const MEANING: f32 = 0.8;

/// A tool is suggested for an unknown name if it has this share of the best score.
const SUGGESTED: f32 = 0.6;

impl Toolbox {
    /// Up to `limit` tools whose names, descriptions and parameters have the words of `query`, best
    /// first. It needs no model, and never asks the embedder. The first search builds an index.
    pub fn search(&self, query: &str, limit: usize) -> Vec<&Tool> {
        self.ranked(query, self.0.finder.by_words(opening(query)), limit)
    }

    /// Like [`search`](Self::search), and ranks by meaning too. Without an
    /// [embedder](Self::with_embedder), or while that fails or is slow, the two are the same.
    pub async fn search_by_meaning(&self, query: &str, limit: usize) -> Vec<&Tool> {
        let scores = self.with_meaning(query, self.0.finder.by_words(opening(query))).await;
        self.ranked(query, scores, limit)
    }

    /// Has `embedder` rank tools for [`search_by_meaning`](Self::search_by_meaning), for an agent's
    /// search, and for the suggestions after an unknown name.
    #[must_use]
    pub fn with_embedder(self, embedder: impl Embedder) -> Self {
        let finder = Finder::embedding(self.tools().cloned().collect(), embedder);
        Self(Arc::new(self.0.with(self.0.chains.clone(), finder)))
    }

    /// Embeds the tools now instead of at the first search, and tells if the embedder does not work.
    pub async fn embed_tools(&self) -> Result<(), ToolError> {
        self.0.finder.embed_tools().await
    }

    /// The feedback for a call by an unknown name, without asking the embedder.
    pub(crate) fn refuse_name(&self, name: &str) -> Refusal {
        self.suggest(name, &self.0.finder.by_subject(&wish(name)))
    }

    pub(crate) async fn refuse_name_by_meaning(&self, name: &str) -> Refusal {
        let wish = wish(name);
        self.suggest(name, &self.with_meaning(&wish, self.0.finder.by_subject(&wish)).await)
    }

    fn suggest(&self, name: &str, scores: &[f32]) -> Refusal {
        let mut related = best(scores, Names::SUGGESTIONS);
        let least = related.first().map_or(0.0, |first| scores[*first] * SUGGESTED);
        related.retain(|tool| scores[*tool] >= least);
        let search = self.0.deferral.as_ref().map(|deferral| deferral.search.as_str());
        self.0.names.refuse(name, &related, search, self.limits())
    }

    async fn with_meaning(&self, query: &str, by_words: Vec<f32>) -> Vec<f32> {
        let (query, timeout) = (hide_secrets(query), self.0.defaults.embedder_timeout);
        let Some(by_meaning) = self.0.finder.by_meaning(opening(&query), timeout).await else {
            return by_words;
        };
        // Each model has a range of its own, so both kinds of score are stretched to the same.
        let floor = by_meaning.iter().copied().fold(f32::MAX, f32::min);
        let both = stretched(&by_meaning, floor).zip(stretched(&by_words, 0.0));
        // The least alike is still a candidate, and may be the only tool.
        both.map(|(meaning, words)| MEANING * meaning + (1.0 - MEANING) * words + f32::EPSILON)
            .collect()
    }

    /// The tool that `query` names comes first.
    fn ranked(&self, query: &str, mut scores: Vec<f32>, limit: usize) -> Vec<&Tool> {
        if let Some(named) = self.0.names.find(query).and_then(|(at, _)| scores.get_mut(at)) {
            *named = f32::MAX;
        }
        best(&scores, limit).into_iter().map(|tool| &self.0.chains[tool].first.tool).collect()
    }
}

fn opening(query: &str) -> &str {
    &query[..query.floor_char_boundary(QUERY_BYTES)]
}

/// What a model that calls `name` wants done.
fn wish(name: &str) -> String {
    // Spacing a secret out would make it unrecognisable.
    let mut wish = spaced(Names::gist(&hide_secrets(name)));
    // Within a longer name, a short word such as `cat` or `node` is hardly a program.
    let programs = wish.split(' ').filter(|word| word.len() > 5 || *word == wish);
    let purposes = Vec::from_iter(programs.filter_map(purpose));
    wish.extend(purposes.into_iter().flat_map(|purpose| [" ", purpose]));
    wish
}

/// Maps the range from `floor` to the highest score onto that from 0 to 1.
fn stretched(scores: &[f32], floor: f32) -> impl Iterator<Item = f32> {
    let range = scores.iter().fold(f32::EPSILON, |range, score| range.max(score - floor));
    scores.iter().map(move |score| (score - floor) / range)
}

/// The positions of the highest scores above 0. Among equals the earlier tool wins.
fn best(scores: &[f32], limit: usize) -> Vec<usize> {
    let order = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
    let mut found = Vec::from_iter((0..scores.len()).filter(|tool| scores[*tool] > 0.0));
    if limit < found.len() {
        found.select_nth_unstable_by(limit, order);
        found.truncate(limit);
    }
    found.sort_unstable_by(order);
    found
}
