//! Collects errors, so that independent mistakes are reported together.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Error;

#[derive(Default)]
pub(crate) struct Mistakes(Vec<Error>);

impl Mistakes {
    pub(crate) fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(Error::new_spanned(tokens, message));
    }

    pub(crate) fn push(&mut self, error: Error) {
        self.0.push(error);
    }

    pub(crate) fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.extend(error)).ok()
    }

    /// Hands on all but the first mistake, which the caller reports in a place of its choice.
    pub(crate) fn keep_first(self, others: &mut Self) -> Option<Error> {
        let mut errors = self.0.into_iter();
        let first = errors.next();
        others.0.extend(errors);
        first
    }
}

impl ToTokens for Mistakes {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(Error::to_compile_error));
    }
}

/// The choice that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(word: &str, choices: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = choices.iter().map(|&choice| (strsim::jaro_winkler(&word, choice), choice));
    let (score, choice) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then_some(choice)
}

/// Suggests the nearest choice, or lists them all when none is near.
pub(crate) fn suggest(word: &str, choices: &[&str]) -> String {
    match nearest(word, choices) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("use one of `{}`", choices.join("`, `")),
    }
}
