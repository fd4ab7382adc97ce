//! The settings that models are known to reject, told from their names.
//!
//! A version that is newer than any here follows the latest rules. A wrong guess costs little: a
//! setting that a server rejects is dropped.

use super::settings::Reasoning::{Budget, High, Low, Max, Minimal, Off, XHigh};
use super::settings::Settings;

/// Major and minor.
type Version = (u8, u8);

const LATEST: Version = (u8::MAX, 0);

/// A model's name as its lowercase words and numbers.
struct Name(Vec<String>);

impl Name {
    fn new(model: &str) -> Self {
        Self(model.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect())
    }

    fn has_any(&self, words: &[&str]) -> bool {
        self.0.iter().any(|word| words.contains(&word.as_str()))
    }

    /// The version after the family's name, as in `gpt-4o`, `gemini-2.5-pro` or `claude-opus-4-6`.
    fn version(&self, family: &str) -> Option<Version> {
        let after = &self.0[self.0.iter().position(|word| word == family)? + 1..];
        let number = |at: usize| after.get(at)?.trim_end_matches('o').parse::<u8>().ok();
        let (at, major) = (0..2).find_map(|at| Some((at, number(at)?)))?;
        // Azure writes 3.5 as `35`.
        Some(if major == 35 { (3, 5) } else { (major, number(at + 1).unwrap_or(0)) })
    }

    /// The same, where a name without a version is an alias of a recent model.
    fn version_or_latest(&self, family: &str) -> Option<Version> {
        self.has_any(&[family]).then(|| self.version(family).unwrap_or(LATEST))
    }

    /// OpenAI's `o` models count as the first of its reasoning generation.
    fn gpt_version(&self) -> Option<Version> {
        let is_o_series = self.0.iter().take(2).any(|word| ["o1", "o3", "o4"].contains(&&**word));
        // The number in `gpt-oss-20` is a size.
        self.version("gpt").filter(|_| !self.has_any(&["oss"])).or(is_o_series.then_some((5, 0)))
    }
}

/// Drops or replaces what the model would reject.
pub(super) fn fit(model: &str, settings: &mut Settings) {
    let name = Name::new(model);
    if let Some(version) = name.gpt_version() {
        fit_gpt(&name, version, settings);
    } else if let Some(version) = name.version_or_latest("claude") {
        fit_claude(&name, version, settings);
    } else if let Some(version) = name.version_or_latest("gemini") {
        fit_gemini(&name, version, settings);
    }
}

/// Whether it is one of OpenAI's models from before reasoning.
pub(super) fn never_reasons(model: &str) -> bool {
    Name::new(model).gpt_version().is_some_and(|version| version < (5, 0))
}

/// Whether it is a Claude that can write 64,000 tokens in one reply.
pub(super) fn is_long_writing_claude(model: &str) -> bool {
    Name::new(model).version_or_latest("claude").is_some_and(|version| version >= (4, 5))
}

fn fit_gpt(name: &Name, version: Version, settings: &mut Settings) {
    if version < (5, 0) {
        settings.reasoning = None;
        return;
    }
    let always_reasons = version == (5, 0)
        || name.has_any(&["pro", "astra"])
        || (version >= (6, 1) && name.has_any(&["sol"]));
    let has_minimal = version == (5, 0) && name.has_any(&["gpt"]);
    settings.reasoning = settings.reasoning.map(|reasoning| match reasoning.level() {
        Off if !always_reasons => Off,
        Off | Minimal if has_minimal => Minimal,
        Off | Minimal => Low,
        XHigh | Max if version < (5, 2) => High,
        Max if version < (5, 6) => XHigh,
        level => level,
    });
    let reasons_by_default = always_reasons || version >= (5, 5);
    if settings.reasoning.map_or(reasons_by_default, |reasoning| reasoning != Off) {
        (settings.temperature, settings.top_p) = (None, None);
    }
    settings.stop = None;
}

fn fit_claude(name: &Name, version: Version, settings: &mut Settings) {
    let is_frontier = name.has_any(&["fable", "mythos"]);
    let is_large_and_recent = version >= (5, 5) && !name.has_any(&["haiku"]);
    settings.reasoning = settings.reasoning.map(|reasoning| match reasoning {
        Off | Budget(0) if is_frontier || is_large_and_recent => Low,
        _ if version < (4, 6) => Budget(reasoning.budget()),
        XHigh if version < (4, 7) => High,
        _ if version < (4, 7) => reasoning,
        _ => reasoning.level(),
    });
    if version >= (4, 7) {
        (settings.temperature, settings.top_p) = (None, None);
    }
    if is_large_and_recent || (is_frontier && version >= (5, 1)) {
        settings.tool_choice.take_if(|choice| choice.is_forced());
    }
}

fn fit_gemini(name: &Name, version: Version, settings: &mut Settings) {
    let is_pro = name.has_any(&["pro"]);
    settings.reasoning = settings.reasoning.map(|reasoning| match reasoning.level() {
        // The least that this model takes.
        Off if version < (3, 0) && is_pro => Budget(128),
        _ if version < (3, 0) => Budget(reasoning.budget()),
        Off | Minimal if is_pro || version >= (3, 7) => Low,
        Off => Minimal,
        XHigh | Max if version < (4, 0) || version == LATEST => High,
        level => level,
    });
    if version >= (3, 6) {
        (settings.temperature, settings.top_p) = (None, None);
    }
}
