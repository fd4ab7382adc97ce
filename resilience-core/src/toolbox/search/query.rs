//! Scores tools by the words of a query, and by the words that resemble those.

use super::index::{Index, Term};
use super::terms::{Form, each_term, stem};
use super::thesaurus::{is_verb, synonyms};

/// What a match counts for, beside one of the very same word.
const SYNONYM: f32 = 0.7;
const RELATIVE: f32 = 0.7;
const GUESS: f32 = 0.7;
const PART: f32 = 0.5;

/// What a tool gains, as a share of its score, if the query has every word of its name.
const WHOLE_NAME: f32 = 0.3;

/// Shorter words resemble too many others.
const SHORTEST_ROOT: usize = 4;

/// Anything longer is an id or a hash.
const LONGEST_WORD: usize = 32;

/// The terms of a query, each with its weight.
pub(super) struct Query<'a> {
    index: &'a Index,
    terms: Vec<(String, f32)>,
}

impl<'a> Query<'a> {
    pub(super) fn new(index: &'a Index, text: &str) -> Self {
        let mut query = Self { index, terms: Vec::new() };
        each_term(text, |term, form| {
            let weight = if form == Form::Part { PART } else { 1.0 };
            if form != Form::Joined && is_plain_word(&term) && !query.knows(&term) {
                query.guess_at(&term, weight * GUESS);
            }
            query.add(term, weight);
        });
        query
    }

    /// The score of each tool. It is 0 for one that has nothing in common with the query.
    pub(super) fn scores(&self) -> Vec<f32> {
        let [mut scores, mut best, mut named] = [(); 3].map(|()| vec![0.0_f32; self.index.tools]);
        for (text, weight) in &self.terms {
            let weight = if *weight > 1.0 { 1.0 + weight.ln() } else { *weight };
            let own = self.index.get(text);
            for posting in own.iter().flat_map(|term| &term.postings) {
                named[posting.tool] += posting.of_name;
            }
            // A rare synonym of a common word says no more than that word.
            let ceiling = own.map_or(f32::MAX, |term| term.rarity);
            for (term, likeness) in self.matches(text) {
                let worth = weight * likeness * term.rarity.min(ceiling);
                for posting in &term.postings {
                    best[posting.tool] = best[posting.tool].max(worth * posting.strength);
                }
            }
            scores.iter_mut().zip(&mut best).for_each(|(sum, best)| *sum += std::mem::take(best));
        }
        scores.iter_mut().zip(named).for_each(|(score, named)| *score *= 1.0 + WHOLE_NAME * named);
        scores
    }

    /// Like [`scores`](Self::scores), but a common verb is not enough: whoever wants `remove_user`
    /// must not be pointed to `delete_file`.
    pub(super) fn scores_on_subject(&self) -> Vec<f32> {
        let mut scores = self.scores();
        let terms = Vec::from_iter(self.terms.iter().filter(|(term, _)| !is_verb(term)).cloned());
        if !terms.is_empty() && terms.len() < self.terms.len() {
            let on_subject = Self { index: self.index, terms }.scores();
            scores.iter_mut().zip(on_subject).for_each(|(score, on)| *score *= f32::from(on > 0.0));
        }
        scores
    }

    fn add(&mut self, term: String, weight: f32) {
        match self.terms.iter_mut().find(|(known, _)| *known == term) {
            Some((_, sum)) => *sum += weight,
            None => self.terms.push((term, weight)),
        }
    }

    fn knows(&self, term: &str) -> bool {
        self.index.get(term).is_some() || synonyms(term).is_some()
    }

    /// Reads a word that no tool has as a typo, or else as two words that were run together.
    fn guess_at(&mut self, word: &str, weight: f32) {
        if let Some(meant) = self.corrected(word) {
            return self.add(meant.text.clone(), weight);
        }
        let known = |piece: &str| {
            let term = stem(piece.to_owned());
            (piece.len() >= SHORTEST_ROOT && self.knows(&term) || is_verb(&term)).then_some(term)
        };
        let head = (1..word.len()).rev().find_map(|end| known(&word[..end]));
        let tail = (1..word.len()).find_map(|start| known(&word[start..]));
        // In `sendmail` the subject comes last, and in `photoshop` first.
        let has_subject = head.as_deref().is_some_and(|head| !is_verb(head));
        head.into_iter().for_each(|head| self.add(head, weight));
        let weight = if has_subject { weight * PART } else { weight };
        tail.into_iter().for_each(|tail| self.add(tail, weight));
    }

    /// The commonest term that is one slip away from `word`, after its first letter.
    fn corrected(&self, word: &str) -> Option<&'a Term> {
        let letters = |word: &str| word.bytes().fold(0_u32, |set, letter| set | 1 << (letter % 32));
        let own = letters(word);
        // The distance is slow, and a slip changes the length by one and the set of letters by two.
        let is_near = |Term { text, .. }: &&Term| {
            text.len().abs_diff(word.len()) <= 1
                && (letters(text) ^ own).count_ones() <= 2
                && strsim::osa_distance(word, text) == 1
        };
        let near = self.index.starting_with(&word[..1]).filter(is_near);
        near.filter(|_| word.len() > SHORTEST_ROOT).max_by_key(|term| term.postings.len())
    }

    /// The terms that stand for `text`, each with how alike they are.
    fn matches(&self, text: &str) -> Vec<(&'a Term, f32)> {
        let mut matches = Vec::from_iter(self.index.get(text).map(|term| (term, 1.0)));
        let synonyms = synonyms(text).into_iter().flat_map(|synonyms| &synonyms.terms);
        let synonyms = synonyms.filter(|other| *other != text);
        matches.extend(synonyms.filter_map(|other| Some((self.index.get(other)?, SYNONYM))));
        if text.len() >= SHORTEST_ROOT && !text.contains(char::is_numeric) {
            let others = self.index.starting_with(&text[..text.ceil_char_boundary(SHORTEST_ROOT)]);
            let others = others.filter(|term| term.text != text);
            matches.extend(others.filter_map(|term| Some((term, kinship(text, &term.text)?))));
        }
        matches
    }
}

fn is_plain_word(term: &str) -> bool {
    (SHORTEST_ROOT..=LONGEST_WORD).contains(&term.len())
        && term.bytes().all(|letter| letter.is_ascii_lowercase())
}

/// How alike two words are, if one starts with the other or they differ only in their endings.
fn kinship(a: &str, b: &str) -> Option<f32> {
    let common = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let share = common as f32 / a.len().max(b.len()) as f32;
    (common == a.len().min(b.len()) || share >= 0.7).then_some(RELATIVE * share)
}
