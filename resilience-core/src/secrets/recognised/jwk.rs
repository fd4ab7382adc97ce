//! The private members of a JSON Web Key.

use super::syntax::{after_quote, head, quoted, split_while, tail, tail_while};
use super::values;
use crate::secrets::span::{Span, span_of};

/// Those of RFC 7518 for RSA, elliptic curves and symmetric keys.
const PRIVATE_MEMBERS: [&str; 7] = ["d", "p", "q", "dp", "dq", "qi", "k"];

/// An RSA key of 8,192 bits fits.
const LONGEST_BYTES: usize = 8 << 10;

pub(super) fn read(text: &str, kty: Span, spans: &mut Vec<Span>) -> usize {
    if !after_quote(&text[kty.end..]).unwrap_or(&text[kty.end..]).starts_with(':') {
        return kty.end;
    }
    let is_inside = |byte| !b"{}".contains(&byte);
    let start = kty.start - tail_while(tail(&text[..kty.start], LONGEST_BYTES), is_inside).len();
    let end = kty.end + split_while(head(&text[kty.end..], LONGEST_BYTES), is_inside).0.len();
    let members = &text[start..end];
    for (colon, _) in members.match_indices(':') {
        let before = members[..colon].trim_end_matches(['"', '\'', '\\']);
        let word = tail_while(before, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if PRIVATE_MEMBERS.contains(&word)
            && let Some((value, _)) = quoted(members[colon + 1..].trim_ascii_start())
            && values::looks_random(value)
        {
            spans.push(span_of(value, text));
        }
    }
    end
}
