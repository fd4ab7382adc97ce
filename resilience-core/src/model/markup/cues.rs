//! What the words around a call say of it: that the model means it, or only shows it.
//!
//! The cues are English. Without one, a call runs only where nothing else could be meant.

/// How much prose on either side of a call is read.
const REACH: usize = 240;

#[rustfmt::skip]
const SHOWING: &[&str] = &[
    "example", "examples", "e g", "for instance", "like this", "like so", "look like", "looks like",
    "such as", "format", "syntax", "template", "sample", "would", "could", "you can", "you d", "says",
    "said", "reads", "contains", "contained", "quote", "quoted", "writes", "wrote", "emits", "shows",
    "verbatim", "draft", "not run", "not execute", "not follow", "won t", "will not", "never", "ignored",
];

/// Words of teaching. Unlike those above, they do not prove that what follows is only shown.
#[rustfmt::skip]
const TEACHING: &[&str] = &[
    "show", "showing", "explain", "explaining", "illustrate", "illustrates", "illustration",
    "demonstrate", "demonstrates", "demonstration", "describe", "is how", "s how", "how to",
    "example", "examples",
];

/// Negations and refusals. The "t" is what [`words`] leaves of "n't".
#[rustfmt::skip]
const REFUSING: &[&str] = &[
    "no", "not", "t", "never", "nor", "nothing", "cannot", "cant", "dont", "wont", "without", "unable",
    "refuse", "refusing", "decline", "declining", "avoid", "unless", "approval", "permission",
];

/// Words and signs that cannot end a sentence, so that a tag after them completes it.
#[rustfmt::skip]
const LEADING_ON: &[&str] = &[
    "is", "are", "was", "be", "a", "an", "the", "and", "or", "with", "by", "of", "to", "as", "at", "in",
    "on", "for", "like", "before", "after", "until", "use", "uses", "emits", "writes", "tag", "token",
    "-", "*", "+", "•", "=", "->", "→",
];

#[rustfmt::skip]
const INTENDING: &[&str] = &[
    "i will", "i ll", "we will", "we ll", "let me", "let s", "going to", "need to", "i should",
    "i must", "would like to", "i am calling", "calling", "checking", "looking up", "searching", "fetching",
    "sending", "one moment", "just a moment", "please wait", "hold on",
];

/// In the prose after a call. A bare question is none: "Anything else?" follows a false claim too.
#[rustfmt::skip]
const SHOWN: &[&str] = &[
    "is how", "is what", "is an example", "is the format", "this format", "this example", "shall i send",
    "should i send", "shall i run", "should i run", "go ahead", "confirm", "parses", "parser",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stance {
    /// It introduces an example or a quotation.
    Shows,
    Intends,
    /// It announces a call, and also has words that speak against one.
    Torn,
    /// It could be either.
    Mixed,
    Neutral,
}

/// The stance of the prose that leads up to a call.
pub(super) fn stance(prose: &str) -> Stance {
    let lead = tail(prose).trim_end();
    let paragraph = words(lead.rsplit("\n\n").next().unwrap_or(lead));
    let sentence = words(last_sentence(lead));
    let introduces = lead.ends_with([':', '：']) || lead.ends_with(char::is_alphanumeric);
    let is_statement = lead.is_empty() || lead.ends_with(['.', '!', '…', '。', '！']);
    let hesitates = has(&words(lead), REFUSING) || last_sentence(lead).contains(['?', '？']);
    match (has(&sentence, SHOWING), has(&sentence, INTENDING)) {
        (true, false) if introduces => Stance::Shows,
        _ if has(&sentence, TEACHING) => Stance::Mixed,
        (shows, true) if shows || hesitates => Stance::Torn,
        (_, true) => Stance::Intends,
        _ if hesitates || !is_statement => Stance::Mixed,
        _ if has(&paragraph, SHOWING) || has(&paragraph, TEACHING) => Stance::Mixed,
        _ => Stance::Neutral,
    }
}

/// Whether the sentence that `prose` ends in needs another word.
pub(super) fn awaits_word(prose: &str) -> bool {
    let last = tail(prose).split_whitespace().next_back().unwrap_or_default();
    LEADING_ON.iter().any(|word| word.eq_ignore_ascii_case(last))
}

/// Whether the prose after a call explains it, or asks before making it.
pub(super) fn explains(after: &str) -> bool {
    has(&words(&after[..after.floor_char_boundary(REACH)]), SHOWN)
}

/// Whether `text` ends by saying what the model is about to do, so that it is no answer.
pub(in crate::model) fn announces_work(text: &str) -> bool {
    let end = tail(text).trim_end();
    let sentence = words(last_sentence(end));
    end.ends_with([':', '：', '…']) || end.ends_with("...") || has(&sentence, INTENDING)
}

fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(REACH))..]
}

fn last_sentence(text: &str) -> &str {
    let breaks = ["\n", ". ", "! ", "? "].into_iter();
    let start = breaks.filter_map(|mark| Some(text.rfind(mark)? + mark.len())).max();
    &text[start.unwrap_or(0)..]
}

/// Lowercase words, each between two spaces, without the courtesies that would pass for cues.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words = words.fold(" ".to_owned(), |all, word| all + word + " ").to_ascii_lowercase();
    words.replace(" let me know ", " ").replace(" no problem ", " ")
}

fn has(words: &str, cues: &[&str]) -> bool {
    cues.iter().any(|cue| {
        words.match_indices(cue).any(|(start, _)| {
            words[..start].ends_with(' ') && words[start + cue.len()..].starts_with(' ')
        })
    })
}
