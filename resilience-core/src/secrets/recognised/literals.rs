//! Strings in code and in settings, also those that run over several lines.

use super::syntax::{self, BLANKS, after_quote, after_space, head, quoted, tail_while};

const LONGEST_BYTES: usize = 16 << 10;
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "Some(", "String(", "String::from(", "Secret(", "Secret::new(", "SecretStr(", "SecretString::from(",
    "SecretString::new(", "Field(default=", "ConvertTo-SecureString ", "[]byte(", "[",
];

/// What follows `Some(`, `Secret::new(`, or the mark of a string such as `b`, `r#` or `@`.
pub(super) fn unwrapped(mut text: &str) -> &str {
    for _ in 0..3 {
        let Some(inner) = WRAPPERS.iter().find_map(|wrapper| text.strip_prefix(wrapper)) else {
            break;
        };
        text = after_space(inner).trim_ascii_start();
    }
    let (mark, rest) = syntax::split_while(head(text, 4), |byte| b"bfruL#@".contains(&byte));
    if rest.starts_with(['"', '\'', '\\']) { &text[mark.len()..] } else { text }
}

/// The text from the string on that a formatter has moved below its `=`, perhaps behind a bracket.
pub(super) fn on_next_line(text: &str) -> Option<&str> {
    let line = syntax::next_line(text.strip_prefix('(').unwrap_or(text))?;
    Some(line.trim_start_matches(BLANKS)).filter(|line| after_quote(line).is_some())
}

/// The inside of a string that [`quoted`] cannot read: one in triple quotes or backticks, or one that
/// is still open at the end of its line. If nothing closes it, that line is all.
pub(super) fn long_string(text: &str) -> Option<&str> {
    let quote = &text[..text.len() - after_quote(text).or(text.strip_prefix('`'))?.len()];
    let is_triple =
        text.strip_prefix(quote)?.strip_prefix(quote).is_some_and(|it| it.starts_with(quote));
    if !is_triple && (quote.len() > 1 || quoted(text).is_some()) {
        return None;
    }
    let (delimiter, rest) = text.split_at(if is_triple { 3 * quote.len() } else { 1 });
    let mut ends = head(rest, LONGEST_BYTES).match_indices(delimiter).map(|(end, _)| end);
    let end = ends.find(|end| !rest[..*end].ends_with('\\'));
    let is_closed = end.is_some_and(|end| ends_statement(&rest[end + delimiter.len()..]));
    let inside = head(rest, end.unwrap_or(LONGEST_BYTES));
    if !delimiter.starts_with('"') && leaves_json_string(inside) {
        return None;
    }
    let first_line = inside.split_once('\n').map(|(line, _)| line.trim_end());
    match (delimiter, first_line) {
        // Markdown quotes code in backticks, and a shell runs it.
        ("```", _) => None,
        ("`", _) => Some(inside).filter(|it| is_closed && !it.trim().lines().any(has_words)),
        _ if is_triple => is_closed.then_some(inside),
        (_, Some(_)) if is_closed => Some(inside),
        (_, line) => line.filter(|line| !has_words(line)),
    }
}

/// Whether the quote that opened `inside` stood in a string of JSON, which has ended since.
fn leaves_json_string(inside: &str) -> bool {
    inside.match_indices('"').any(|(at, _)| {
        let backslashes = tail_while(&inside[..at], |byte| byte == b'\\').len();
        backslashes.is_multiple_of(2) && inside[at + 1..].starts_with([',', ':', '}', ']', '\n'])
    })
}

fn has_words(line: &str) -> bool {
    line.trim().contains(' ')
}

/// The lines of a string. What `grep -n` put in front stays outside, or restoring would write it.
pub(super) fn lines(inside: &str) -> impl Iterator<Item = &str> {
    let below = inside.match_indices('\n').filter_map(|(at, _)| syntax::next_line(&inside[at..]));
    let lines = [inside].into_iter().chain(below).filter_map(|rest| rest.split('\n').next());
    lines.map(str::trim).filter(|line| !line.is_empty())
}

/// The inside of the string on the next line that is joined to the one which `after` follows, and
/// what follows that.
pub(super) fn continuation(after: &str) -> Option<(&str, &str)> {
    let after_joint = || after.trim_start_matches(BLANKS).strip_prefix(['+', '\\']);
    let line = syntax::next_line(after).or_else(|| syntax::next_line(after_joint()?))?;
    let line = line.trim_start_matches(BLANKS);
    quoted(line.strip_prefix('+').map_or(line, after_space)).filter(|(inside, after)| {
        !inside.is_empty()
            && (ends_statement(after) || after.starts_with(" +") || after.starts_with(" \\"))
    })
}

/// The inside of the string that comes next in a list, and what follows it.
pub(super) fn next_item(after: &str) -> Option<(&str, &str)> {
    quoted(after_space(after.strip_prefix(',')?))
}

fn ends_statement(after: &str) -> bool {
    let rest = after.trim_start_matches([',', ';', ')']);
    syntax::ends_line(rest) || rest.starts_with('.') && !rest[1..].starts_with(' ')
}
