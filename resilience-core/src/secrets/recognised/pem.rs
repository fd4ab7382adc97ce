//! The body of a private key, however its lines are prefixed, quoted or escaped.

use super::syntax::{self, split_while};
use crate::secrets::span::Span;

/// A shorter run of base64 is taken only for the last line of a body.
const LINE_BYTES: usize = 16;
/// How much may stand between two lines: a file's name, or the headers of an encrypted key.
const GAP_BYTES: usize = 320;

pub(super) fn read(text: &str, label: Span, spans: &mut Vec<Span>) -> usize {
    let rest = &text[label.end..];
    let rest = rest.strip_prefix(" BLOCK").unwrap_or(rest).strip_prefix("-----");
    let Some(rest) = rest.filter(|_| syntax::tail(&text[..label.start], 24).contains("BEGIN "))
    else {
        return label.end;
    };
    let start = text.len() - rest.len();
    let end = start + rest.find("-----").unwrap_or(rest.len());
    let (mut last_end, mut body) = (start, None::<Span>);
    for run in runs(&text[..end], start) {
        let gap = &text[last_end..run.start];
        if gap.len() > GAP_BYTES {
            break;
        }
        let (line, after) = (&text[run.clone()], &text[run.end..end]);
        let is_full = line.len() >= LINE_BYTES
            && is_key_material(line)
            && !after.starts_with(['.', '_', ':', '(']);
        let is_last = body.is_some()
            && line.len() % 4 <= 1
            && line.len() >= 4
            && is_before_end(after, &text[end..]);
        if !is_full && !is_last {
            continue;
        }
        last_end = run.end;
        // Prefixes such as line numbers stay outside, or restoring would write them into the key.
        match &mut body {
            Some(body) if is_line_break(gap) => body.end = run.end,
            _ => spans.extend(body.replace(run)),
        }
    }
    spans.extend(body);
    last_end
}

/// The runs of base64 from `at` on.
fn runs(text: &str, mut at: usize) -> impl Iterator<Item = Span> {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    std::iter::from_fn(move || {
        at += text[at..].bytes().position(is_base64)?;
        let start =
            at + usize::from(text[..at].ends_with('\\') && text[at..].starts_with(['n', 'r', 't']));
        loop {
            let rest = split_while(&text[at..], is_base64).1;
            at = text.len() - rest.len();
            // Some JSON encoders escape every slash.
            match rest.starts_with("\\/") {
                true => at += 1,
                false => return Some(start..at),
            }
        }
    })
}

/// A folder or an identifier has few capitals, and base64 has about two in five.
fn is_key_material(run: &str) -> bool {
    run.bytes().filter(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit()).count() * 4
        >= run.len()
}

fn is_line_break(gap: &str) -> bool {
    gap.replace("\\n", "").replace("\\r", "").trim_matches(['\\', ' ', '\t', '\r', '\n']).is_empty()
}

/// Whether a run that has `after` it ends its line, and `armour` closes the key on the next one.
fn is_before_end(after: &str, armour: &str) -> bool {
    let breaks = || after.matches('\n').count().max(after.matches("\\n").count());
    let ends_line =
        after.is_empty() || after == " " || after.starts_with(['\n', '\r', '\\', '"', '\'']);
    // A PGP key has a checksum on a line of its own.
    ends_line && armour.starts_with("-----END") && after.len() <= GAP_BYTES && breaks() <= 2
}
