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
    match (last_cue(&sentence, SHOWING), last_cue(&sentence, INTENDING)) {
        (shows @ Some(_), intends) if introduces && shows > intends => Stance::Shows,
        (Some(_), _) => Stance::Mixed,
        (None, Some(_)) => Stance::Intends,
        (None, None) if introduces || last_cue(&paragraph, SHOWING).is_some() => Stance::Mixed,
        (None, None) => Stance::Neutral,
    }
}

/// Whether the prose after a call explains it, or asks before making it.
pub(super) fn explains(after: &str) -> bool {
    last_cue(&words(&after[..after.floor_char_boundary(REACH)]), SHOWN).is_some()
}

/// Whether `text` ends by saying what the model is about to do, so that it is no answer.
pub(in crate::model) fn announces_work(text: &str) -> bool {
    let end = tail(text).trim_end();
    let sentence = words(last_sentence(end)).replace(" let me know ", " ");
    end.ends_with([':', '：', '…'])
        || end.ends_with("...")
        || last_cue(&sentence, INTENDING).is_some()
}

fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(REACH))..]
}

fn last_sentence(text: &str) -> &str {
    let breaks = ["\n", ". ", "! ", "? "].into_iter();
    let start = breaks.filter_map(|mark| Some(text.rfind(mark)? + mark.len())).max();
    &text[start.unwrap_or(0)..]
}

/// Lowercase words, each between two spaces.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |all, word| all + word + " ").to_ascii_lowercase()
}

/// Where the last of `cues` ends.
fn last_cue(words: &str, cues: &[&str]) -> Option<usize> {
    let end_of = |cue: &&str| {
        let mut found = words.rmatch_indices(*cue).map(|(start, _)| (start, start + cue.len()));
        found.find(|&(start, end)| words[..start].ends_with(' ') && words[end..].starts_with(' '))
    };
    cues.iter().filter_map(end_of).map(|(_, end)| end).max()
}
