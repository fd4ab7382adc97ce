//! The options of `#[tool]` in TOML. The builder judges how they fit together.

use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use resilience_rules::Routing;
use serde_json::Value;

use super::document::Node;
use super::hook::Hook;
use super::mistake::{Mistake, Place};
use super::template::{at, spelled};
use crate::{
    Backoff, BreakerOptions, Effect, Hold, OnError, Secrets, Signal, ToolBuilder, ToolError,
};

/// The options that `[defaults]` takes: those that say nothing of what a tool does.
pub(super) const DEFAULTS: &[&str] = &[
    "retry",
    "retry_on",
    "backoff",
    "timeout",
    "deadline",
    "stale",
    "breaker",
    "slow",
    "concurrency",
    "rate_limit",
    "hedge",
    "max_output",
    "repair",
    "secrets",
    "classify",
];

const OTHERS: &[&str] = &[
    "name",
    "description",
    "offer",
    "effect",
    "hold",
    "key",
    "verify",
    "settle",
    "compensate",
    "verify_compensation",
    "compensate_duplicates",
    "approval",
    "approval_expires",
    "fallback",
    "fallback_on",
    "route",
    "on_error",
    "polled",
];

/// One option, as it is stated for some tools.
#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) option: String,
    pub(crate) place: Place,
    pub(crate) written: Value,
    pub(crate) meaning: Meaning,
    /// The parameters that it names.
    pub(crate) parameters: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Meaning {
    Plain(Arc<dyn Fn(ToolBuilder) -> ToolBuilder + Send + Sync>),
    /// `false`, which takes back what a pattern or a default has stated.
    Off,
    Hook(Box<Hook>),
    Fallback(Vec<String>),
}

fn set<T: Clone + Send + Sync + 'static>(
    setter: fn(ToolBuilder, T) -> ToolBuilder,
    value: T,
) -> Meaning {
    Meaning::Plain(Arc::new(move |tool| setter(tool, value.clone())))
}

fn switch(node: &Node, setter: fn(ToolBuilder) -> ToolBuilder) -> Result<Meaning, Mistake> {
    Ok(if node.flag()? { Meaning::Plain(Arc::new(setter)) } else { Meaning::Off })
}

impl Setting {
    pub(super) fn read(node: &Node) -> Result<Self, Mistake> {
        let parameters = match &*node.key {
            "key" => node.texts().unwrap_or_default(),
            _ => node.get("argument").map(Node::texts).transpose()?.unwrap_or_default(),
        };
        let (option, place) = (node.key.clone(), node.place.clone());
        Ok(Self { option, place, written: node.value(), meaning: meaning(node)?, parameters })
    }

    /// An option that the proxy sets by itself.
    pub(crate) fn implied(
        option: &str,
        written: impl Into<Value>,
        setter: impl Fn(ToolBuilder) -> ToolBuilder + Send + Sync + 'static,
    ) -> Self {
        Self {
            option: option.to_owned(),
            place: Place::whole("the defaults"),
            written: written.into(),
            meaning: Meaning::Plain(Arc::new(setter)),
            parameters: Vec::new(),
        }
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let value = match (&self.meaning, &self.written) {
            (_, Value::Bool(true)) => return f.write_str(&self.option),
            (Meaning::Hook(hook), _) => hook.tool.clone(),
            (_, written) => spelled(written).replace('"', ""),
        };
        write!(f, "{} = {value}", self.option)
    }
}

fn meaning(node: &Node) -> Result<Meaning, Mistake> {
    use ToolBuilder as B;
    let is_known = || DEFAULTS.iter().chain(OTHERS).any(|option| *option == node.key);
    Ok(match &*node.key {
        "repair" => set(B::repair, node.flag()?),
        "timeout" if node.is("none") || node.flag() == Ok(false) => set(B::timeout, None),
        "max_output" if node.is("none") || node.flag() == Ok(false) => {
            set(B::max_output, usize::MAX)
        }
        _ if node.flag() == Ok(false) && is_known() => Meaning::Off,
        "offer" => switch(node, |tool| tool)?,
        "name" => set(B::name, node.text()?.to_owned()),
        "description" => set(B::description, node.text()?.to_owned()),
        "effect" => {
            let (read, write) = (("read", Effect::Read), ("write", Effect::Write));
            set(B::effect, node.choice(&[read, ("idempotent", Effect::Idempotent), write])?)
        }
        "hold" => {
            let holds = [("tool", Hold::Tool), ("call", Hold::Call), ("none", Hold::None)];
            set(B::hold, node.choice(&holds)?)
        }
        "secrets" => {
            let (hide, show) = (("hide", Secrets::Hide), ("show", Secrets::Show));
            set(B::secrets, node.choice(&[hide, ("restore", Secrets::Restore), show])?)
        }
        "on_error" => {
            let (fail, skip) = (("fail", OnError::Fail), ("skip", OnError::Skip));
            let choice = node.choice(&[("recover", OnError::Recover), fail, skip])?;
            set(|tool, choice| tool.on_error(move |_| choice), choice)
        }
        "key" => set(B::key, node.texts()?),
        "retry" => set(B::retry, node.count()?),
        "retry_on" => set(B::retry_on, signals(node)?),
        "fallback_on" => set(B::fallback_on, signals(node)?),
        "backoff" => set(B::backoff, backoff(node)?),
        "breaker" => breaker(node)?,
        "timeout" if node.is("auto") => set(B::auto_timeout, ..),
        "timeout" if node.is_table() => {
            let bound =
                |end: Option<&Node>| end.map_or(Ok(Unbounded), |end| end.duration().map(Included));
            let [min, max] = node.parts(["min", "max"])?;
            set(B::auto_timeout, (bound(min)?, bound(max)?))
        }
        "hedge" if node.is("auto") => Meaning::Plain(Arc::new(B::auto_hedge)),
        "route" => set(
            B::route,
            node.choice(&[("latency", Routing::Latency), ("quality", Routing::Quality)])?,
        ),
        "timeout" => set(B::timeout, node.duration()?),
        "deadline" => set(B::deadline, node.duration()?),
        "settle" => set(B::settle, node.duration()?),
        "approval_expires" => set(B::approval_expires, node.duration()?),
        "stale" => set(B::stale, node.duration()?),
        "hedge" => set(B::hedge, node.duration()?),
        "slow" => set(B::slow, node.duration()?),
        "concurrency" if node.is("auto") => Meaning::Plain(Arc::new(B::auto_concurrency)),
        "concurrency" if node.is_table() => {
            let [max] = node.parts(["max"])?;
            let max = max.map(Node::count).transpose()?;
            set(
                |tool, max: Option<u32>| {
                    max.into_iter().fold(tool.auto_concurrency(), B::concurrency)
                },
                max,
            )
        }
        "concurrency" => set(B::concurrency, node.count()?),
        "max_output" => set(B::max_output, node.count()?),
        "rate_limit" => set(B::rate_limit, node.word()?.parse().map_err(|why| node.mistake(why))?),
        "approval" if node.is_table() => approval_above(node)?,
        "approval" => switch(node, B::approval)?,
        "polled" => switch(node, B::polled)?,
        "compensate_duplicates" => {
            return Err(
                node.expected("an application's recovery, which the proxy lacks; remove it")
            );
        }
        "classify" => classify(node)?,
        "fallback" => Meaning::Fallback(node.texts()?),
        "verify" | "verify_compensation" => Meaning::Hook(Box::new(Hook::read(node, true)?)),
        "compensate" => Meaning::Hook(Box::new(Hook::read(node, false)?)),
        "before" | "check" | "correct" => {
            return Err(node.expected("a Rust function, which a file cannot give; remove it"));
        }
        _ => return Err(node.unknown("option of a tool", &[DEFAULTS, OTHERS].concat())),
    })
}

fn signal_names() -> Vec<(&'static str, Signal)> {
    Signal::ALL.iter().map(|signal| (signal.as_str(), *signal)).collect()
}

fn signals(node: &Node) -> Result<Vec<Signal>, Mistake> {
    node.items().iter().map(|item| item.choice(&signal_names())).collect()
}

fn backoff(node: &Node) -> Result<Backoff, Mistake> {
    let ([start, cap, jitter], usual) =
        (node.parts(["start", "cap", "jitter"])?, Backoff::default());
    Ok(Backoff {
        start: start.map_or(Ok(usual.start), Node::duration)?,
        cap: cap.map_or(Ok(usual.cap), Node::duration)?,
        jitter: jitter.map_or(Ok(usual.jitter), Node::flag)?,
    })
}

fn breaker(node: &Node) -> Result<Meaning, Mistake> {
    let usual = BreakerOptions::default();
    if node.flag().is_ok() {
        return Ok(set(ToolBuilder::breaker, usual));
    }
    let [failures, cooldown, shared, percent, by, by_host] =
        node.parts(["failures", "cooldown", "shared", "percent", "by", "by_host"])?;
    if by.and(by_host).is_some() {
        return Err(node.mistake("a breaker is split one way; remove `by` or `by_host`"));
    }
    let text = |part: Option<&Node>| part.map(|part| part.text().map(str::to_owned)).transpose();
    let options = BreakerOptions {
        failures: failures.map_or(Ok(usual.failures), Node::count)?,
        cooldown: cooldown.map_or(Ok(usual.cooldown), Node::duration)?,
        shared: text(shared)?,
    };
    let (percent, by, by_host) = (percent.map(Node::count).transpose()?, text(by)?, text(by_host)?);
    Ok(Meaning::Plain(Arc::new(move |tool| {
        let tool =
            percent.into_iter().fold(tool.breaker(options.clone()), ToolBuilder::breaker_percent);
        by_host
            .iter()
            .fold(by.iter().fold(tool, ToolBuilder::breaker_by), ToolBuilder::breaker_by_host)
    })))
}

fn approval_above(node: &Node) -> Result<Meaning, Mistake> {
    let [Some(argument), Some(above)] = node.parts(["argument", "above"])? else {
        return Err(node.expected(r#"true, or a limit: `{ argument = "amount", above = 100 }`"#));
    };
    let limit = (argument.text()?.to_owned(), above.number()?);
    let ask_above = |tool: ToolBuilder, (argument, above): (String, f64)| {
        tool.approval_if(move |arguments: Value, _| {
            // An amount that is left out, or is no number, may stand for anything.
            let amount = at(&arguments, &argument).and_then(|amount| spelled(amount).parse().ok());
            std::future::ready(Ok(!amount.is_some_and(|amount: f64| amount <= above)))
        })
    };
    Ok(set(ask_above, limit))
}

/// Gives an error the first signal whose words it holds, since MCP's errors are only text.
fn classify(node: &Node) -> Result<Meaning, Mistake> {
    let mut rules = Vec::new();
    for entry in node.entries()? {
        let names: Vec<_> = signal_names().into_iter().map(|(name, _)| name).collect();
        let signal = Signal::named(&entry.key).ok_or_else(|| entry.unknown("signal", &names))?;
        for words in entry.items() {
            rules.push((signal, words.word()?.to_lowercase()));
        }
    }
    let by_words = |tool: ToolBuilder, rules: Vec<(Signal, String)>| {
        tool.classify(move |error: &ToolError| {
            let text = error.to_string().to_lowercase();
            let rule = rules.iter().find(|(_, words)| text.contains(words));
            rule.filter(|_| error.signal() == Signal::Unknown).map(|(signal, _)| *signal)
        })
    };
    Ok(set(by_words, rules))
}
