//! What is plainly no credential, though it stands where an error is suspected of holding one. A
//! failing test's output is useless without it.

use super::assigned::is_go_verdict;
use super::names::{self, is_name_byte};
use super::syntax::{escape_overlap, tail, tail_while};
use super::values::{self, JUDGED_BYTES};
use crate::secrets::span::Span;

/// The verdicts of tests, permissions, and the like.
const PLAIN_WORDS: &str = "ok fail failed passed error skip skipped ignored true false none null \
    read write hashed";
/// A number with one of these in its name counts something.
const QUANTITIES: &str = "count index len length limit max min num offset page size total version";
/// With one of these in its name, even a short number is a secret.
const CODES: &str = "code cvc cvv otp pass passcode passwd password pin pw pwd secret";
/// How far before a value its name and the start of its query are looked for.
const CONTEXT_BYTES: usize = 256;

pub(in crate::secrets) fn is_harmless(text: &str, span: &Span) -> bool {
    let (before, after) = (tail(&text[..span.start], CONTEXT_BYTES), &text[span.end..]);
    let value = &text[span.clone()];
    if value.len() > JUDGED_BYTES {
        return false;
    }
    if after.starts_with('@') {
        // SSH takes no token in the place of its user.
        return before.ends_with("ssh://") && !value.contains(':') && !values::looks_random(value);
    }
    let signed = before.trim_end_matches([' ', '"', '\'', '\\']);
    let Some(named) = signed.strip_suffix(['=', ':']) else { return false };
    let named = named.trim_end_matches([' ', '"', '\'', '\\']);
    let word = tail_while(named, is_name_byte);
    let name = &word[escape_overlap(&named[..named.len() - word.len()], word)..];
    let before_name = &named[..named.len() - name.len()];
    let is_worded = || value.bytes().all(is_name_byte) && !values::looks_random(value);
    if value.bytes().all(|byte| byte.is_ascii_digit()) {
        return is_plain_number(before, name, value.len());
    }
    names::is_listed(value, PLAIN_WORDS)
        || is_go_verdict(before_name, name)
        || name == "PASS" && signed.ends_with(':') && is_worded()
        || name.ends_with("_KEY") && names::is_handle(name) && is_worded()
        // The variable in a call. Among the words of a connection string, it is the password.
        || value == "pw" && !after.starts_with(' ')
        || !names::is_variable(name) && values::is_version(value)
        || values::is_working_directory(before_name, name, value)
}

fn is_plain_number(before: &str, name: &str, digits: usize) -> bool {
    // A URL is probably the client's own request, whose parameters nobody has vetted.
    let is_in_query = tail_while(before, |byte| byte > b' ').contains('?');
    let most_digits = match names::has_word(name, QUANTITIES) {
        true => 7,
        false if is_in_query || names::has_word(name, CODES) => 0,
        false => 4,
    };
    digits <= most_digits
}
