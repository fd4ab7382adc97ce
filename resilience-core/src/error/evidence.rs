//! What an error knows about the fate of its request, and the ending that follows from it.

use resilience_rules::Signal::{self, *};
use serde::{Deserialize, Serialize};

use super::ending::Ending;
use super::signs;

/// It is gathered when the error is made, since the error keeps neither its causes nor all its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Evidence {
    /// No connection, a statement that was rolled back, or the author's `refused`.
    Proof,
    /// A status that would be in doubt, which the author has marked `refused`.
    VouchedStatus,
    /// A status that turns a request away, such as a 4xx.
    RefusingStatus,
    /// Only the signal, which the author chose unless it is `unknown`.
    Class,
    /// A message of the author's, with no class.
    Message,
    /// A missing row or file. It says nothing about the steps that the tool took before it looked.
    Declined,
    /// The work is over, and may be partly done whatever the signal suggests.
    Inconclusive,
    /// The text has a phrase that tells of a lost reply.
    LostByText,
    /// A cause, a status or a signal shows a lost reply.
    #[default]
    LostReply,
}

impl Evidence {
    /// For an error that has only a signal and a text.
    pub(super) fn of_class(signal: Signal, text: &str) -> Self {
        match signal {
            Timeout | Bug => Self::LostReply,
            _ if is_refusal(signal) => Self::Class.unless(signs::quotes_lost_reply(text)),
            _ => Self::Class.unless(signs::tells_of_lost_reply(text)),
        }
    }

    pub(super) fn of_message(text: &str) -> Self {
        Self::Message.unless(signs::tells_of_lost_reply(text))
    }

    /// This evidence, unless a text has shown a lost reply.
    pub(super) fn unless(self, is_lost_by_text: bool) -> Self {
        if is_lost_by_text { Self::LostByText } else { self }
    }

    pub(super) fn ending(self, signal: Signal) -> Ending {
        match self {
            Self::Proof | Self::VouchedStatus | Self::RefusingStatus => Ending::Refused,
            Self::Class if is_refusal(signal) => Ending::Refused,
            Self::Class if signal == Transient => Ending::Lost,
            Self::Class | Self::Inconclusive => Ending::Unclear,
            Self::Message | Self::Declined => Ending::Answered,
            Self::LostByText | Self::LostReply => Ending::Lost,
        }
    }

    /// What is left of it when the signal changes from `old` to `new`. A new name settles no doubt,
    /// except for an error that had no class.
    pub(super) fn relabelled(self, old: Signal, new: Signal, text: &str) -> Self {
        match self {
            Self::Proof | Self::VouchedStatus => self,
            _ if new == Timeout => Self::LostReply,
            Self::Message | Self::Class if new == Bug => Self::LostReply,
            Self::Message => Self::Class,
            Self::Class if old == Unknown => self,
            // The refusal had excused everyday words in its text.
            Self::Class if is_refusal(old) => Self::of_class(new, text),
            Self::Class if old == Transient => Self::LostReply,
            Self::Class => Self::Inconclusive,
            _ => self,
        }
    }
}

/// Whether an author who chooses this signal says that the request was turned down.
fn is_refusal(signal: Signal) -> bool {
    matches!(signal, RateLimit | Quota | Auth | InvalidInput | NotFound | Rejected)
}

/// What older journals hold in place of [`Evidence`].
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredRefusal {
    BySignal,
    Proven,
    Unproven,
    TimedOut,
}

impl StoredRefusal {
    /// The least that the stored error shows. Its causes are gone, and its text may have been cut.
    pub(super) fn evidence(self, signal: Signal, status: Option<u16>, text: &str) -> Evidence {
        match self {
            // Every 503 was stored as proof, and a 409 as a refusal even if its body was lost.
            _ if matches!(status, Some(409 | 503)) => Evidence::LostReply,
            Self::Proven => Evidence::Proof,
            Self::BySignal if is_refusal(signal) && status.is_some() => Evidence::RefusingStatus,
            Self::BySignal if is_refusal(signal) || signal == Unknown => {
                Evidence::of_class(signal, text)
            }
            Self::BySignal | Self::Unproven | Self::TimedOut => Evidence::LostReply,
        }
    }
}
