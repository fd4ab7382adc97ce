//! What is plainly no credential, though it stands where an error is suspected of holding one. A
//! failing test's output is useless without it.

use super::assigned::{is_go_verdict, is_system_file};
use super::labels;
use super::names::{self, is_name_byte};
use super::syntax::{escape_overlap, head, rest_of_line, tail, tail_while};
use super::values::{self, JUDGED_BYTES};
use crate::secrets::span::{Span, span_of};

/// The verdicts of tests, permissions, and the like.
const PLAIN_WORDS: &str = "ok fail failed passed error skip skipped ignored true false none null \
    read write hashed";
/// A number with one of these in its name counts something.
const QUANTITIES: &str = "count index len length limit max min num offset page size total version";
/// With one of these in its name, even a short number is a secret.
const CODES: &str = "code cvc cvv otp pass passcode passwd password pin pw pwd secret";
/// With one of these in its name, a parameter's words and numbers say what is asked for.
const PARAMETERS: &str = "action branch category city country currency date direction end fields filter format \
    from id include lang language lat locale lon mode month name order q query region search since sort start \
    status tag to type units until version view year";
/// With one of these in its name, a parameter may grant access whatever it looks like.
const ACCESS: &str = "access api app auth client key session sid sig signature token";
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
    let flag = tail_while(signed.trim_end_matches(['=', '[']).trim_end(), is_name_byte);
    let gap = &before[span_of(flag, before).end..];
    if labels::is_usage(
        &flag[escape_overlap(&before[..span_of(flag, before).start], flag)..],
        gap,
        value,
    ) {
        return true;
    }
    let Some(named) = signed.strip_suffix(['=', ':']) else { return false };
    let named = named.trim_end_matches([' ', '"', '\'', '\\']);
    let word = tail_while(named, is_name_byte);
    let name = &word[escape_overlap(&named[..named.len() - word.len()], word)..];
    let before_name = &named[..named.len() - name.len()];
    let is_worded = || value.bytes().all(is_name_byte) && !values::looks_random(value);
    let is_parameter = before_name.ends_with(['?', '&'])
        || before_name.ends_with("u0026")
        || after.starts_with('&');
    if is_parameter && is_plain_parameter(name, value) {
        return true;
    }
    if value.bytes().all(|byte| byte.is_ascii_digit()) {
        return is_plain_number(before, name, value.len());
    }
    names::is_listed(value, PLAIN_WORDS)
        || !is_parameter && !names::is_variable(name) && is_label(name, &text[span.start..], value)
        || is_go_verdict(before_name, name)
        || is_system_file(before_name, name)
        // A constant that holds its own name.
        || before.ends_with(['"', '\'']) && names::is_variable(name) && names::letters(name) == names::letters(value) && is_worded()
        || name == "PASS" && signed.ends_with(':') && is_worded()
        || name.ends_with("_KEY") && names::is_handle(name) && is_worded()
        // The variable in a call. Among the words of a connection string, it is the password.
        || value == "pw" && !after.starts_with(' ')
        || !names::is_variable(name) && values::is_version(value)
        || values::is_working_directory(before_name, name, value)
}

/// Only the first word of a label without quotes is suspected, so its line is judged.
fn is_label(name: &str, rest: &str, value: &str) -> bool {
    let is_phrase = value.starts_with(char::is_uppercase);
    labels::is_translation(value, name)
        || is_phrase && labels::is_translation(rest_of_line(head(rest, JUDGED_BYTES)), name)
}

/// A value of a query or a form that is too short for a credential, or says what is asked for.
fn is_plain_parameter(name: &str, value: &str) -> bool {
    let value = value
        .trim_end_matches([']', '}', ')', ','])
        .replace("%20", " ")
        .replace("%2C", ",")
        .replace("%3A", ":");
    let is_plain = |part: &str| {
        let is_word = part.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) || part.len() <= 3;
        let is_number = part.len() <= 10 && part.bytes().all(|byte| byte.is_ascii_digit());
        is_word && part.len() <= 16 || is_number
    };
    let is_telling = names::has_word(name, PARAMETERS)
        && value.split([' ', '+', ',', '-', '_', '.', ':']).all(is_plain);
    (value.len() <= 3 || is_telling)
        && names::classify_by_words(name).is_none()
        && !names::has_word(name, CODES)
        && !names::has_word(name, ACCESS)
}

fn is_plain_number(before: &str, name: &str, digits: usize) -> bool {
    // A URL is probably the client's own request, where four digits may be a PIN.
    let is_in_query = tail_while(before, |byte| byte > b' ').contains('?');
    let most_digits = match names::has_word(name, QUANTITIES) {
        true => 7,
        false if is_in_query || names::has_word(name, CODES) => 0,
        false => 4,
    };
    digits <= most_digits
}
