//! The error of reading arguments into a type.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use crate::arguments::path::Segment;

/// Argument text does not fit the type.
#[derive(Debug)]
pub struct Mismatch(Option<Box<Detail>>);

#[derive(Debug)]
struct Detail {
    path: String,
    problem: String,
}

impl Mismatch {
    /// A mismatch without a message. It does not allocate, because trials of union branches fail
    /// often.
    pub(super) const UNEXPLAINED: Self = Self(None);

    #[cold]
    pub(super) fn new(problem: String) -> Self {
        Self(Some(Box::new(Detail { path: String::new(), problem })))
    }

    #[cold]
    pub(super) fn within(mut self, segment: Segment<'_>) -> Self {
        if let Some(detail) = &mut self.0 {
            detail.path = segment.before(&detail.path);
        }
        self
    }

    pub(in crate::arguments) fn path(&self) -> &str {
        self.0.as_ref().map_or("", |detail| &detail.path)
    }

    pub(in crate::arguments) fn problem(&self) -> &str {
        self.0.as_ref().map_or("not JSON of the expected shape", |detail| &detail.problem)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            "" => f.write_str(self.problem()),
            path => write!(f, "{path}: {}", self.problem()),
        }
    }
}

impl std::error::Error for Mismatch {}

/// Replaces serde's default messages, which quote the wrong value. A model would copy it.
impl de::Error for Mismatch {
    #[cold]
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self::new(problem.to_string())
    }

    #[cold]
    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!("expected {expected}"))
    }

    #[cold]
    fn invalid_value(unexpected: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(unexpected, expected)
    }
}
