//! The attributes of a parameter that are plain data, and so need neither serde's derive nor schemars'.
//!
//! Whatever is not understood here, mistakes included, is left to the derives.

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, ExprUnary, Lit, Meta, Token, UnOp};

use super::Text;

pub(crate) enum Note {
    Description(String),
    Constraint { json_type: &'static str, keyword: &'static str, value: Literal },
}

#[derive(Clone)]
pub(crate) enum Literal {
    Integer(i32),
    Float(f64),
    Text(String),
}

/// What `attrs` add to the schema, if that and a new name are all that they do.
pub(super) fn read(attrs: &[Attribute]) -> Option<Vec<Note>> {
    let (docs, others): (Vec<_>, Vec<_>) =
        attrs.iter().partition(|attr| attr.path().is_ident("doc"));
    let description = description(&docs)?;
    let mut notes =
        Vec::from_iter((!description.is_empty()).then_some(Note::Description(description)));

    let mut seen = Vec::new();
    for attr in others {
        let (owner, items) = (attr.path().get_ident()?.to_string(), items(&attr.meta)?);
        for (word, item) in items {
            match (owner.as_str(), word.as_str()) {
                _ if seen.contains(&word) => return None,
                ("serde", "rename") => drop(string(&item)?),
                ("schemars", "length") => {
                    notes.extend(bounds(&item, "string", ["minLength", "maxLength"])?);
                    notes.extend(bounds(&item, "array", ["minItems", "maxItems"])?);
                }
                ("schemars", "range") => {
                    notes.extend(bounds(&item, "number", ["minimum", "maximum"])?);
                }
                ("schemars", "regex") => notes.push(pattern(&item)?),
                _ => return None,
            }
            seen.push(word);
        }
    }
    Some(notes)
}

/// The doc comment as schemars reads it, unless it starts with a heading.
fn description(docs: &[&Attribute]) -> Option<String> {
    let line = |attr: &&Attribute| match Text::from(&attr.meta.require_name_value().ok()?.value) {
        Text::Literal(line) => Some(line.strip_prefix(' ').unwrap_or(&line).to_owned()),
        Text::Computed(_) => None,
    };
    let text = docs.iter().map(line).collect::<Option<Vec<_>>>()?.join("\n");
    let text = text.trim_ascii();
    (!text.starts_with('#')).then(|| text.to_owned())
}

/// The items in the parentheses of `meta`, each with its first word, if it has any.
fn items(meta: &Meta) -> Option<Vec<(String, Meta)>> {
    let items = nested(meta).into_iter();
    let items = items.map(|item| Some((item.path().get_ident()?.to_string(), item)));
    items.collect::<Option<Vec<_>>>().filter(|items| !items.is_empty())
}

fn bounds(meta: &Meta, json_type: &'static str, keywords: [&'static str; 2]) -> Option<Vec<Note>> {
    let items = items(meta)?;
    let (words, values): (Vec<_>, Vec<_>) =
        items.iter().map(|(word, item)| (word.as_str(), number(item))).unzip();
    let bounds = match (&words[..], &values.into_iter().collect::<Option<Vec<_>>>()?[..]) {
        (["min"], [min]) => [Some(min.clone()), None],
        (["max"], [max]) => [None, Some(max.clone())],
        (["min", "max"], [min, max]) => [Some(min.clone()), Some(max.clone())],
        _ => return None,
    };
    let note = |(keyword, value): (_, Option<_>)| {
        Some(Note::Constraint { json_type, keyword, value: value? })
    };
    Some(keywords.into_iter().zip(bounds).filter_map(note).collect())
}

fn pattern(meta: &Meta) -> Option<Note> {
    match &items(meta)?[..] {
        [(word, item)] if word == "pattern" => {
            let value = Literal::Text(string(item)?);
            Some(Note::Constraint { json_type: "string", keyword: "pattern", value })
        }
        _ => None,
    }
}

/// A literal without a suffix, which rustc would take for an `i32` or an `f64`.
fn number(meta: &Meta) -> Option<Literal> {
    let (sign, magnitude) = match &meta.require_name_value().ok()?.value {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => ("-", &**expr),
        value => ("", value),
    };
    match magnitude {
        Expr::Lit(ExprLit { lit: Lit::Int(value), .. }) if value.suffix().is_empty() => {
            format!("{sign}{}", value.base10_digits()).parse().ok().map(Literal::Integer)
        }
        Expr::Lit(ExprLit { lit: Lit::Float(value), .. }) if value.suffix().is_empty() => {
            let value: f64 = format!("{sign}{}", value.base10_digits()).parse().ok()?;
            value.is_finite().then_some(Literal::Float(value))
        }
        _ => None,
    }
}

pub(super) fn nested(meta: &Meta) -> Punctuated<Meta, Token![,]> {
    let list = meta.require_list();
    list.and_then(|list| list.parse_args_with(Punctuated::parse_terminated)).unwrap_or_default()
}

pub(super) fn string(meta: &Meta) -> Option<String> {
    match Text::from(&meta.require_name_value().ok()?.value) {
        Text::Literal(text) => Some(text),
        Text::Computed(_) => None,
    }
}
