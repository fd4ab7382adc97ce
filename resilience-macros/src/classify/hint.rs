//! A hint: a format string that can name fields, as thiserror's messages do.

use syn::LitStr;

use super::field::{Field, is_constant};
use crate::mistakes::Mistakes;

pub(super) struct Hint<'a> {
    /// The format string, with each field replaced by its position in `arguments`.
    pub(super) format: LitStr,
    pub(super) arguments: Vec<Argument<'a>>,
}

pub(super) struct Argument<'a> {
    pub(super) field: Field<'a>,
    /// The trait of `std::fmt` that prints it.
    pub(super) format_trait: &'static str,
}

impl<'a> Hint<'a> {
    pub(super) fn read(hint: &LitStr, fields: &[Field<'a>], mistakes: &mut Mistakes) -> Self {
        let text = hint.value();
        let (mut format, mut arguments, mut rest) = (String::new(), Vec::new(), text.as_str());
        while let Some(brace) = rest.find('{') {
            let is_escaped = rest[brace..].starts_with("{{");
            let (literal, after) = rest.split_at(brace + if is_escaped { 2 } else { 1 });
            format += literal;
            rest = after;
            // The compiler reports a brace that is never closed.
            let Some((placeholder, _)) = rest.split_once('}').filter(|_| !is_escaped) else {
                continue;
            };
            let (name, spec) = placeholder.split_once(':').unwrap_or((placeholder, ""));
            if name.is_empty() {
                mistakes
                    .at(hint, "name a field between the braces, or write `{{` and `}}` for braces");
            } else if !is_constant(name)
                && let Some(field) = mistakes.keep(Field::named(name, fields, hint))
            {
                format += &arguments.len().to_string();
                arguments.push(Argument { field, format_trait: format_trait(spec) });
                rest = &rest[name.len()..];
            }
        }
        Self { format: LitStr::new(&(format + rest), hint.span()), arguments }
    }
}

fn format_trait(spec: &str) -> &'static str {
    match spec.chars().next_back() {
        Some('?') => "Debug",
        Some('x') => "LowerHex",
        Some('X') => "UpperHex",
        Some('o') => "Octal",
        Some('b') => "Binary",
        Some('e') => "LowerExp",
        Some('E') => "UpperExp",
        Some('p') => "Pointer",
        _ => "Display",
    }
}
