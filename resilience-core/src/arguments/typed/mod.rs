//! The fast path: one pass that checks the schema while it deserialises the type.
//!
//! It accepts only text that is certainly valid. On a fault or an uncommon keyword it fails without
//! a message, and the slow path takes over.

mod deserializer;
mod key;
mod mismatch;
mod reader;
mod visit;

use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::de::{self, DeserializeOwned, DeserializeSeed};

use super::DEPTH_CEILING;
use super::schema::Graph;
pub use mismatch::Mismatch;
use reader::Reader;

/// Argument text that is ready to be deserialised.
#[derive(Debug)]
pub struct Input<'a> {
    text: &'a str,
    check: Option<&'a Check<'a>>,
}

/// A check of the schema that happens during [`Input::parse`].
#[derive(Debug)]
pub(super) struct Check<'a> {
    graph: &'a Graph,
    levels: usize,
    passed: AtomicBool,
}

impl<'a> Check<'a> {
    #[inline]
    pub(super) fn new(graph: &'a Graph, levels: usize) -> Self {
        Self { graph, levels, passed: AtomicBool::new(false) }
    }

    pub(super) fn input(&'a self, text: &'a str) -> Input<'a> {
        Input { text, check: Some(self) }
    }

    /// Whether `text` fits the schema. It runs the check, unless parsing has already passed it.
    #[inline]
    pub(super) fn passes(&self, text: &str) -> bool {
        self.passed.load(Ordering::Relaxed) || self.run(text)
    }

    fn run(&self, text: &str) -> bool {
        self.input(text).parse::<de::IgnoredAny>().is_ok()
    }
}

impl<'a> Input<'a> {
    /// Text that was accepted before, to be parsed again without the schema.
    pub fn accepted(text: &'a str) -> Self {
        Self { text, check: None }
    }

    /// Builds the typed arguments.
    ///
    /// # Errors
    ///
    /// If the text does not fit the type.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, Mismatch> {
        self.parse_with(PhantomData)
    }

    pub(crate) fn parse_with<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, Mismatch> {
        let mut reader = self.reader();
        let value = seed.deserialize(&mut reader)?;
        self.finish(&mut reader)?;
        Ok(value)
    }

    #[inline]
    fn reader(&self) -> Reader<'a> {
        let levels = self.check.map_or(DEPTH_CEILING, |check| check.levels);
        Reader::new(self.text, self.check.map(|check| check.graph), levels)
    }

    #[inline]
    fn finish(&self, reader: &mut Reader<'_>) -> Result<(), Mismatch> {
        reader.finish()?;
        if let Some(check) = self.check {
            let is_object = self.text.trim_ascii_start().starts_with('{');
            reader::require(is_object)?;
            check.passed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}
