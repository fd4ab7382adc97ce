//! The value that stands in for a secret which is not set. It is as secret as the real one.

use super::literals::unwrapped;
use super::names::{self, is_name_byte};
use super::syntax::{BLANKS, after_quote, after_space, head, split_while, tail, tail_while};
use crate::secrets::span::span_of;

#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "||=", "||", "??=", "??", "?:", "or ", "| default(", "| default ", ".unwrap_or(",
    ".unwrap_or_else(|_|", ".unwrap_or_else(||", ".orElse(", ".getOrElse(",
];
const LABELS: &[&str] = &["default=", "default:", "default =", "fallback="];
/// The ends of functions that take a setting's name and then its value, in lower case.
const ACCESSORS: &[&str] =
    &["config", "default", "define", "fetch", "get", "getstring", "property", "set_var"];
/// How far a default may be from the start of its Terraform block.
const BLOCK_BYTES: usize = 1024;
const SOURCE_BYTES: usize = 96;

/// What follows the `${NAME:-` of a shell or the `${name:` of Spring.
pub(super) fn in_shell(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("${")?;
    after_shell_operator(split_while(rest, |byte| is_name_byte(byte) && byte != b'-').1)
}

pub(super) fn after_shell_operator(text: &str) -> Option<&str> {
    // The other operators give a message, an alternative or a slice.
    let is_default = |rest: &&str| {
        !rest.starts_with(['?', '+', ' '])
            && !rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(':')
    };
    let signed = [":-", ":=", "-"].iter().find_map(|sign| text.strip_prefix(sign));
    signed.or_else(|| text.strip_prefix(':').filter(is_default))
}

/// The text from the string on that code falls back on, where it reads `name`.
pub(super) fn in_code<'a>(before: &str, name: &str, after: &'a str) -> Option<&'a str> {
    let closed = after_quote(after);
    let rest = closed.unwrap_or(after);
    // A quote that did not open the name closes a longer string.
    let opening = before.strip_suffix(&after[..after.len() - rest.len()])?;
    if closed.is_some() && opening.ends_with('\\') {
        return None;
    }
    let operand = rest.trim_start_matches([')', ']']);
    let is_looked_up = operand.len() < rest.len();
    let next = after_space(operand);
    let literal = match next.as_bytes().first()? {
        b',' if closed.is_some() && !is_looked_up => {
            let argument = after_space(&next[1..]);
            let labelled = LABELS.iter().find_map(|label| argument.strip_prefix(label));
            labelled.or_else(|| is_accessor(opener(before)).then_some(argument))?
        }
        b'{' if closed.is_some() && opener(before).ends_with("variable") => in_terraform(next)?,
        // A sentence may offer a password "or" something else.
        b'o' if !is_looked_up && !name.contains('.') && !names::is_variable(name) => return None,
        b'|' | b'?' | b'o' | b'.' if is_looked_up || closed.is_none() => {
            OPERATORS.iter().find_map(|operator| next.strip_prefix(operator))?
        }
        _ => return None,
    };
    Some(after_space(literal)).filter(|literal| after_quote(unwrapped(literal)).is_some())
}

/// The same in an `expression` that reads a setting of any name, such as `env.PG || "x"`.
pub(super) fn in_expression(expression: &str) -> Option<&str> {
    let (path, rest) = split_while(head(expression, SOURCE_BYTES), |byte| {
        is_name_byte(byte) || b":$".contains(&byte)
    });
    let argument = rest.strip_prefix(['(', '[']).and_then(after_quote);
    let name = argument.map_or(path, |argument| split_while(argument, is_name_byte).0);
    let place = span_of(name, expression);
    in_code(&expression[..place.start], name, &expression[place.end..]).filter(|_| !name.is_empty())
}

/// What stands before a quoted name, without the quote.
fn opener(before: &str) -> &str {
    let mut rest = tail(before, SOURCE_BYTES).trim_end_matches(['"', '\'', '\\']).trim_ascii_end();
    rest = rest.strip_suffix("\\n").unwrap_or(rest);
    rest.trim_end_matches('\\')
}

fn is_accessor(opener: &str) -> bool {
    opener.strip_suffix('(').is_some_and(|call| {
        let function = tail_while(call, is_name_byte).to_ascii_lowercase();
        function.contains("env") || ACCESSORS.iter().any(|end| function.ends_with(end))
    })
}

fn in_terraform(block: &str) -> Option<&str> {
    for (at, _) in head(block, BLOCK_BYTES).match_indices(['=', '{']).skip(1) {
        let attribute = block[..at].trim_end_matches(BLANKS);
        // A label before a brace begins the next block.
        if attribute.ends_with('"') && block[at..].starts_with('{') {
            break;
        }
        if attribute.ends_with("default") {
            return block[at..].strip_prefix('=');
        }
    }
    None
}
