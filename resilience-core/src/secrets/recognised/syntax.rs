//! Reads quotes, words and lines, in plain text and in text that is escaped inside a string.

const LONGEST_ESCAPE: usize = 7;
const LONGEST_FILE_NAME: usize = 160;

pub(super) const BLANKS: [char; 2] = [' ', '\t'];
/// Commands that set a variable with no `=`.
pub(super) const SETTERS: [&str; 4] = ["ENV", "setenv", "set -x", "set -gx"];

/// Splits before the first byte that `belongs` refuses. It has to treat all non-ASCII bytes alike.
#[inline]
pub(super) fn split_while(text: &str, belongs: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !belongs(byte)).unwrap_or(text.len()))
}

/// The end of `text` that `belongs`, which has to treat all non-ASCII bytes alike.
#[inline]
pub(super) fn tail_while(text: &str, belongs: impl Fn(u8) -> bool) -> &str {
    &text[text.bytes().rposition(|byte| !belongs(byte)).map_or(0, |last| last + 1)..]
}

pub(super) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub(super) fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// What follows a quote at the start of `text`, which may be escaped several times over.
pub(super) fn after_quote(text: &str) -> Option<&str> {
    let (escape, rest) = split_while(text, |byte| byte == b'\\');
    rest.strip_prefix(['"', '\'']).filter(|_| escape.len() <= LONGEST_ESCAPE)
}

/// The inside of the one-line string that `text` starts with, and what follows it.
pub(super) fn quoted(text: &str) -> Option<(&str, &str)> {
    let inside = after_quote(text)?;
    let depth = text.len() - inside.len() - 1;
    let (quote, mut backslashes) = (text.as_bytes()[depth], 0);
    for (at, byte) in inside.bytes().enumerate() {
        // Each level of escaping doubles the backslashes of the value, and adds one to its quote.
        if byte == quote && backslashes % (2 * depth + 2) == depth {
            return Some((&inside[..at - depth], &inside[at + 1..]));
        }
        // An apostrophe inside a string of JSON is not closed by one in the next field.
        let ends_outer =
            byte == b'"' && backslashes == 0 && inside[at + 1..].starts_with([',', ':', '}', ']']);
        if byte == b'\n' || ends_outer || byte == quote && backslashes < depth {
            return None;
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    // The text was cut off.
    Some((inside, ""))
}

/// The text up to a space, a quote, one of `ends`, or an escape that stands for a space or a quote.
pub(super) fn word<'a>(text: &'a str, ends: &[u8]) -> &'a str {
    let bytes = text.as_bytes();
    let is_end = |at: &usize| match bytes[*at..] {
        [b'\\', b'n' | b'r' | b't' | b'"' | b'\'', ..] | [b'"' | b'\'' | b'`', ..] => true,
        [b'\\', b'\\', b'n' | b'r' | b'\\' | b'"', ..] => true,
        [byte, ..] => byte <= b' ' || ends.contains(&byte),
        [] => true,
    };
    &text[..(0..bytes.len()).find(is_end).unwrap_or(bytes.len())]
}

/// Like [`word`], but a quote that more of the value follows closes no string.
pub(super) fn word_with_quotes(text: &str) -> &str {
    let mut end = word(text, b"").len();
    while let Some(rest) = after_quote(&text[end..]).or_else(|| text[end..].strip_prefix('`'))
        && rest.starts_with(|c: char| c > ' ' && !",;:.)]}>\\\"'`".contains(c))
    {
        end = text.len() - rest.len() + word(rest, b"").len();
    }
    &text[..end]
}

/// The next line with its indent, if this one ends at `after`. What `grep -n`, `cat -n` or `diff` put
/// in front is left out.
pub(super) fn next_line(after: &str) -> Option<&str> {
    let rest = after.trim_start_matches(BLANKS);
    let rest = after_control(rest, '\r', 'r').unwrap_or(rest);
    let line = after_control(rest, '\n', 'n')?;
    Some(after_number(line).or_else(|| line.strip_prefix('+')).unwrap_or(line))
}

/// What follows the blanks, and perhaps the line break, that `text` starts with.
pub(super) fn after_space(text: &str) -> &str {
    let rest = text.trim_start_matches(BLANKS);
    let line = Some(rest).filter(|rest| rest.starts_with(['\n', '\r', '\\'])).and_then(next_line);
    line.map_or(rest, |line| line.trim_start_matches(BLANKS))
}

/// What follows a `control` character, or the escape that ends in its `letter`.
fn after_control(text: &str, control: char, letter: char) -> Option<&str> {
    let escaped = || text.strip_prefix('\\')?.trim_start_matches('\\').strip_prefix(letter);
    text.strip_prefix(control).or_else(escaped)
}

/// What follows `4:`, `4-`, `a.yml-4-` or a padded number at the start of a `line`.
fn after_number(line: &str) -> Option<&str> {
    let digits = |text| split_while(text, |byte| byte.is_ascii_digit());
    let (number, rest) = digits(line.trim_start_matches(' '));
    let is_padded = line.starts_with(' ');
    let bare = after_control(rest, '\t', 't')
        .or_else(|| rest.strip_prefix(['→', '|']))
        .or_else(|| rest.strip_prefix([':', '-']).filter(|_| !is_padded));
    bare.filter(|_| !number.is_empty()).or_else(|| {
        let file = word(head(line, LONGEST_FILE_NAME), b"");
        let (number, mark) = (file.trim_end_matches([':', '-']), file.ends_with([':', '-']));
        (mark && number.contains(['.', '/']))
            .then(|| &line[file.len()..])
            .filter(|_| file.ends_with('-') || number.ends_with(|c: char| c.is_ascii_digit()))
    })
}

/// The text up to a line break, an escape or the end of a string.
pub(super) fn rest_of_line(text: &str) -> &str {
    split_while(text, |byte| byte >= b' ' && !b"\\\"".contains(&byte)).0
}

/// Whether nothing but a comment follows on this line, or in this string.
pub(super) fn ends_line(after: &str) -> bool {
    let rest = after.trim_start_matches(BLANKS);
    let unescaped = rest.trim_start_matches('\\');
    rest.is_empty()
        || rest.starts_with(['\n', '\r', '#'])
        || after.trim_start_matches('\\').starts_with('"')
        || unescaped.len() < rest.len() && unescaped.starts_with(['n', 'r'])
}

/// Where on its line a name stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Position {
    /// First on a real line, so nothing around it is escaped.
    First,
    /// First on a line inside a string, or after what `grep`, `cat -n` or `diff` put in front.
    Nested,
    Within,
}

pub(super) fn position_after(before: &str) -> Position {
    let mut rest = before.trim_end_matches(BLANKS);
    for opener in
        SETTERS.iter().chain(&["export", "override", "declare -x", "name:", "-", "+", "#", "//"])
    {
        rest = rest.strip_suffix(opener).map_or(rest, |rest| rest.trim_end_matches(BLANKS));
    }
    match rest.as_bytes() {
        [] | [.., b'\n' | b'\0'] => Position::First,
        [.., b'\\', b'n' | b't'] | [.., b'"'] | [.., b'0'..=b'9', b':' | b'|'] => Position::Nested,
        [.., b'0'..=b'9'] if before[rest.len()..].starts_with(['\t', '-']) => Position::Nested,
        [.., b'0'..=b'9', b' ', b'|'] => Position::Nested,
        _ if rest.ends_with('→') || ends_with_file_name(rest) => Position::Nested,
        _ => Position::Within,
    }
}

/// Whether the line that `before` ends in is indented. The tab of `cat -n` is no indent.
pub(super) fn is_indented(before: &str) -> bool {
    let is_margin = |rest: &str| rest.ends_with(|c: char| c.is_ascii_digit());
    before.ends_with(' ') || before.strip_suffix('\t').is_some_and(|rest| !is_margin(rest))
}

fn ends_with_file_name(text: &str) -> bool {
    let is_file = |rest| tail_while(tail(rest, 16), |byte| byte > b' ').contains(['.', '/']);
    text.strip_suffix(':').is_some_and(is_file)
}

/// How many bytes at the start of `word` are the end of an escape that began in `before`.
pub(super) fn escape_overlap(before: &str, word: &str) -> usize {
    match (before.as_bytes(), word.as_bytes()) {
        ([.., b'\\'], [b'n' | b'r' | b't', ..]) => 1,
        ([.., b'\\'], [b'u', b'0', b'0', _, _, ..]) => 5,
        ([.., b'%'], [b'0'..=b'7', b'0'..=b'9' | b'A'..=b'F' | b'a'..=b'f', ..]) => 2,
        // A terminal's colour code.
        ([.., b'[' | b';'], [b'm' | b'K', ..]) if tail(before, 12).contains('\u{1b}') => 1,
        ([.., b'[' | b';'], [b'0'..=b'9', b'm', ..]) => 2,
        ([.., b'[' | b';'], [b'0'..=b'9', b'0'..=b'9', b'm', ..]) => 3,
        _ => 0,
    }
}
