//! Signs of a lost reply in the text of an error.

mod phrases;
mod words;

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use self::phrases::{Meaning, PHRASES, THINGS_THAT_EXPIRE, Voice};
use self::words::Words;
use super::echo;

/// Whether `text` says that a request may have been carried out without an answer.
pub(super) fn tells_of_lost_reply(text: &str) -> bool {
    shows_lost_reply(text, |_| true)
}

/// Whether `text` says so in the words of a client library, which no business message would use.
pub(super) fn quotes_lost_reply(text: &str) -> bool {
    shows_lost_reply(text, |voice| voice == Voice::Client)
}

fn shows_lost_reply(text: &str, counts: impl Fn(Voice) -> bool + Copy) -> bool {
    // A client may print a bare phrase too, so only a longer argument counts as quoted.
    let misleads = |argument: &str| has_sign(argument, counts) && !is_bare_phrase(argument);
    has_sign(text, counts)
        && echo::without_quotes(text, misleads).is_none_or(|rest| has_sign(&rest, counts))
}

fn is_bare_phrase(text: &str) -> bool {
    let mut phrases = PHRASES.iter().flat_map(|(_, _, phrases)| *phrases);
    phrases.any(|phrase| phrase.trim_matches(['^', '$']).eq_ignore_ascii_case(text.trim()))
}

fn has_sign(text: &str, counts: impl Fn(Voice) -> bool) -> bool {
    let Some(matcher) = &*MATCHER else { return true };
    let (words, mut lost) = (Words::of(&without_source(text)), false);
    let (mut failed, mut never_connected, mut conflict, mut running) = (false, false, false, false);
    for found in matcher.automaton.find_overlapping_iter(words.as_bytes()) {
        let phrase = &matcher.phrases[found.pattern().as_usize()];
        let (before, after) = (found.start(), found.end() - 1);
        if !counts(phrase.voice)
            || phrase.opens_clause && !words.is_clause_break(before)
            || phrase.closes_clause && !words.is_clause_break(after)
        {
            continue;
        }
        match phrase.meaning {
            Meaning::Report => return false,
            Meaning::Lost => lost = true,
            Meaning::TimedOut if THINGS_THAT_EXPIRE.contains(&words.subject_before(before)) => {}
            Meaning::TimedOut => lost = true,
            Meaning::LostIfLast => failed |= words.is_end(after),
            Meaning::Failed => failed = true,
            Meaning::NeverConnected => never_connected = true,
            Meaning::Conflict => conflict = true,
            Meaning::Running => running = true,
        }
    }
    lost || failed && !never_connected || conflict && running
}

/// Leaves out quoted source code: numbered lines such as `12 | ..`, and the indented lines of a diff.
fn without_source(text: &str) -> String {
    let is_source = |line: &str| {
        let after_number = line.trim_start().strip_prefix(|c: char| c.is_ascii_digit());
        let after_number =
            after_number.map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
        after_number.is_some_and(|rest| rest.starts_with(" |"))
            || line
                .strip_prefix(['+', '-'])
                .is_some_and(|it| it.starts_with("  ") || it.starts_with('\t'))
    };
    // The first line is the message itself.
    let lines = text.split_inclusive('\n').enumerate();
    lines.filter(|(index, line)| *index == 0 || !is_source(line)).map(|(_, line)| line).collect()
}

static MATCHER: LazyLock<Option<Matcher>> = LazyLock::new(Matcher::new);

/// Finds all phrases in one pass.
struct Matcher {
    automaton: AhoCorasick,
    phrases: Vec<Phrase>,
}

struct Phrase {
    meaning: Meaning,
    voice: Voice,
    opens_clause: bool,
    closes_clause: bool,
}

impl Matcher {
    fn new() -> Option<Self> {
        let (mut patterns, mut phrases) = (Vec::new(), Vec::new());
        for &(meaning, voice, texts) in PHRASES {
            for text in texts {
                patterns.push(format!(" {} ", text.trim_matches(['^', '$'])));
                let (opens_clause, closes_clause) = (text.starts_with('^'), text.ends_with('$'));
                phrases.push(Phrase { meaning, voice, opens_clause, closes_clause });
            }
        }
        Some(Self { automaton: AhoCorasick::new(patterns).ok()?, phrases })
    }
}
