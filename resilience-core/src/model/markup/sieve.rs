//! Lets the prose of a stream through, and holds back what is or may be markup.

use super::offer::Offer;
use super::scanner::Scanner;
use crate::model::Request;

pub(in crate::model) struct Sieve<'a> {
    scanner: Scanner<'a>,
    text: String,
    /// The bytes of prose that have been let through.
    passed: usize,
    /// Only the whole reply can tell what a call is, so nothing passes after one.
    is_shut: bool,
}

/// What to do about one more piece.
pub(in crate::model) struct Sifted<'a> {
    /// What was let through so far has turned out to be reasoning.
    pub(in crate::model) retracts: bool,
    pub(in crate::model) text: &'a str,
}

impl<'a> Sieve<'a> {
    pub(in crate::model) fn new(request: Request<'a>) -> Self {
        Self {
            scanner: Scanner::new(Offer::of(request)),
            text: String::new(),
            passed: 0,
            is_shut: false,
        }
    }

    pub(in crate::model) fn sift(&mut self, piece: &str) -> Sifted<'_> {
        let had_withdrawn = self.scanner.withdrawn.is_some();
        if !self.is_shut {
            self.text.push_str(piece);
            self.is_shut = matches!(self.scanner.scan(&self.text, false), Ok(Some(_)));
        }
        let retracts = !had_withdrawn && self.scanner.withdrawn.is_some();
        let start = if retracts { 0 } else { self.passed };
        self.passed = if self.scanner.has_words() { self.scanner.prose.len() } else { 0 };
        Sifted { retracts, text: &self.scanner.prose[start..self.passed] }
    }
}
