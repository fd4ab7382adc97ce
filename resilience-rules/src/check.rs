//! The rules about one tool's options.

use std::time::Duration;

use crate::{Effect, Hold, Options, Violation, name};

/// Longer durations are mistakes, and can overflow a clock that they are added to.
const LONGEST: Duration = Duration::from_secs(100 * 366 * 24 * 60 * 60);

impl Options {
    /// Every rule that these options break: one violation for each mistake.
    pub fn check(&self) -> Vec<Violation> {
        let mut rules = Rules { options: self, broken: Vec::new() };
        rules.identity();
        rules.counts();
        rules.durations();
        rules.signals();
        rules.companions();
        rules.effects();
        rules.hold();
        rules.adaptation();
        rules.broken
    }

    /// What is legal in these options, but may not do what their author expects.
    pub fn warning(&self) -> Option<Violation> {
        let retries_little =
            self.retries() && self.effect.is_none() && !self.verify && !self.is_harmless();
        retries_little.then(|| Violation {
            option: "retry",
            message: format!(
                "`{}` states no `effect` and counts as a write, so `retry` covers only refusals \
                 and errors that its own class calls retryable; `effect = read` would retry more, \
                 if it changes nothing. If it does write, add `verify` or `#[allow(deprecated)]`",
                self.name
            ),
        })
    }

    fn repeating_option(&self) -> Option<&'static str> {
        self.retries().then_some("retry").or(self.fallback.then_some("fallback"))
    }
}

struct Rules<'a> {
    options: &'a Options,
    broken: Vec<Violation>,
}

impl Rules<'_> {
    fn refuse(&mut self, option: &'static str, message: impl Into<String>) {
        self.broken.push(Violation { option, message: message.into() });
    }

    fn identity(&mut self) {
        let Options { name, description, .. } = self.options;
        if !name::is_portable(name) {
            let message = format!(
                "model providers reject the tool name {name:?}; give it a `name` of 1 to 64 ASCII \
                 letters, digits, `_` or `-` that starts with a letter or `_`"
            );
            self.refuse("name", message);
        }
        if description.trim().is_empty() {
            self.refuse(
                "description",
                "a model chooses tools by their descriptions, and this one has none; \
                 add a doc comment or a `description`",
            );
        }
    }

    fn counts(&mut self) {
        let options = self.options;
        if options.concurrency == Some(0) {
            self.refuse("concurrency", "a `concurrency` of 0 lets no call run; use 1 or more");
        }
        if options.max_output == Some(0) {
            self.refuse("max_output", "a `max_output` of 0 hides every result; use 1 or more");
        }
        if options.rate_limit.is_some_and(|rate| rate.calls == 0) {
            self.refuse("rate_limit", "a `rate_limit` of 0 calls lets none run; use 1 or more");
        }
        if options.breaker_percent.is_some_and(|percent| !(1..=100).contains(&percent)) {
            self.refuse("breaker.percent", "`percent` is a share of the attempts; use 1 to 100");
        }
        if let Some(breaker) = &options.breaker {
            if breaker.failures == 0 {
                self.refuse(
                    "breaker.failures",
                    "a breaker cannot open at 0 `failures`; use 1 or more",
                );
            }
            if breaker.shared.as_deref() == Some("") {
                self.refuse("breaker.shared", "`shared` is empty; name the service that is shared");
            }
        }
    }

    fn durations(&mut self) {
        let options = self.options;
        let timeout = self.duration("timeout", options.timeout.flatten());
        let least = self.duration("timeout.min", options.min_timeout);
        let deadline = self.duration("deadline", options.deadline);
        let start = self.duration("backoff.start", options.backoff.map(|backoff| backoff.start));
        let cap = self.duration("backoff.cap", options.backoff.map(|backoff| backoff.cap));
        self.duration("settle", options.settle);
        self.duration("approval_expires", options.approval_expires);
        self.duration("stale", options.stale);
        self.duration("hedge", options.hedge);
        self.duration("slow", options.slow);
        self.duration("rate_limit", options.rate_limit.map(|rate| rate.per));
        self.duration("breaker.cooldown", options.breaker.as_ref().map(|breaker| breaker.cooldown));

        if let Some((deadline, timeout)) = below(deadline, timeout.or(least)) {
            let message = format!(
                "the `deadline` of the whole call ({deadline}) is below the `timeout` of one \
                 attempt ({timeout}); raise `deadline` or lower `timeout`"
            );
            self.refuse("deadline", message);
        }
        if let Some((max, min)) = below(timeout, least) {
            let message = format!(
                "the `max` of the `timeout` ({max}) is below its `min` ({min}); \
                 raise `max` or lower `min`"
            );
            self.refuse("timeout.max", message);
        }
        if let Some((cap, start)) = below(cap, start) {
            let message = format!(
                "the backoff's `cap` ({cap}) is below its `start` ({start}); \
                 raise `cap` or lower `start`"
            );
            self.refuse("backoff.cap", message);
        }
    }

    /// Hands back only a sound duration, so that a bad one is not reported again by a comparison.
    fn duration(&mut self, option: &'static str, duration: Option<Duration>) -> Option<Duration> {
        let fault = match duration? {
            Duration::ZERO => "is zero",
            duration if duration > LONGEST => "is over 100 years",
            duration => return Some(duration),
        };
        let other_way = if option == "timeout" { ", or `none` to lift the limit" } else { "" };
        let message =
            format!("the duration of `{option}` {fault}; give one such as \"5s\"{other_way}");
        self.refuse(option, message);
        None
    }

    fn signals(&mut self) {
        let Options { retry_on, fallback_on, .. } = self.options;
        for (option, signals) in [("retry_on", retry_on), ("fallback_on", fallback_on)] {
            if signals.as_ref().is_some_and(Vec::is_empty) {
                self.refuse(option, format!("`{option}` is empty; name a signal, or remove it"));
            }
        }
        let permanent: Vec<_> = (retry_on.iter().flatten())
            .filter(|signal| !signal.is_retryable())
            .map(|signal| format!("`{signal}`"))
            .collect();
        if !permanent.is_empty() {
            let message = format!(
                "a retry cannot mend {}; `retry_on` takes `transient`, `rate_limit` and \
                 `timeout`, and `classify` can give an error one of those",
                permanent.join(" or ")
            );
            self.refuse("retry_on", message);
        }
    }

    /// Options that only adjust another, and a pair that cannot be combined.
    fn companions(&mut self) {
        let options = self.options;
        let falls_back = options.fallback || options.stale.is_some();
        let settles = options.verify || options.compensate;
        for (option, stated, companion, accompanied) in [
            ("backoff", options.backoff.is_some(), "a `retry` of 1 or more", options.retries()),
            ("retry_on", options.retry_on.is_some(), "a `retry` of 1 or more", options.retries()),
            ("fallback_on", options.fallback_on.is_some(), "`fallback` or `stale`", falls_back),
            ("route", options.route.is_some(), "`fallback`", options.fallback),
            ("slow", options.slow.is_some(), "`breaker`", options.breaker.is_some()),
            ("breaker_by", options.breaker_by.is_some(), "`breaker`", options.breaker.is_some()),
            (
                "breaker_percent",
                options.breaker_percent.is_some(),
                "`breaker`",
                options.breaker.is_some(),
            ),
            (
                "approval_expires",
                options.approval_expires.is_some(),
                "`approval`",
                options.approval,
            ),
            ("settle", options.settle.is_some(), "`verify` or `compensate`", settles),
            (
                "verify_compensation",
                options.verify_compensation,
                "`compensate`",
                options.compensate,
            ),
            (
                "compensate_duplicates",
                options.compensate_duplicates,
                "both `verify` and `compensate`",
                options.verify && options.compensate,
            ),
        ] {
            if stated && !accompanied {
                let message =
                    format!("`{option}` does nothing alone; add {companion}, or remove `{option}`");
                self.refuse(option, message);
            }
        }
        if options.correct && options.approval && !options.approval_if {
            self.refuse(
                "correct",
                "an `approval` covers exact arguments, which `correct` would change; remove one",
            );
        }
    }

    fn effects(&mut self) {
        let options = self.options;
        if options.effect.is_none() && self.asks_for_effect() {
            return;
        }
        let effect = options.effect();
        for (option, stated, because) in [
            ("hedge", options.hedges(), "runs two attempts at once"),
            ("stale", options.stale.is_some(), "answers with an earlier result"),
        ] {
            if stated && effect != Effect::Read {
                let message = format!(
                    "`{option}` {because}, which only suits a tool that changes nothing; \
                     state `effect = read`, or remove `{option}`"
                );
                self.refuse(option, message);
            }
        }
        for (option, stated) in [("verify", options.verify), ("compensate", options.compensate)] {
            if stated && effect == Effect::Read {
                let message = format!(
                    "a `read` changes nothing, so there is nothing to {option}; \
                     state `effect = write`, or remove `{option}`"
                );
                self.refuse(option, message);
            }
        }
        if options.effect == Some(Effect::Write)
            && !options.verify
            && let Some(option) = options.repeating_option()
        {
            let message = format!(
                "a write that failed may still have happened, and `{option}` would do it twice; \
                 add a `verify` function that finds out, or state `effect = idempotent` if a \
                 repeat is harmless"
            );
            self.refuse(option, message);
        }
    }

    fn hold(&mut self) {
        let message = match (self.options.effect, self.options.hold) {
            (Some(Effect::Read), Some(_)) => {
                "a `read` changes nothing, so a lost call holds nothing back; \
                 state `effect = write`, or remove `hold`"
            }
            (Some(Effect::Idempotent), Some(Hold::Tool | Hold::None)) => {
                "an `idempotent` tool holds just the lost call, so that its repeat gets the same \
                 idempotency key; state `effect = write`, or remove `hold`"
            }
            _ => return,
        };
        self.refuse("hold", message);
    }

    fn adaptation(&mut self) {
        let options = self.options;
        if options.auto_timeout && !options.only_reads() {
            self.refuse(
                "timeout",
                "`timeout = auto` sometimes cuts a slow call short, which leaves a write in doubt; \
                 state `effect = read` if the tool changes nothing, or give `timeout` a duration",
            );
        }
        if options.route.is_some()
            && options.effect == Some(Effect::Read)
            && !options.key.is_empty()
        {
            self.refuse(
                "route",
                "the `key` of a `read` keeps only that tool's own results, so `route` would go \
                 around it; remove one",
            );
        }
    }

    fn asks_for_effect(&mut self) -> bool {
        let options = self.options;
        let (option, reason) = match name::acting_verb(&options.name) {
            _ if options.fallback => ("fallback", "`fallback` repeats a call elsewhere".to_owned()),
            Some(word) if options.retries() => {
                ("retry", format!("`retry` repeats a call, and \"{word}\" sounds like a change"))
            }
            _ => return false,
        };
        let message = format!(
            "{reason}, so state the tool's effect: `effect = read` if it changes nothing, \
             `effect = idempotent` if a repeat is harmless, or `effect = write` with `verify`"
        );
        self.refuse(option, message);
        true
    }
}

/// Both durations in words, if the first is the shorter.
fn below(first: Option<Duration>, second: Option<Duration>) -> Option<(String, String)> {
    let words = |duration| humantime::format_duration(duration).to_string();
    let (first, second) = first.zip(second)?;
    (first < second).then(|| (words(first), words(second)))
}
