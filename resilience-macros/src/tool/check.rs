//! The checks that need more than one option, or an option and the signature.

use std::mem;

use proc_macro2::Span;
use resilience_rules::{Split, Violation};
use syn::ext::IdentExt;
use syn::{Error, Ident};

use super::parse::Tool;
use crate::mistakes::{Mistakes, suggest};

/// Also resolves `key` and the breaker's `by` to the names that the model uses, and notes any warning.
pub(super) fn check(tool: &mut Tool<'_>, mistakes: &mut Mistakes) {
    if tool.signature.flaw.is_none() {
        tool.stated.options.key = key(tool, mistakes);
        tool.stated.options.breaker_by = split(tool, mistakes);
    }
    let mut violations = tool.stated.options.check();
    if violations.iter().all(|violation| violation.option != "hold") {
        violations.extend(hold_beside_required_key(tool));
    }
    // Mending a mistake may end the reason for the warning.
    if violations.is_empty() && tool.stated.unread.is_empty() {
        let warning = tool.stated.options.warning();
        tool.warning = warning.map(|warning| (place_of(tool, warning.option), warning.message));
    }
    for violation in violations {
        if !follows_from_unread_option(tool, &violation) {
            mistakes.push(Error::new(place_of(tool, violation.option), violation.message));
        }
    }
}

/// Drops each fallback that names a method of the block which is not among its `tools`.
pub(super) fn check_sibling_fallbacks(
    tool: &mut Tool<'_>,
    tools: &[Ident],
    mistakes: &mut Mistakes,
) {
    for path in mem::take(&mut tool.stated.fallbacks) {
        match tool.sibling(&path) {
            Some(method) if !tools.contains(method) => {
                let message = format!("`{method}` is not a tool of this block; mark it `#[tool]`");
                mistakes.at(&path, message);
            }
            _ => tool.stated.fallbacks.push(path),
        }
    }
}

/// Methods under `#[cfg]` may never meet, so they are left for `toolbox!` to compare.
pub(super) fn check_sibling_names(
    tool: &mut Tool<'_>,
    earlier: &[Tool<'_>],
    mistakes: &mut Mistakes,
) {
    let certain = |tool: &Tool<'_>| tool.conditions().is_empty();
    let name = &tool.stated.options.name;
    let twin = earlier.iter().find(|other| other.stated.options.name == *name && certain(other));
    if let Some(twin) = twin.filter(|_| certain(tool)) {
        let message = format!("the method `{}` has this name too; change one `name`", twin.ident());
        mistakes.push(Error::new(place_of(tool, "name"), message));
        // Or else `toolbox!` would report the pair again.
        tool.stated.options.name = format!("{name}{}", earlier.len());
    }
}

fn key(tool: &Tool<'_>, mistakes: &mut Mistakes) -> Vec<String> {
    let mut names = Vec::new();
    for part in &tool.stated.key {
        match mistakes.keep(parameter(tool, "key", part)) {
            Some(name) if names.contains(&name) => {
                mistakes.at(part, format!("`{part}` is in the key twice; remove one"));
            }
            name => names.extend(name),
        }
    }
    names
}

fn split(tool: &Tool<'_>, mistakes: &mut Mistakes) -> Option<Split> {
    let &(ref ident, is_url) = tool.stated.split.as_ref()?;
    let parameter = mistakes.keep(parameter(tool, if is_url { "by_host" } else { "by" }, ident))?;
    Some(Split { parameter, is_url })
}

/// The name that the model uses for the parameter `ident`, which `option` names.
fn parameter(tool: &Tool<'_>, option: &str, ident: &Ident) -> syn::Result<String> {
    let fields = tool.signature.fields();
    let message = match fields.clone().find(|field| field.ident.unraw() == ident.unraw()) {
        Some(field) if field.is_property() => return Ok(field.name.clone()),
        Some(_) => {
            format!(
                "the model sends no `{ident}`; use a parameter that is not flattened or skipped"
            )
        }
        None if fields.clone().next().is_none() => {
            format!(
                "`{option}` names a parameter, and this tool has none; add one, or remove `{option}`"
            )
        }
        None => {
            let known: Vec<_> = fields.map(|field| field.ident.to_string()).collect();
            let known: Vec<_> = known.iter().map(String::as_str).collect();
            format!("no parameter is named `{ident}`; {}", suggest(&ident.to_string(), &known))
        }
    };
    Err(Error::new_spanned(ident, message))
}

fn hold_beside_required_key(tool: &Tool<'_>) -> Option<Violation> {
    let options = &tool.stated.options;
    options.hold?;
    let mut parts = tool.signature.fields().filter(|field| options.key.contains(&field.name));
    let required = &parts.find(|field| field.is_surely_required())?.ident;
    let message = format!(
        "`hold` is for calls without a `key`, and every call has `{required}`; remove `hold`"
    );
    Some(Violation { option: "hold", message })
}

/// A rule that speaks of an option which could not be read would report that mistake again.
fn follows_from_unread_option(tool: &Tool<'_>, violation: &Violation) -> bool {
    let quoted = violation.message.split('`').skip(1).step_by(2);
    let mut options = quoted.filter_map(|code| code.split(' ').next());
    options.any(|option| tool.stated.unread.iter().any(|unread| unread == option))
}

fn place_of(tool: &Tool<'_>, option: &str) -> Span {
    let whole = option.split('.').next().unwrap_or_default();
    let spans = &tool.stated.spans;
    spans.get(option).or_else(|| spans.get(whole)).copied().unwrap_or(tool.ident().span())
}
