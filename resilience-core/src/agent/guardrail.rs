use std::fmt;
use std::sync::Arc;

use crate::error::{Signal, ToolError};
use crate::run::{Guard, Host, Run, Stop};

/// A condition on the user's prompt or the model's answer. A text that fails it stops the run.
/// The text beside a call is only left out.
#[derive(Clone)]
pub struct Guardrail(Condition<Guard>);

/// `F` is a function, or its index among those of the worker that runs it.
#[derive(Clone)]
pub(super) enum Condition<F> {
    MaxChars(usize),
    Blocked(Vec<String>),
    Function(F),
}

impl Guardrail {
    /// Objects to a text of more than this many characters.
    pub fn max_chars(limit: usize) -> Self {
        Self(Condition::MaxChars(limit))
    }

    /// Objects to a text that contains one of these, whatever its case and spacing.
    pub fn blocked_phrases(phrases: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let phrases = phrases.into_iter().map(|phrase| fold(phrase.as_ref()));
        Self(Condition::Blocked(phrases.filter(|phrase| !phrase.is_empty()).collect()))
    }

    /// Objects when `judge` returns an error. A retryable one is retried first.
    pub fn function<Fut>(judge: impl Fn(String) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<(), ToolError>> + Send + 'static,
    {
        Self(Condition::Function(Arc::new(move |text| Box::pin(judge(text)))))
    }

    /// Hands its function, if it has one, to the worker.
    pub(super) fn install(self, functions: &mut Vec<Guard>) -> Condition<usize> {
        match self.0 {
            Condition::MaxChars(limit) => Condition::MaxChars(limit),
            Condition::Blocked(phrases) => Condition::Blocked(phrases),
            Condition::Function(function) => {
                functions.push(function);
                Condition::Function(functions.len() - 1)
            }
        }
    }
}

/// Returns whether a function has judged the text just now, and not before the run was resumed.
pub(super) async fn enforce<H: Host>(
    conditions: &[Condition<usize>],
    run: &Run<H>,
    what: &str,
    text: &str,
) -> Result<bool, Stop> {
    let mut was_judged = false;
    let object = |why: fmt::Arguments<'_>| {
        Stop::Guardrail(ToolError::new(Signal::Rejected, format_args!("the {what} {why}")))
    };
    for condition in conditions {
        match condition {
            Condition::MaxChars(limit) if text.chars().nth(*limit).is_some() => {
                return Err(object(format_args!("is longer than {limit} characters")));
            }
            Condition::MaxChars(_) => {}
            Condition::Blocked(phrases) => {
                let text = fold(text);
                if phrases.iter().any(|phrase| text.contains(phrase)) {
                    return Err(object(format_args!("contains a blocked phrase")));
                }
            }
            Condition::Function(index) => was_judged |= !run.guard_step(*index, text).await?,
        }
    }
    Ok(was_judged)
}

/// Lower case, with single spaces and without the characters that take no room.
fn fold(text: &str) -> String {
    let visible =
        text.replace(['\u{ad}', '\u{200b}', '\u{200c}', '\u{200d}', '\u{2060}', '\u{feff}'], "");
    visible.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

impl fmt::Debug for Guardrail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guardrail").finish_non_exhaustive()
    }
}
