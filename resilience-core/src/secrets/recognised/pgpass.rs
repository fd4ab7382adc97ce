//! The lines of PostgreSQL's `.pgpass`: `host:port:database:user:password`.

use super::names::{self, is_name_byte};
use super::syntax::{self, Position, head, split_while, tail, tail_while};
use super::values;
use crate::secrets::span::{Span, span_of};

const LINE_BYTES: usize = 320;

/// `port` begins at the colon before the port.
pub(super) fn read(text: &str, port: Span, spans: &mut Vec<Span>) -> usize {
    let password = password(&text[..port.start], head(&text[port.start + 1..], LINE_BYTES));
    spans.extend(password.map(|password| span_of(password, text)));
    port.end
}

fn password<'a>(before: &str, rest: &'a str) -> Option<&'a str> {
    let is_field_byte = |byte: u8| is_name_byte(byte) || b"*/@".contains(&byte);
    let field = |text: &'a str| {
        let (field, rest) = split_while(text, is_field_byte);
        Some((field, rest.strip_prefix(':').filter(|_| !field.is_empty())?))
    };
    let is_number = |field: &str| field.bytes().all(|byte| byte.is_ascii_digit());
    let (port, rest) =
        field(rest).filter(|(port, _)| *port == "*" || port.len() >= 4 && is_number(port))?;
    let (database, rest) = field(rest).filter(|(database, _)| !is_number(database))?;
    let (_, rest) = field(rest).filter(|(user, _)| !is_number(user))?;
    let word = tail_while(tail(before, LINE_BYTES), is_field_byte);
    let host = &word[syntax::escape_overlap(&before[..before.len() - word.len()], word)..];
    let before = &before[..before.len() - host.len()];
    let position = syntax::position_after(before);

    let is_usual =
        port.contains("543") || port.ends_with("432") || matches!(host, "*" | "localhost");
    let password = match position {
        Position::First if is_usual => rest.lines().next()?.trim_end(),
        Position::First => split_while(rest, |byte| byte > b' ').0,
        _ => syntax::word_with_quotes(rest),
    };
    // Logs, addresses, permissions and the lines of `grep -n` have colons too.
    let is_plausible = || {
        position != Position::Within
            && syntax::ends_line(&rest[password.len()..])
            && (database == "*" || !names::is_variable(database))
            && !password.replace("\\:", "").contains(':')
            && !values::is_code(password)
            && (port != "*"
                || host.contains('.')
                || password.contains(|c: char| c.is_ascii_digit()))
    };
    let is_place =
        !is_number(host) && (position != Position::Within || before.ends_with([' ', '\'']));
    (is_place && (is_usual || is_plausible()) && !values::is_stand_in(password)).then_some(password)
}
