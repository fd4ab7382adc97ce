//! Finds tools by the words of a query, and with an embedder by its meaning.

mod embedder;
mod finder;
mod index;
mod meaning;
mod query;
mod ranking;
mod terms;
mod thesaurus;

pub use embedder::Embedder;
pub(super) use finder::Finder;
