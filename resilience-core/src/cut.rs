//! Bounds a text for the model. It keeps both ends, since a log's verdict stands last.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

/// The bytes of a result or an error that the model reads, unless `max_output` says otherwise.
pub const DEFAULT_LIMIT: usize = 100_000;

/// `text` with the middle of its `body` left out, if that is longer than `limit` bytes.
pub fn middle(text: &str, body: Range<usize>, limit: usize) -> Option<String> {
    if body.len() <= limit {
        return None;
    }
    let start = text.floor_char_boundary(body.start + limit.div_ceil(2));
    let end = text.ceil_char_boundary(body.end - limit / 2);
    let (head, tail, left_out, whole) = (&text[..start], &text[end..], end - start, text.len());
    Some(format!(
        "{head}\n[Cut: {left_out} of {whole} bytes are left out, from offset {start}.]\n{tail}"
    ))
}

/// Whether a string in this `json` has the line that [`middle`] leaves.
pub(crate) fn is_marked_in(json: &str) -> bool {
    static MARK: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("[Cut: "));
    MARK.find_iter(json.as_bytes()).any(|at| {
        let is_count = |letter: char| letter.is_ascii_digit() || " of".contains(letter);
        let after = json[at + "[Cut: ".len()..].trim_start_matches(is_count);
        let before =
            json[..at].strip_suffix('n').filter(|_| after.starts_with("bytes are left out"));
        // An even number of backslashes is source code that spells the line break out.
        before.is_some_and(|it| (it.len() - it.trim_end_matches('\\').len()) % 2 == 1)
    })
}
