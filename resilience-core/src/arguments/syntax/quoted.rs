//! Strings that strict JSON refuses: other quotes, raw line breaks and stray backslashes.

use super::Flaw;
use super::string::{escape, hexadecimal};
use crate::arguments::RepairKind;

pub(super) fn closing_quote(open: char) -> Option<char> {
    match open {
        '"' | '\'' | '”' => Some(open),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

/// Decodes what follows an opening quote. Also gives the length read, with the closing quote.
pub(super) fn read(
    text: &str,
    close: char,
    mut note: impl FnMut(RepairKind),
) -> Result<(String, usize), Flaw> {
    let mut decoded = String::new();
    let (mut has_escape, mut has_stray_backslash) = (false, false);
    let mut at = 0;
    loop {
        let rest = &text[at..];
        let character = rest.chars().next().ok_or(Flaw::CutOff)?;
        let (character, length) = match character {
            _ if character == close => break,
            // A plain quote may have been meant to close this string. Reading on would swallow the
            // next members.
            '"' if close == '”' => {
                return Err(Flaw::Expected("plain double quotes around a string"));
            }
            '\\' if rest[1..].starts_with(close) => (close, 1 + close.len_utf8()),
            '\\' => {
                let escaped = loose_escape(rest, close)?;
                if escaped.is_none() || rest[1..].starts_with('\'') {
                    note(RepairKind::Backslash);
                }
                has_escape |= escaped.is_some();
                has_stray_backslash |= escaped.is_none();
                escaped.unwrap_or(('\\', 1))
            }
            '\0'..' ' => {
                note(RepairKind::ControlCharacter);
                (character, 1)
            }
            _ => (character, character.len_utf8()),
        };
        decoded.push(character);
        at += length;
    }
    // In `C:\new\dir` the model did not escape `\d`, so `\n` may not mean a line break either.
    if has_escape && has_stray_backslash || quotes_code(&text[..at], close) {
        return Err(Flaw::AmbiguousEscape);
    }
    Ok((decoded, at + close.len_utf8()))
}

/// Whether an escape may belong to source code that was pasted without escaping: the `\'` in
/// `echo 'It\'s'`, or the `\n` in `puts("a\n")` among raw line breaks.
fn quotes_code(written: &str, close: char) -> bool {
    let written = written.replace(r"\\", "");
    let escaped_apostrophes = written.matches(r"\'").count();
    let mixes_apostrophes =
        close != '\'' && (1..written.matches('\'').count()).contains(&escaped_apostrophes);
    let ends_literal =
        [r#"\n\""#, r#"\n""#, r"\n'", r"\n\'"].iter().any(|end| written.contains(end));
    mixes_apostrophes || ends_literal && written.contains('\n')
}

/// Decodes an escape leniently. `None` for a backslash that can only be literal, as in `\d`.
fn loose_escape(text: &str, close: char) -> Result<Option<(char, usize)>, Flaw> {
    let bytes = text.as_bytes();
    if let Some(escaped) = escape(bytes) {
        return Ok(Some(escaped));
    }
    let code = |digits: usize| hexadecimal(bytes.get(2..2 + digits)?);
    let python = |digits: usize| match code(digits).map(char::from_u32) {
        None => Ok(None),
        Some(Some(character)) if close == '\'' => Ok(Some((character, 2 + digits))),
        Some(_) => Err(Flaw::AmbiguousEscape),
    };
    match bytes.get(1) {
        None => Err(Flaw::CutOff),
        Some(b'\'') => Ok(Some(('\'', 2))),
        Some(b'x') => python(2),
        Some(b'U') => python(8),
        Some(b'u') if text.len() < r"\ud83d\udc3c".len() && !text.contains(close) => {
            Err(Flaw::CutOff)
        }
        Some(b'u') if code(2).is_some() || bytes.get(2) == Some(&b'{') => {
            Err(Flaw::AmbiguousEscape)
        }
        Some(b'\n' | b'\r') => Err(Flaw::AmbiguousEscape),
        // Python reads `'\033'` and `'\a'` as control characters.
        Some(b'0'..=b'7' | b'a' | b'v') if close == '\'' => Err(Flaw::AmbiguousEscape),
        Some(_) => Ok(None),
    }
}
