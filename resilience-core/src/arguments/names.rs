//! Finds the tool that a model meant, and never guesses.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::spelling::{clip, comparable, nearest, unstyled};
use super::syntax::strip_token;
use super::{Limits, Refusal, Repair, RepairKind};

/// What chat templates put before a name. Any other prefix may mean a different tool.
const NAMESPACES: [&str; 5] = ["functions", "function", "tools", "tool", "default_api"];
const LONGEST_REPAIRED: usize = 512;
const LONGEST_ECHOED: usize = 80;
const SUGGESTIONS: usize = 3;

/// The names of a set of tools.
#[derive(Debug)]
pub struct Names {
    names: Vec<String>,
    comparable: Vec<String>,
    exact: HashMap<String, usize, RandomState>,
    /// Tool positions by name, ignoring case and word breaks. `None` where two tools collide.
    unstyled: HashMap<String, Option<usize>, RandomState>,
}

impl Names {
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
            comparable: names.iter().map(|name| comparable(name)).collect(),
            names,
        }
    }

    /// The position of the tool that `raw` names, with the repair if it took one.
    ///
    /// # Errors
    ///
    /// An unknown name is refused with the nearest names and as much of the list as fits.
    pub fn resolve(&self, raw: &str, limits: &Limits) -> Result<(usize, Option<Repair>), Refusal> {
        if let Some(&index) = self.exact.get(raw) {
            return Ok((index, None));
        }
        let index = self.repaired(raw).ok_or_else(|| self.refuse(raw, limits))?;
        Ok((index, Some(RepairKind::ToolName.into())))
    }

    fn repaired(&self, raw: &str) -> Option<usize> {
        let find = |name: &str| {
            self.exact.get(name).copied().or_else(|| *self.unstyled.get(&without_style(name))?)
        };
        let name = without_tokens(raw)?;
        find(name).or_else(|| find(without_namespace(name)))
    }

    fn refuse(&self, raw: &str, limits: &Limits) -> Refusal {
        let raw = clip(raw, LONGEST_ECHOED);
        let mut text = format!("There is no tool named {raw:?}.");
        let all = self.names.iter().map(String::as_str);
        let near = nearest(without_namespace(&raw), all.clone().zip(&self.comparable));
        if !near.is_empty() {
            text += &format!(" Did you mean {}?", near[..near.len().min(SUGGESTIONS)].join(" or "));
        }
        text += if self.names.is_empty() { " No tools are available" } else { " The tools are: " };
        let room = limits.feedback_bytes.saturating_sub(" and 1000000 more.".len());
        for (index, name) in all.enumerate() {
            let comma = if index == 0 { "" } else { ", " };
            if text.len() + comma.len() + name.len() > room {
                text += &format!(" and {} more", self.names.len() - index);
                break;
            }
            text.extend([comma, name]);
        }
        Refusal::new(&(text + "."), limits)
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
