//! Keys that are known by their shape alone.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Anchored, Input, MatchKind, StartKind};

use super::prefixes::{Alphabet, FORMATS};
use super::syntax::{self, head, split_while, tail, tail_while};
use super::{names, values};
use crate::secrets::span::Span;

/// No key is shorter, so the search can leap over ordinary words.
pub(super) const SHORTEST_BYTES: usize = 20;
/// How much of a run is read to see whether it has a shape.
const SHAPE_BYTES: usize = 320;

/// Matches a prefix, and gives its row in [`FORMATS`].
static PREFIXES: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
    let rows = FORMATS.iter().enumerate();
    let each =
        rows.flat_map(|(row, (prefixes, ..))| prefixes.iter().map(move |prefix| (*prefix, row)));
    let (prefixes, rows): (Vec<_>, _) = each.unzip();
    let matcher = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .start_kind(StartKind::Anchored)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .prefilter(false)
        .build(prefixes);
    (matcher.expect("the prefixes are few and short"), rows)
});

/// For each first byte of a prefix, a bit for each second byte. Most runs go no further than this.
static OPENINGS: [u128; 256] = {
    let (mut openings, mut rows) = ([0; 256], FORMATS);
    while let [(prefixes, ..), other_rows @ ..] = rows {
        let mut prefixes = *prefixes;
        while let [prefix, others @ ..] = prefixes {
            openings[prefix.as_bytes()[0] as usize] |= 1 << prefix.as_bytes()[1];
            prefixes = others;
        }
        rows = other_rows;
    }
    openings
};

/// Tries the start of the run and of each segment of a path in it, and says where to go on.
pub(super) fn read_run(text: &str, run: Span, spans: &mut Vec<Span>) -> usize {
    let mut at = run.start + syntax::escape_overlap(&text[..run.start], &text[run.clone()]);
    while at + SHORTEST_BYTES <= run.end {
        at += split_while(&text[at..run.end], |byte| !byte.is_ascii_alphanumeric()).0.len();
        let (before, rest) = text.split_at(at);
        let (length, is_key) =
            prefixed(rest).or_else(|| Some((shaped(before, rest)?, true))).unwrap_or_default();
        if is_key && !is_cursor(before) {
            spans.push(at..at + length);
        }
        at += length;
        let slash = text.as_bytes().get(at..run.end).and_then(|rest| memchr::memchr(b'/', rest));
        let Some(slash) = slash else { break };
        at += slash + 1;
    }
    at.max(run.end)
}

pub(super) fn is_service_key(text: &str) -> bool {
    prefixed(text).is_some_and(|(_, is_key)| is_key)
}

/// The length of what begins like a known key, and whether it is one.
fn prefixed(text: &str) -> Option<(usize, bool)> {
    let [first, second] = *text.as_bytes().first_chunk()?;
    if OPENINGS[usize::from(first)] >> (second & 127) & 1 == 0 {
        return None;
    }
    let (matcher, rows) = &*PREFIXES;
    let prefix = matcher.find(Input::new(text).anchored(Anchored::Yes))?;
    let (_, alphabet, lengths) = &FORMATS[rows[prefix.pattern().as_usize()]];
    let body =
        split_while(&text[prefix.end()..], |byte| alphabet.has(byte)).0.trim_end_matches('.');
    let length = prefix.end() + body.len();
    let is_whole = !text[length..].starts_with(|c: char| c.is_ascii_alphanumeric());
    Some((
        length,
        is_whole && lengths.contains(&body.len()) && is_generated(head(body, SHAPE_BYTES)),
    ))
}

/// Tells a key from a name such as `sk-learn-tutorial-part-2`, and from a mask.
fn is_generated(body: &str) -> bool {
    let is_unworded = |part: &str| {
        part.len() >= 20 || part.len() >= 10 && part.contains(|c: char| !c.is_ascii_lowercase())
    };
    (values::looks_random(body) || body.split(['-', '_', '.']).any(is_unworded))
        && !values::is_masked(body)
}

/// The length of a key without a prefix of its own.
fn shaped(before: &str, text: &str) -> Option<usize> {
    let dotted = |text| {
        split_while(text, |byte| Alphabet::Dotted.has(byte) || byte == b'~').0.trim_end_matches('.')
    };
    let bytes = text.as_bytes();
    let is_at = |at: usize, mark: &str| bytes.get(at..at + mark.len()) == Some(mark.as_bytes());
    let parts = || dotted(text).split('.').map(str::len).take(4).collect::<Vec<_>>();
    let bot = if is_at(0, "AA") { before.strip_suffix(':') } else { None };
    let is_key = if is_at(0, "eyJ") {
        // A signed JSON Web Token. With one part it is plain JSON in base64, as many cursors are.
        matches!(parts()[..], [(10..), 0 | (3..), (8..), ..])
    } else if let Some(bot) = bot {
        // Telegram.
        tail_while(tail(bot, 12), |byte| byte.is_ascii_digit()).len() >= 6
            && matches!(parts()[..], [32..=40])
    } else if is_at(4, "Q~") {
        // Microsoft Entra.
        (37..=40).contains(&dotted(text).len())
    } else if is_at(14, ".atlasv1.") {
        // Terraform.
        dotted(text).len() >= 80
    } else if is_at(0, "pat") && is_at(17, ".") {
        // Airtable.
        parts() == [17, 64]
    } else if is_at(32, "-us") {
        // Mailchimp.
        bytes[..32].iter().all(u8::is_ascii_hexdigit) && matches!(parts()[..], [36 | 37])
    } else {
        // Discord.
        matches!(bytes.first(), Some(b'M' | b'N' | b'O'))
            && matches!(parts()[..], [24..=26, 6, 27..=40])
            && values::looks_random(text.get(..24)?)
    };
    is_key.then(|| dotted(text)).filter(|key| !values::is_masked(key)).map(str::len)
}

/// Some services sign their cursors, which then have the shape of a credential.
fn is_cursor(before: &str) -> bool {
    let before = tail(before, 64);
    let name = before
        .trim_end_matches(['"', '\'', '\\', ' '])
        .strip_suffix([':', '='])
        .unwrap_or_default();
    let name = tail_while(name.trim_end_matches(['"', '\'', '\\', ' ']), names::is_name_byte);
    let letters = names::letters(name);
    let is_paging =
        ["cursor", "pagetoken", "nexttoken", "continuation", "pagination", "nextpage", "synctoken"];
    is_paging.iter().any(|word| letters.contains(word)) && !names::is_variable(name)
        || ["after", "before", "next", "page"].contains(&letters.as_str())
}
