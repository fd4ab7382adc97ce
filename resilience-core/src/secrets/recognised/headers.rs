//! The credentials of HTTP: authorization schemes and cookies.

use data_encoding::BASE64;

use super::syntax::{self, after_quote, head, split_while};
use super::values::{self, JUDGED_BYTES};
use crate::secrets::span::{Span, span_of};

const SHORTEST_TOKEN: usize = 8;
/// Without the header's name, "bearer" may be a word in a sentence.
const SHORTEST_LONE_TOKEN: usize = 16;

fn token(text: &str) -> &str {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~+/=:|%".contains(&byte);
    split_while(text, is_token).0.trim_end_matches(['.', ':'])
}

/// The credential in the value of an `Authorization` header.
pub(super) fn authorization(value: &str) -> Option<&str> {
    let (scheme, rest) =
        split_while(head(value, 16), |byte| byte.is_ascii_alphabetic() || byte == b'-');
    let has_scheme = rest.starts_with(' ') && !scheme.is_empty();
    let rest = if has_scheme { &value[scheme.len() + 1..] } else { value };
    let judged = token(head(rest, JUDGED_BYTES));
    let is_login = || {
        BASE64
            .decode(judged.as_bytes())
            .is_ok_and(|login| login.contains(&b':') && login.is_ascii())
    };
    let is_secret = scheme.eq_ignore_ascii_case("basic") && is_login()
        || values::looks_random(judged) && !values::is_code(judged)
        || has_scheme && judged.contains(|c: char| c.is_ascii_digit());
    (judged.len() >= SHORTEST_TOKEN && is_secret && !values::is_stand_in(judged))
        .then(|| token(rest))
}

pub(super) fn read_bearer(text: &str, keyword: Span, spans: &mut Vec<Span>) -> usize {
    let token = token(&text[keyword.end..]);
    if token.len() >= SHORTEST_LONE_TOKEN
        && values::looks_random(token)
        && !values::is_stand_in(token)
    {
        spans.push(span_of(token, text));
    }
    keyword.end
}

/// Finds the random values in the `header`, which is a part of `text`, and says where they end.
pub(super) fn read_cookies(text: &str, header: &str, spans: &mut Vec<Span>) -> usize {
    let header = header.strip_prefix('[').unwrap_or(header);
    let (mut rest, mut end) = (after_quote(header).unwrap_or(header), 0);
    while let (name, after) = split_while(rest, super::names::is_name_byte)
        && let Some(after) = after.strip_prefix('=').filter(|_| !name.is_empty())
    {
        let value = syntax::word(after, b";,");
        let is_session = ["sess", "sid", "auth", "token"]
            .iter()
            .any(|part| name.to_ascii_lowercase().contains(part));
        let is_secret = values::looks_random(value)
            || is_session && value.contains(|c: char| c.is_ascii_digit());
        if value.len() >= SHORTEST_TOKEN && is_secret && !values::is_stand_in(value) {
            spans.push(span_of(value, text));
        }
        end = span_of(value, text).end;
        let Some(next) = after[value.len()..].strip_prefix(';') else { break };
        rest = next.trim_start_matches(' ');
    }
    end
}
