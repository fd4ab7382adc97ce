//! The encodings in which a registered secret may appear in text.

use std::collections::BTreeSet;

use data_encoding::{BASE64, BASE64URL, Encoding};
use percent_encoding::{
    AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_encode_byte, utf8_percent_encode,
};

use super::index::MIN_BYTES;
use crate::secrets::json::{escape as json_escape, json_spellings};

/// A shorter secret could be part of ordinary text, so it matches only as a whole word.
pub(super) const DISTINCTIVE_BYTES: usize = 8;

const RFC_3986: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>');
const PATH: &AsciiSet = &QUERY.add(b'?').add(b'`').add(b'{').add(b'}');

/// The characters that common percent-encoders escape. They differ, so each gives a form of its
/// own.
const PERCENT_SETS: &[&AsciiSet] = &[
    NON_ALPHANUMERIC,
    RFC_3986,
    // Python's `quote`.
    &RFC_3986.remove(b'/'),
    // HTML forms.
    &RFC_3986.remove(b'*').add(b'~'),
    // JavaScript's `encodeURIComponent`.
    &RFC_3986.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')'),
    // The URL standard's query, path and user info.
    &QUERY.add(b'\''),
    PATH,
    &PATH
        .add(b'/')
        .add(b':')
        .add(b';')
        .add(b'=')
        .add(b'@')
        .add(b'[')
        .add(b'\\')
        .add(b']')
        .add(b'^')
        .add(b'|'),
];

pub(super) fn of(secret: &str) -> BTreeSet<String> {
    let mut forms = BTreeSet::from([secret.to_owned(), unquote(&format!("{secret:?}"))]);
    forms.extend(json_spellings(secret));
    forms.extend(html_forms(secret));
    forms.extend(PERCENT_SETS.iter().flat_map(|set| percent_forms(secret, set)));
    forms.extend([BASE64, BASE64URL].iter().flat_map(|alphabet| base64_forms(secret, alphabet)));
    forms.extend(lines(secret).flat_map(json_spellings));
    // Each form may be escaped once more, inside a string of a JSON result.
    let nested: Vec<_> = forms.iter().map(|form| json_escape(form)).collect();
    forms.extend(nested);
    forms.retain(|form| form.len() >= MIN_BYTES);
    forms
}

/// The lines of a key such as a PEM, which `grep -n` or an indent keeps from matching as a whole.
/// Its armour, and lines of prose or of JSON, are no secret.
fn lines(secret: &str) -> impl Iterator<Item = &str> {
    let lines = secret.lines().flat_map(|line| line.split("\\n")).map(str::trim);
    lines.filter(|line| {
        let is_distinctive = line.len() >= DISTINCTIVE_BYTES || line.ends_with('=');
        is_distinctive && !line.contains([' ', '"']) && !line.starts_with("-----")
    })
}

fn unquote(literal: &str) -> String {
    literal[1..literal.len() - 1].to_owned()
}

fn html_forms(secret: &str) -> [String; 4] {
    let text = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let quoted = text.replace('"', "&quot;");
    [quoted.replace('\'', "&#39;"), quoted.replace('\'', "&#x27;"), quoted, text]
}

fn percent_forms(secret: &str, set: &'static AsciiSet) -> [String; 3] {
    let upper = utf8_percent_encode(secret, set).to_string();
    let lower = secret.bytes().map(percent_encode_byte).collect::<BTreeSet<_>>().into_iter();
    let lower =
        lower.fold(upper.clone(), |text, escape| text.replace(escape, &escape.to_lowercase()));
    [upper.replace("%20", "+"), upper, lower]
}

/// The secret encoded alone, and at each of the three alignments inside longer data such as `user:secret`.
fn base64_forms(secret: &str, alphabet: &Encoding) -> Vec<String> {
    let alone = alphabet.encode(secret.as_bytes());
    let mut forms = vec![alone.trim_end_matches('=').to_owned(), alone];
    for offset in 0..3 {
        let data = [&[0; 2][..offset], secret.as_bytes()].concat();
        // Drop the characters at both ends, which also depend on the neighbouring bytes.
        let own = (offset * 8).div_ceil(6)..data.len() * 8 / 6;
        if own.len() >= DISTINCTIVE_BYTES {
            forms.push(alphabet.encode(&data)[own].to_owned());
        }
    }
    forms
}
