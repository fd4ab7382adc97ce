//! Bounds on arguments and on feedback.

/// Reading is recursive, so no setting may ask for more levels than a thread's stack holds.
pub(super) const DEPTH_CEILING: usize = 128;

/// Bounds on what is read from a model and said back to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The longest arguments. Default: 8 MiB.
    pub argument_bytes: usize,
    /// The most objects and lists inside one another. Default: 64. More than 128 counts as 128.
    pub depth: usize,
    /// The longest feedback on a refused call. Default: 2,000.
    pub feedback_bytes: usize,
}

impl Limits {
    pub(super) fn levels(&self) -> usize {
        self.depth.min(DEPTH_CEILING)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { argument_bytes: 8 << 20, depth: 64, feedback_bytes: 2000 }
    }
}
