//! The rules between a tool and its fallback.

use crate::{Effect, Options, Violation};

/// What callers of a tool rely on, which its fallbacks must therefore keep to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Promise {
    /// The tool's effect.
    pub effect: Effect,
    /// Whether a person approves its calls, all or some of them.
    pub approval: bool,
}

impl Promise {
    /// Why `fallback` may not answer for this tool. It is `const` so that the compiler can ask.
    pub const fn broken_by(self, fallback: Self) -> Option<&'static str> {
        if matches!(self.effect, Effect::Read) && !matches!(fallback.effect, Effect::Read) {
            Some(
                "a `read` may only fall back to another `read`; \
                 state `effect = read` on the fallback if it changes nothing",
            )
        } else if fallback.approval && !self.approval {
            Some(
                "the fallback needs `approval`, which this tool would bypass; \
                 add `approval` to this tool too",
            )
        } else {
            None
        }
    }
}

impl Options {
    /// What this tool's fallbacks must keep to.
    pub fn promise(&self) -> Promise {
        Promise { effect: self.effect(), approval: self.approval }
    }

    /// Every rule that is broken when this tool falls back to `fallback`.
    pub fn check_fallback(&self, fallback: &Self) -> Vec<Violation> {
        let reason = self.promise().broken_by(fallback.promise());
        Vec::from_iter(reason.map(|reason| Violation {
            option: "fallback",
            message: format!("`{}` cannot fall back to `{}`: {reason}", self.name, fallback.name),
        }))
    }
}
