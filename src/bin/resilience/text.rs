//! Spells values for people, and keeps the text of tools and models from steering a terminal.

use std::fmt::Write as _;
use std::time::Duration;

use resilience::Timestamp;
use serde::{Serialize, Serializer};
use unicode_general_category::{GeneralCategory, get_general_category};

/// Whether it moves the cursor, reorders its neighbours or hides. The joiners are part of spelling.
fn is_unsafe(character: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    matches!(get_general_category(character), Control | Format | LineSeparator | ParagraphSeparator)
        && !matches!(character, '\u{200c}' | '\u{200d}')
}

fn escape(text: &str, kept: &[char], spell: impl Fn(&mut String, char)) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) && !kept.contains(&character) {
            spell(&mut escaped, character);
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn as_in_rust(escaped: &mut String, character: char) {
    escaped.extend(character.escape_default());
}

/// All of `text` on one line, with escapes such as `\n` and `\u{202e}`.
pub(crate) fn line(text: &str) -> String {
    escape(text, &[], as_in_rust)
}

/// The first `most` characters of `text` on one line.
pub(crate) fn brief(text: &str, most: usize) -> String {
    line(&cut(text, most))
}

/// The first `most` characters of `text`, with its lines and tabs.
pub(crate) fn block(text: &str, most: usize) -> String {
    escape(&cut(text, most).replace("\r\n", "\n"), &['\n', '\t'], as_in_rust)
}

fn cut(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// JSON that is safe to look at too. What serde leaves unescaped can only be inside a string.
pub(crate) fn json(value: &(impl Serialize + ?Sized)) -> serde_json::Result<String> {
    let as_in_json = |escaped: &mut String, character: char| {
        for unit in character.encode_utf16(&mut [0; 2]) {
            let _ = write!(escaped, "\\u{unit:04x}");
        }
    };
    Ok(escape(&serde_json::to_string_pretty(value)?, &['\n'], as_in_json) + "\n")
}

/// The name of an enum's variant, as JSON has it but with spaces.
pub(crate) fn word(variant: &impl Serialize) -> String {
    let name = serde_json::to_value(variant).unwrap_or_default();
    name.as_str().unwrap_or_default().replace('_', " ")
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A duration to about three figures.
pub(crate) fn duration(duration: Duration) -> String {
    match duration.as_millis() {
        0 if duration.is_zero() => "0ms".to_owned(),
        0 => "<1ms".to_owned(),
        millis @ 1..1000 => format!("{millis}ms"),
        millis @ 1000..10_000 => format!("{}s", (millis / 10) as f64 / 100.0),
        millis @ 10_000..60_000 => format!("{}s", (millis / 100) as f64 / 10.0),
        _ => {
            let whole = humantime::format_duration(Duration::from_secs(duration.as_secs()));
            whole.to_string().split(' ').take(2).collect::<Vec<_>>().join(" ")
        }
    }
}

/// A moment to the second, in UTC.
pub(crate) fn moment(at: Timestamp) -> String {
    humantime::format_rfc3339_seconds(at.into()).to_string()
}

pub(crate) fn as_rfc3339<S: Serializer>(at: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(at)
}

/// A duration that JSON shows as a number of milliseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Millis(pub(crate) Duration);

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0.as_micros() as f64 / 1000.0)
    }
}
