//! The options between the brackets of `#[tool(..)]`.

use std::collections::BTreeMap;

use proc_macro2::{Span, TokenStream};
use resilience_rules::{Backoff, BreakerOptions, Effect, Hold, Options, Routing, Secrets, Signal};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprPath, Ident, Result};

use super::docs::Text;
use super::entry::{Entry, Reader, Value, entries};
use crate::mistakes::{Mistakes, nearest, suggest};

/// An example of each option. Its first word is the option's name.
type Grammar = &'static [&'static str];

const TOOL: Grammar = &[
    r#"name = "get_weather""#,
    r#"description = "Forecast for a city.""#,
    "effect = read",
    "retry = 3",
    "retry_on = [transient, timeout]",
    r#"backoff(start = "100ms", cap = "30s")"#,
    r#"timeout = "5s""#,
    r#"deadline = "30s""#,
    "on_error = recover",
    "classify = my_function",
    "fallback = [other_tool]",
    "fallback_on = [transient, quota]",
    "route = latency",
    r#"stale = "1h""#,
    r#"breaker(failures = 5, cooldown = "30s")"#,
    "concurrency = 8",
    r#"rate_limit = "10/s""#,
    r#"hedge = "300ms""#,
    r#"slow = "2s""#,
    "before = my_function",
    "check = my_function",
    "correct = my_function",
    "key = order_id",
    "hold = call",
    "verify = my_function",
    r#"settle = "2s""#,
    "compensate = my_function",
    "verify_compensation = my_function",
    "compensate_duplicates",
    "approval = my_function",
    r#"approval_expires = "24h""#,
    "max_output = 8000",
    "repair = false",
    "secrets = restore",
    "polled",
];
const BACKOFF: Grammar = &[r#"start = "100ms""#, r#"cap = "30s""#, "jitter = false"];
const TIMEOUT: Grammar = &[r#"min = "1s""#, r#"max = "30s""#];
const CONCURRENCY: Grammar = &["max = 64"];
const BREAKER: Grammar = &[
    "failures = 5",
    r#"cooldown = "30s""#,
    r#"shared = "payments""#,
    "percent = 60",
    "by = region",
    "by_host = url",
];

const EFFECTS: &[(&str, Effect)] =
    &[("read", Effect::Read), ("idempotent", Effect::Idempotent), ("write", Effect::Write)];
const HOLDS: &[(&str, Hold)] = &[("tool", Hold::Tool), ("call", Hold::Call), ("none", Hold::None)];
const ROUTINGS: &[(&str, Routing)] =
    &[("latency", Routing::Latency), ("quality", Routing::Quality)];
const SECRETS: &[(&str, Secrets)] =
    &[("hide", Secrets::Hide), ("restore", Secrets::Restore), ("show", Secrets::Show)];

#[derive(Default)]
pub(crate) struct Stated {
    /// The plain data, which the shared rules judge.
    pub(crate) options: Options,
    pub(crate) hooks: Hooks,
    pub(crate) key: Vec<Ident>,
    /// The parameter that splits the breaker, and whether it holds a URL.
    pub(crate) split: Option<(Ident, bool)>,
    pub(crate) fallbacks: Vec<ExprPath>,
    pub(super) description: Option<Text>,
    /// Where each option is written, by the name that a violation gives it.
    pub(crate) spans: BTreeMap<String, Span>,
    /// Options that were meant, but could not be read.
    pub(crate) unread: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) on_error: Option<OnError>,
    pub(crate) classify: Option<ExprPath>,
    pub(crate) before: Option<ExprPath>,
    pub(crate) approval: Option<ExprPath>,
    pub(crate) check: Option<ExprPath>,
    pub(crate) correct: Option<ExprPath>,
    pub(crate) verify: Option<ExprPath>,
    pub(crate) compensate: Option<ExprPath>,
    pub(crate) verify_compensation: Option<ExprPath>,
}

pub(crate) enum OnError {
    Fail,
    Skip,
    Decide(ExprPath),
}

impl Stated {
    pub(super) fn read(tokens: TokenStream, function: &Ident, mistakes: &mut Mistakes) -> Self {
        let mut stated = Self::default();
        stated.options.name = function.unraw().to_string();
        stated.read_all(tokens, "", TOOL, mistakes);

        let Self { options, hooks, fallbacks, .. } = &mut stated;
        options.fallback = !fallbacks.is_empty();
        options.before = hooks.before.is_some();
        options.approval_if = hooks.approval.is_some();
        options.approval |= options.approval_if;
        options.check = hooks.check.is_some();
        options.correct = hooks.correct.is_some();
        options.verify = hooks.verify.is_some();
        options.compensate = hooks.compensate.is_some();
        options.verify_compensation = hooks.verify_compensation.is_some();
        stated
    }

    fn read_all(
        &mut self,
        tokens: TokenStream,
        prefix: &str,
        grammar: Grammar,
        mistakes: &mut Mistakes,
    ) {
        for entry in entries(tokens, mistakes) {
            let word = entry.name.to_string();
            let option = format!("{prefix}{word}");
            let Some(example) = grammar.iter().find(|example| name_in(example) == word) else {
                let names: Vec<_> = grammar.iter().copied().map(name_in).collect();
                let message = format!("unknown option `{word}`; {}", suggest(&word, &names));
                mistakes.at(&entry.name, message);
                self.unread.extend(nearest(&word, &names).map(str::to_owned));
                continue;
            };
            if self.spans.contains_key(&option) {
                mistakes.at(&entry.name, format!("`{word}` is given twice; remove one"));
                continue;
            }
            self.spans.insert(option.clone(), place_of(&entry));
            let outcome = self.set(&option, &Reader { entry: &entry, example }, mistakes);
            if mistakes.keep(outcome).is_none() {
                self.unread.push(word);
            }
        }
    }

    fn set(&mut self, option: &str, value: &Reader<'_>, mistakes: &mut Mistakes) -> Result<()> {
        let Self { options, hooks, .. } = self;
        match option {
            "name" => options.name = value.string()?.value(),
            "description" => self.description = Some(description(value)?),
            "effect" => options.effect = Some(value.choice(value.expr()?, "effect", EFFECTS)?),
            "retry" => options.retry = Some(value.number()?),
            "retry_on" => options.retry_on = Some(value.list(signal)?),
            "backoff" => {
                let Value::Nested(tokens) = &value.entry.value else {
                    return Err(value.malformed());
                };
                options.backoff = Some(Backoff::default());
                self.read_all(tokens.clone(), "backoff.", BACKOFF, mistakes);
                self.widen_default_backoff();
            }
            "backoff.start" => options.backoff.get_or_insert_default().start = value.duration()?,
            "backoff.cap" => options.backoff.get_or_insert_default().cap = value.duration()?,
            "backoff.jitter" => options.backoff.get_or_insert_default().jitter = value.flag()?,
            "timeout" if value.word().as_deref() == Some("none") => options.timeout = Some(None),
            "timeout" if let Some(bounds) = value.auto() => {
                options.auto_timeout = true;
                self.read_all(bounds, "timeout.", TIMEOUT, mistakes);
            }
            "timeout.min" => options.min_timeout = Some(value.duration()?),
            "timeout.max" => options.timeout = Some(Some(value.duration()?)),
            "timeout" => options.timeout = Some(Some(value.duration()?)),
            "deadline" => options.deadline = Some(value.duration()?),
            "on_error" => hooks.on_error = on_error(value)?,
            "classify" => hooks.classify = Some(value.path()?),
            "fallback" => self.fallbacks = value.list(Reader::function)?,
            "fallback_on" => options.fallback_on = Some(value.list(signal)?),
            "route" if let Value::Absent = value.entry.value => {
                options.route = Some(Routing::Latency)
            }
            "route" => options.route = Some(value.choice(value.expr()?, "route", ROUTINGS)?),
            "stale" => options.stale = Some(value.duration()?),
            "breaker" => match &value.entry.value {
                Value::Nested(tokens) => {
                    options.breaker = Some(BreakerOptions::default());
                    self.read_all(tokens.clone(), "breaker.", BREAKER, mistakes);
                }
                _ => options.breaker = value.flag()?.then(BreakerOptions::default),
            },
            "breaker.failures" => breaker(options).failures = value.number()?,
            "breaker.cooldown" => breaker(options).cooldown = value.duration()?,
            "breaker.shared" => breaker(options).shared = Some(value.string()?.value()),
            "breaker.percent" => options.breaker_percent = Some(value.number()?),
            "breaker.by" | "breaker.by_host" => {
                let split = (value.ident(value.expr()?)?, option == "breaker.by_host");
                if self.split.replace(split).is_some() {
                    let message = "a breaker is split one way; remove `by` or `by_host`";
                    return Err(Error::new_spanned(&value.entry.name, message));
                }
            }
            "concurrency" if let Some(bound) = value.auto() => {
                options.auto_concurrency = true;
                self.read_all(bound, "concurrency.", CONCURRENCY, mistakes);
            }
            "concurrency" | "concurrency.max" => options.concurrency = Some(value.number()?),
            "rate_limit" => options.rate_limit = Some(value.parsed(str::parse)?),
            "hedge" if value.word().as_deref() == Some("auto") => options.auto_hedge = true,
            "hedge" => options.hedge = Some(value.duration()?),
            "slow" => options.slow = Some(value.duration()?),
            "before" => hooks.before = Some(value.path()?),
            "check" => hooks.check = Some(value.path()?),
            "correct" => hooks.correct = Some(value.path()?),
            "key" => self.key = value.list(Reader::ident)?,
            "hold" => options.hold = Some(value.choice(value.expr()?, "hold", HOLDS)?),
            "secrets" => {
                options.secrets =
                    Some(value.choice(value.expr()?, "treatment of secrets", SECRETS)?)
            }
            "verify" => hooks.verify = Some(value.path()?),
            "settle" => options.settle = Some(value.duration()?),
            "compensate" => hooks.compensate = Some(value.path()?),
            "verify_compensation" => hooks.verify_compensation = Some(value.path()?),
            "approval" => match value.path() {
                Ok(is_needed) => hooks.approval = Some(is_needed),
                Err(_) => options.approval = value.flag()?,
            },
            "approval_expires" => options.approval_expires = Some(value.duration()?),
            "max_output" if value.word().as_deref() == Some("none") => {
                options.max_output = Some(usize::MAX)
            }
            "max_output" => options.max_output = Some(value.number()?),
            "compensate_duplicates" => options.compensate_duplicates = value.flag()?,
            "polled" => options.polled = value.flag()?,
            "repair" => options.repair = Some(value.flag()?),
            _ => unreachable!("`{option}` is in the grammar, so it has an arm"),
        }
        Ok(())
    }

    /// A bound that the author did not state gives way to the one that they did.
    fn widen_default_backoff(&mut self) {
        let backoff = self.options.backoff.get_or_insert_default();
        if !self.spans.contains_key("backoff.cap") {
            backoff.cap = backoff.cap.max(backoff.start);
        } else if !self.spans.contains_key("backoff.start") && !backoff.cap.is_zero() {
            backoff.start = backoff.start.min(backoff.cap);
        }
    }
}

fn name_in(example: &str) -> &str {
    example.split([' ', '(']).next().unwrap_or(example)
}

/// A name is wrong in its text; any other option may be wrong in being there at all.
fn place_of(entry: &Entry) -> Span {
    match &entry.value {
        Value::Assigned(text) if entry.name == "name" => text.span(),
        _ => entry.name.span(),
    }
}

fn breaker(options: &mut Options) -> &mut BreakerOptions {
    options.breaker.get_or_insert_default()
}

fn description(value: &Reader<'_>) -> Result<Text> {
    match value.expr()? {
        Expr::Lit(_) => Ok(Text::Literal(value.string()?.value())),
        computed => Ok(computed.into()),
    }
}

fn signal(value: &Reader<'_>, expr: &Expr) -> Result<Signal> {
    let signals: Vec<_> = Signal::ALL.iter().map(|&signal| (signal.as_str(), signal)).collect();
    value.choice(expr, "signal", &signals)
}

fn on_error(value: &Reader<'_>) -> Result<Option<OnError>> {
    let word = value.word().unwrap_or_default();
    let slip = |action: &&str| strsim::damerau_levenshtein(&word.to_lowercase(), action) <= 1;
    match (word.as_str(), ["recover", "fail", "skip"].into_iter().find(slip)) {
        ("recover", _) => Ok(None),
        ("fail", _) => Ok(Some(OnError::Fail)),
        ("skip", _) => Ok(Some(OnError::Skip)),
        (_, None) => Ok(Some(OnError::Decide(value.path()?))),
        (_, Some(action)) => {
            let message = format!("did you mean `{action}`? For a function, write `self::{word}`");
            Err(Error::new_spanned(value.expr()?, message))
        }
    }
}
