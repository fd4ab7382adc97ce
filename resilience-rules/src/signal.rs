use std::fmt;

/// The kind of a failure. It decides what is retried, what falls back and what the model reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Signal {
    /// A 5xx, a reset or a refused connection.
    Transient,
    /// A 429.
    RateLimit,
    /// The attempt's time limit, a 408 or a 504.
    Timeout,
    /// Bad arguments, a 400 or a 422.
    InvalidInput,
    /// A 404.
    NotFound,
    /// A business refusal, a plain 403 or a declined card.
    Rejected,
    /// Billing, or a daily allowance.
    Quota,
    /// A 401, a bad key or bad configuration.
    Auth,
    /// A panic or a broken invariant.
    Bug,
    /// An error that nothing classified.
    Unknown,
    /// The prompt is too long for the model.
    ContextOverflow,
    /// The provider refused the content.
    ContentFilter,
    /// The provider rejected the model's own call, or the reply was empty.
    BadGeneration,
}

impl Signal {
    /// Every signal.
    pub const ALL: &[Self] = &[
        Self::Transient,
        Self::RateLimit,
        Self::Timeout,
        Self::InvalidInput,
        Self::NotFound,
        Self::Rejected,
        Self::Quota,
        Self::Auth,
        Self::Bug,
        Self::Unknown,
        Self::ContextOverflow,
        Self::ContentFilter,
        Self::BadGeneration,
    ];

    /// The name used in attributes, logs and journals, such as `rate_limit`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Transient => "transient",
            Self::RateLimit => "rate_limit",
            Self::Timeout => "timeout",
            Self::InvalidInput => "invalid_input",
            Self::NotFound => "not_found",
            Self::Rejected => "rejected",
            Self::Quota => "quota",
            Self::Auth => "auth",
            Self::Bug => "bug",
            Self::Unknown => "unknown",
            Self::ContextOverflow => "context_overflow",
            Self::ContentFilter => "content_filter",
            Self::BadGeneration => "bad_generation",
        }
    }

    /// The signal that [`as_str`](Self::as_str) spells this way.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|signal| signal.as_str() == name)
    }

    /// Whether the same request can succeed when it is sent again.
    pub const fn is_retryable(self) -> bool {
        matches!(self, Self::Transient | Self::RateLimit | Self::Timeout | Self::BadGeneration)
    }

    /// Whether another tool or model is tried by default.
    pub const fn falls_back(self) -> bool {
        self.is_retryable() || matches!(self, Self::Quota | Self::Unknown | Self::ContextOverflow)
    }

    /// Whether the run stops, because only a person can mend the cause.
    pub const fn stops_run(self) -> bool {
        matches!(self, Self::Auth | Self::Bug)
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
