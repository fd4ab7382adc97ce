//! Wording that has its meaning only when a model's provider says it. From a tool's service,
//! "insufficient balance" is about a customer, and a 413 is about the call's arguments.

use super::wording::Wording;
use crate::error::{Signal, ToolError};

/// Further on, a message may echo the request.
const HEAD_BYTES: usize = 400;

/// Phrases in the notation of the main table, and text in scripts that have no word breaks.
struct Meaning {
    signal: Signal,
    phrases: &'static [&'static str],
    unspaced: &'static [&'static str],
    unless: &'static [&'static str],
}

#[rustfmt::skip]
const EMPTY_BALANCE: Meaning = Meaning {
    signal: Signal::Quota,
    phrases: &[
        "insufficient balance", "insufficient account balance", "insufficient credit",
        "insufficient credits", "insufficient funds", "insufficient quota", "insufficient user quota",
        "balance is insufficient", "balance insufficient", "balance is too low", "balance too low",
        "balance is not enough", "balance not enough", "not enough balance", "not enough credits",
        "quota is not enough", "balance is exhausted", "balance exhausted", "exhausted balance",
        "balance is depleted", "balance is empty", "negative balance", "positive balance",
        "out of credits", "out of credit", "out of funds", "no credits", "have any credits",
        "requires more credits", "purchase more credits", "credits exhausted", "credits are exhausted",
        "credit limit exceeded", "depleted * credits", "exceeded * included credits",
        "no resource package", "please recharge", "please top up", "in arrears", "arrearage",
        "account is in good standing", "overdue balance", "overdue payment", "account is overdue",
        "no payment method", "payment required", "budget has been exceeded", "free tier * exhausted",
        "usage limit * billing cycle", "out of extra usage", "reached * spending limit",
    ],
    unspaced: &["余额不足", "餘額不足", "额度不足", "额度已用尽", "欠费", "请充值"],
    unless: &["retry in", "try again in", "per minute", "per min", "declined"],
};

#[rustfmt::skip]
const OVERFLOW: Meaning = Meaning {
    signal: Signal::ContextOverflow,
    phrases: &[
        "maximum context", "max context", "context overflow", "context window is full",
        "exceeds * context", "exceed * context", "exceeded * context", "exceeding * context",
        "context length * exceeded", "context size * exceeded", "context window * exceeded",
        "context limit * exceeded", "context window exceeds", "context length exceeds",
        "longer than * context", "larger than * context", "greater than * context",
        "too long * context", "too large * context", "overflows * context", "context * overflows",
        "supports only * context", "only supports * context", "configured context size",
        "input length * exceeds", "input length * exceeded", "range of input length",
        "input tokens * exceeds", "input tokens * exceed", "input token * exceeded",
        "input exceeds * tokens", "input exceeds * token", "input is too long", "input too long",
        "input characters limit", "prompt exceeds", "prompt is too long", "prompt too long",
        "prompt is too large", "prompt too large", "prompt length * exceeds", "prompt tokens * exceeds",
        "prompt token count * exceeds", "prompt contains * too large", "maximum prompt length",
        "messages * too long * model", "conversation is too long", "conversation too long",
        "total message size * exceeds", "exceed max message tokens", "total number of tokens * exceed",
        "total tokens * exceed", "total tokens * exceeds", "too many tokens", "token limit exceeded",
        "exceeded model token limit", "tokens limit reached", "max model len", "maximum model length",
        "maximum sequence length", "inputs must have less than * tokens", "reduce the length of the",
        "request entity too large", "payload too large", "request body too large",
        "request too large", "request exceeds the maximum size", "request payload size exceeds",
    ],
    unspaced: &["上下文过长", "上下文长度超", "超出上下文", "超过上下文", "输入过长", "输入长度超", "prompt 超长", "prompt超长"],
    unless: &[
        "per minute", "per min", "per day", "rate limit", "please wait", "context deadline",
        "context canceled", "context cancelled",
    ],
};

impl Meaning {
    fn is_in(&self, message: &str, wording: &Wording) -> bool {
        let is_said = wording.has_any(self.phrases)
            || self.unspaced.iter().any(|text| message.contains(text));
        is_said && !wording.has_any(self.unless)
    }
}

impl ToolError {
    /// Reads this error again, knowing that a model's provider sent it. Providers report an overflow
    /// or an empty balance under almost any status.
    #[doc(hidden)]
    #[must_use]
    pub fn sent_by_provider(self) -> Self {
        use Signal::{Auth, InvalidInput, RateLimit, Rejected, Transient};
        let meanings: &[Meaning] = match self.signal() {
            InvalidInput if self.status() == Some(413) => {
                return self.with_signal(Signal::ContextOverflow);
            }
            InvalidInput | Auth | Rejected | Transient => &[EMPTY_BALANCE, OVERFLOW],
            // A throttle also speaks of too many tokens, and one that names a wait will pass.
            RateLimit if self.retry_after().is_none() => &[EMPTY_BALANCE],
            _ => return self,
        };
        let message = self.to_string().to_lowercase();
        let head = &message[..message.floor_char_boundary(HEAD_BYTES)];
        let wording = Wording::new(head);
        match meanings.iter().find(|meaning| meaning.is_in(head, &wording)) {
            Some(meaning) => self.with_signal(meaning.signal),
            None => self,
        }
    }
}
