use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::ending::Ending;
use super::evidence::{Evidence, StoredRefusal};
use super::text::{Text, display};
use super::unstored::Unstored;
use super::{Signal, SignalRecord, feedback};
use crate::cut;

/// Longer waits are shortened to this, so that adding one to a clock cannot overflow.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(366 * 24 * 60 * 60);

/// A classified failure of a tool or a model.
///
/// [`feedback`](Self::feedback) is what the model may read. `Display` gives the chain of causes, for
/// logs and callers. Both are bounded, and free of credentials and of registered secrets.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct ToolError(Arc<Inner>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Inner {
    signal: Signal,
    cause: Text,
    own_text: OwnText,
    #[serde(default)]
    evidence: Evidence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hint: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wait: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    /// The server asked that the request not be sent again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    no_retry: bool,
    /// This model cannot do what the request needs, though another may.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unsupported: bool,
    /// The name of the type that it was made from, if nothing classified that.
    #[serde(skip)]
    unclassified_type: Unstored,
}

/// What the error itself has to say to the model.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OwnText {
    Withheld,
    /// Read under the signals that address the model.
    BySignal(Text),
    Always(Text),
}

impl ToolError {
    /// An error with this signal. The model reads `message` only if the signal is `invalid_input`,
    /// `not_found` or `rejected`.
    pub fn new(signal: Signal, message: impl fmt::Display) -> Self {
        let message = display(message);
        Self::from_parts(signal, Evidence::of_class(signal, &message), &message)
    }

    /// An error whose evidence does not come from its text.
    pub(super) fn from_parts(signal: Signal, evidence: Evidence, message: &str) -> Self {
        let cause = Text::new(message);
        // The text of an unknown error is kept, because `with_signal` may yet classify it.
        let own_text = match feedback::addresses_model(signal) || signal == Signal::Unknown {
            true => OwnText::BySignal(cause.clone()),
            false => OwnText::Withheld,
        };
        Self(Arc::new(Inner {
            signal,
            cause: cause.abridged(),
            own_text,
            evidence,
            hint: None,
            wait: None,
            status: None,
            no_retry: false,
            unsupported: false,
            unclassified_type: Unstored::default(),
        }))
    }

    /// Adds advice that the model reads whatever the signal is.
    #[must_use]
    pub fn with_hint(self, hint: impl fmt::Display) -> Self {
        self.edit(|inner| inner.hint = Some(Text::of(hint).abridged()))
    }

    /// States how long to wait before another attempt, up to a year.
    #[must_use]
    pub fn with_retry_after(self, wait: Duration) -> Self {
        self.edit(|inner| inner.wait = Some(wait.min(MAX_WAIT)))
    }

    /// Replaces the signal.
    ///
    /// Text that the old signal withheld stays withheld, and an outcome that it left in doubt stays
    /// in doubt. The exception is an `unknown` error, which is being classified for the first time:
    /// the model may read its message, unless that holds a URL or markup.
    #[must_use]
    pub fn with_signal(self, signal: Signal) -> Self {
        if signal == self.signal() {
            return self;
        }
        self.edit(|inner| {
            inner.evidence = match (inner.evidence, inner.status, signal) {
                // A conflict that passes by itself is an earlier request that is still running.
                (Evidence::RefusingStatus, Some(409), Signal::Transient) => Evidence::LostReply,
                (evidence, ..) => evidence.relabelled(inner.signal, signal, &inner.cause.read()),
            };
            if let OwnText::BySignal(text) = &inner.own_text
                && !feedback::addresses_model(inner.signal)
                && feedback::looks_internal(&text.read_whole())
            {
                inner.own_text = OwnText::Withheld;
            }
            inner.signal = signal;
            inner.no_retry = false;
        })
    }

    /// This error where it replaces `original`. Only `refused` overrules a reply that was lost.
    pub(crate) fn in_place_of(self, original: &Self) -> Self {
        let is_vouched = matches!(self.0.evidence, Evidence::Proof | Evidence::VouchedStatus);
        match original.0.evidence {
            lost @ (Evidence::LostReply | Evidence::LostByText) if !is_vouched => {
                self.with_evidence(lost)
            }
            _ => self,
        }
    }

    /// States that the request was provably not carried out, so that even a write may be repeated.
    #[must_use]
    pub fn refused(self) -> Self {
        match (self.0.evidence, self.0.status) {
            (Evidence::LostReply | Evidence::VouchedStatus, Some(_)) => {
                self.with_evidence(Evidence::VouchedStatus)
            }
            _ => self.with_evidence(Evidence::Proof),
        }
    }

    /// States that the request may have been carried out, or may yet be, whatever the signal suggests.
    #[doc(hidden)]
    #[must_use]
    pub fn reply_lost(self) -> Self {
        self.with_evidence(Evidence::LostReply)
    }

    /// States that this model cannot do what the request needs, and what its user can do about that.
    #[doc(hidden)]
    #[must_use]
    pub fn unsupported(self, cure: &str) -> Self {
        let cause = format!("{cure}. The server said: {self}");
        // Some servers answer such a request with a 500.
        let signal = if self.is_retryable() { Signal::InvalidInput } else { self.signal() };
        self.with_signal(signal).with_cause(&cause).edit(|inner| inner.unsupported = true)
    }

    pub(crate) fn is_unsupported(&self) -> bool {
        self.0.unsupported
    }

    /// The kind of failure.
    pub fn signal(&self) -> Signal {
        self.0.signal
    }

    /// Whether the same request can succeed later: the signal allows it and the server did not forbid it.
    pub fn is_retryable(&self) -> bool {
        self.0.signal.is_retryable() && !self.0.no_retry
    }

    /// The wait that the service asked for. It is kept even where a retry is pointless.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.wait
    }

    /// The status of the HTTP response that this error came from.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The advice given to [`with_hint`](Self::with_hint).
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_ref().map(Text::borrow)
    }

    /// Whether the error shows that the request was certainly not carried out.
    pub fn proves_refusal(&self) -> bool {
        self.ending() == Ending::Refused
    }

    /// The ending that this error shows by itself, whatever came before it in the attempt.
    pub(crate) fn ending(&self) -> Ending {
        self.0.evidence.ending(self.0.signal)
    }

    /// Whether it is only a message of the author's, with no class and no sign of a lost reply.
    pub(crate) fn is_plain_message(&self) -> bool {
        self.0.evidence == Evidence::Message
    }

    /// Whether the author's own class calls it retryable, and nothing in it shows a lost reply.
    pub(crate) fn is_retryable_by_its_author(&self) -> bool {
        self.0.signal == Signal::Transient && self.0.evidence == Evidence::Class
    }

    /// All that the model may read about this failure, in about 100 KB at most.
    ///
    /// That is the error's own text if it is `invalid_input`, `not_found`, `rejected`, a plain message
    /// or a parser's, and otherwise a fixed sentence for the signal. The hint and the wait follow.
    pub fn feedback(&self) -> String {
        let (text, advice) = self.whole_feedback();
        cut::middle(&text, 0..text.len(), cut::DEFAULT_LIMIT).unwrap_or(text) + &advice
    }

    /// The feedback at any length, and apart from it the advice that ends it, which no cut may take.
    pub(crate) fn whole_feedback(&self) -> (String, String) {
        let own_text = match &self.0.own_text {
            OwnText::Always(text) => Some(text.read_whole()),
            OwnText::BySignal(text) if feedback::addresses_model(self.0.signal) => {
                Some(text.read_whole())
            }
            _ => None,
        };
        let hint = self.0.hint.as_ref().map(Text::read);
        feedback::compose(self.0.signal, own_text.as_deref(), hint.as_deref(), self.0.wait)
    }

    /// The classification alone, without any text.
    pub fn record(&self) -> SignalRecord {
        SignalRecord::of(self.signal(), self.is_retryable(), self.retry_after())
    }

    /// An error that a tool returned as a plain message, which its author wrote for the model.
    pub(super) fn from_string(message: &str) -> Self {
        Self::from_parts(Signal::Unknown, Evidence::of_message(message), message).edit(|inner| {
            if let OwnText::BySignal(text) = &inner.own_text {
                inner.own_text = OwnText::Always(text.clone());
            }
        })
    }

    /// Gives the model `message` to read under any signal, and leaves what logs show.
    pub(super) fn with_message(self, message: &str) -> Self {
        self.edit(|inner| inner.own_text = OwnText::Always(Text::new(message)))
    }

    /// Puts `context` before what the model may read.
    pub(super) fn with_context(self, context: &str) -> Self {
        if context.is_empty() {
            return self;
        }
        self.edit(|inner| {
            if let OwnText::BySignal(text) | OwnText::Always(text) = &mut inner.own_text {
                let own = text.read_whole();
                // Some context quotes its cause.
                let cause =
                    if context.contains(&*own) { String::new() } else { format!(": {own}") };
                *text = Text::new(&format!("{context}{cause}"));
            }
        })
    }

    pub(super) fn with_unclassified_type(self, name: &str) -> Self {
        self.edit(|inner| inner.unclassified_type = Unstored(Some(name.into())))
    }

    /// Replaces a guess at the name of an unclassified type.
    pub(super) fn naming_its_type(self, name: &str) -> Self {
        if self.unclassified_type().is_some() { self.with_unclassified_type(name) } else { self }
    }

    /// The name, perhaps empty, of the type whose text is withheld because nothing classified it.
    pub(crate) fn unclassified_type(&self) -> Option<&str> {
        self.0.unclassified_type.0.as_deref().filter(|_| self.0.signal == Signal::Unknown)
    }

    /// Replaces what logs show, and leaves what the model reads.
    pub(super) fn with_cause(self, cause: &str) -> Self {
        self.edit(|inner| inner.cause = Text::new(cause).abridged())
    }

    /// Replaces what the model may read, and leaves what logs show.
    pub(super) fn with_own_text(self, text: &str) -> Self {
        self.edit(|inner| inner.own_text = OwnText::BySignal(Text::new(text)))
    }

    /// Scrubs `values` as if they were registered secrets.
    pub(crate) fn without(self, values: &[String]) -> Self {
        self.edit(|inner| {
            let own = match &mut inner.own_text {
                OwnText::BySignal(text) | OwnText::Always(text) => Some(text),
                OwnText::Withheld => None,
            };
            for text in [Some(&mut inner.cause), own, inner.hint.as_mut()].into_iter().flatten() {
                *text = text.without(values);
            }
        })
    }

    pub(super) fn with_status(self, status: u16) -> Self {
        self.edit(|inner| inner.status = Some(status))
    }

    pub(crate) fn without_retry(self) -> Self {
        self.edit(|inner| inner.no_retry = true)
    }

    pub(super) fn evidence(&self) -> Evidence {
        self.0.evidence
    }

    pub(super) fn with_evidence(self, evidence: Evidence) -> Self {
        self.edit(|inner| inner.evidence = evidence)
    }

    fn edit(mut self, change: impl FnOnce(&mut Inner)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

impl<'de> Deserialize<'de> for ToolError {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(flatten)]
            inner: Inner,
            refusal: Option<StoredRefusal>,
        }

        let Stored { mut inner, refusal } = Stored::deserialize(deserializer)?;
        if let Some(refusal) = refusal {
            inner.evidence = refusal.evidence(inner.signal, inner.status, &inner.cause.read());
        }
        Ok(Self(Arc::new(inner)))
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0.cause.read() {
            "" => f.pad(self.0.signal.as_str()),
            cause => f.pad(cause),
        }
    }
}

impl fmt::Debug for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolError")
            .field("signal", &self.0.signal)
            .field("cause", &self.0.cause)
            .field("hint", &self.0.hint)
            .field("status", &self.0.status)
            .field("retry_after", &self.0.wait)
            .field("retryable", &self.is_retryable())
            .field("ending", &self.ending())
            .field("retryable_by_its_author", &self.is_retryable_by_its_author())
            .field("plain_message", &self.is_plain_message())
            .finish()
    }
}

impl std::error::Error for ToolError {}
