//! Finds the tool that a model meant, and never guesses.

use std::collections::HashMap;
use std::sync::OnceLock;

use foldhash::fast::RandomState;

use super::spelling::{Spellings, clip, unstyled};
use super::syntax::strip_token;
use super::{Limits, Refusal, Repair, RepairKind};

/// What chat templates put before a name. Any other prefix may mean a different tool.
const NAMESPACES: [&str; 5] = ["functions", "function", "tools", "tool", "default_api"];
const LONGEST_REPAIRED: usize = 512;
const LONGEST_ECHOED: usize = 80;

/// More names than this are not listed, since an arbitrary few would not help.
const MOST_LISTED: usize = 40;

/// A name this similar is taken for a typo, and suggested before the tools with a like purpose.
const TYPO: f64 = 0.92;

/// The names of a set of tools.
#[derive(Debug)]
pub struct Names {
    names: Vec<String>,
    spellings: OnceLock<Spellings>,
    exact: HashMap<String, usize, RandomState>,
    /// Tool positions by name, ignoring case and word breaks. `None` where two tools collide.
    unstyled: HashMap<String, Option<usize>, RandomState>,
}

impl Names {
    pub(crate) const SUGGESTIONS: usize = 3;

    /// Indexes `names` by position.
    pub fn new(names: Vec<String>) -> Self {
        let mut unstyled = HashMap::default();
        for (index, name) in names.iter().enumerate() {
            unstyled
                .entry(without_style(name))
                .and_modify(|taken| *taken = None)
                .or_insert(Some(index));
        }
        Self {
            exact: names.iter().cloned().zip(0..).collect(),
            unstyled,
            spellings: OnceLock::new(),
            names,
        }
    }

    /// The position of the tool that `raw` names, with the repair if it took one.
    ///
    /// # Errors
    ///
    /// An unknown name is refused with the nearest names, and the list if that is short.
    pub fn resolve(&self, raw: &str, limits: &Limits) -> Result<(usize, Option<Repair>), Refusal> {
        self.find(raw).ok_or_else(|| self.refuse(raw, &[], None, limits))
    }

    /// Like [`resolve`](Self::resolve), without the cost of feedback.
    pub(crate) fn find(&self, raw: &str) -> Option<(usize, Option<Repair>)> {
        if let Some(&index) = self.exact.get(raw) {
            return Some((index, None));
        }
        Some((self.repaired(raw)?, Some(RepairKind::ToolName.into())))
    }

    /// What is left of an unknown name to go by.
    pub(crate) fn gist(raw: &str) -> &str {
        let name = without_namespace(without_tokens(raw).unwrap_or(raw));
        &name[..name.floor_char_boundary(LONGEST_ECHOED)]
    }

    fn repaired(&self, raw: &str) -> Option<usize> {
        let find = |name: &str| {
            self.exact.get(name).copied().or_else(|| *self.unstyled.get(&without_style(name))?)
        };
        let name = without_tokens(raw)?;
        find(name).or_else(|| find(without_namespace(name)))
    }

    /// Feedback for an unknown name. `related` are the tools that may serve its purpose, best first,
    /// and `search` is the tool that finds others.
    pub(crate) fn refuse(
        &self,
        raw: &str,
        related: &[usize],
        search: Option<&str>,
        limits: &Limits,
    ) -> Refusal {
        let mut text = format!("There is no tool named {:?}.", clip(raw, LONGEST_ECHOED));
        let near = self.spellings.get_or_init(|| Spellings::new(&self.names)).near(Self::gist(raw));
        let is_long = self.names.len() > MOST_LISTED;
        // Among many names, some always look a little alike.
        let is_kept = |similarity: f64| similarity >= TYPO || !is_long || related.is_empty();
        let near = near.iter().filter(|(similarity, _)| is_kept(*similarity));
        let (typos, others): (Vec<_>, Vec<_>) =
            near.partition(|(similarity, _)| *similarity >= TYPO);
        let positions = |near: Vec<(f64, usize)>| near.into_iter().map(|(_, index)| index);
        let mut suggested = Vec::new();
        for index in
            positions(typos).take(2).chain(related.iter().copied()).chain(positions(others))
        {
            let name = self.names[index].as_str();
            if suggested.len() < Self::SUGGESTIONS && !suggested.contains(&name) {
                suggested.push(name);
            }
        }
        if !suggested.is_empty() {
            text += &format!(" Did you mean {}?", suggested.join(" or "));
        }
        match search {
            Some(search) => text += &format!(" Find a tool and its parameters with `{search}`."),
            None if is_long => text += &format!(" There are {} tools.", self.names.len()),
            None => self.list(&mut text, limits),
        }
        Refusal::new(&text, limits)
    }

    fn list(&self, text: &mut String, limits: &Limits) {
        *text += if self.names.is_empty() { " No tools are available" } else { " The tools are: " };
        let room = limits.feedback_bytes.saturating_sub(" and 1000000 more.".len());
        for (index, name) in self.names.iter().enumerate() {
            let comma = if index == 0 { "" } else { ", " };
            if text.len() + comma.len() + name.len() > room {
                *text += &format!(" and {} more", self.names.len() - index);
                break;
            }
            text.extend([comma, name]);
        }
        text.push('.');
    }
}

/// Whether `raw` is `name`, give or take what [`Names::resolve`] repairs.
pub(crate) fn means(raw: &str, name: &str) -> bool {
    let name = without_style(name);
    without_tokens(raw).is_some_and(|raw| {
        [raw, without_namespace(raw)].into_iter().any(|n| without_style(n) == name)
    })
}

fn without_style(name: &str) -> String {
    unstyled(&name.replace('.', "_")).collect()
}

/// Strips chat template tokens from a name. `None` if other text follows the name, since that may
/// be the arguments.
fn without_tokens(raw: &str) -> Option<&str> {
    if raw.len() > LONGEST_REPAIRED {
        return None;
    }
    let mut raw = raw.trim();
    while let Some(rest) = strip_token(raw) {
        raw = rest.trim_start();
    }
    let (name, mut debris) = raw.split_at(raw.find(['<', '[']).unwrap_or(raw.len()));
    while !debris.is_empty() {
        debris = strip_token(debris)?.trim();
    }
    let name = name.trim().trim_matches(['"', '\'', '`']);
    Some(name.strip_suffix("()").unwrap_or(name))
}

/// Strips a namespace, and the call's number, as in `functions.search:0`.
fn without_namespace(name: &str) -> &str {
    match name.split_once(['.', ':', '/']) {
        Some((namespace, name))
            if NAMESPACES.iter().any(|known| known.eq_ignore_ascii_case(namespace)) =>
        {
            name.rsplit_once(':')
                .filter(|(_, number)| number.parse::<u32>().is_ok())
                .map_or(name, |(name, _)| name)
        }
        _ => name,
    }
}
