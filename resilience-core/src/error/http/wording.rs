//! Matching the phrases of the table against a message.

/// What a service has to say comes first.
const MAX_BYTES: usize = 2048;

/// A message as lowercase words between single spaces, after a `^` that marks its start.
pub(super) struct Wording(String);

impl Wording {
    pub(super) fn new(message: &str) -> Self {
        Self::of_all(&message[..message.floor_char_boundary(MAX_BYTES)])
    }

    pub(super) fn of_all(text: &str) -> Self {
        let mut words = String::from(" ^ ");
        for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            words.extend([word, " "]);
        }
        words.make_ascii_lowercase();
        Self(words)
    }

    /// Phrases match whole words, and ` * ` in one stands for any words.
    pub(super) fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| phrase.split(" * ").try_fold(&*self.0, after).is_some())
    }
}

fn after<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    // Most phrases are absent, and `contains` finds that out several times sooner.
    if !text.contains(words) {
        return None;
    }
    text.match_indices(words)
        .map(|(start, _)| (&text[..start], &text[start + words.len()..]))
        .find(|(before, rest)| before.ends_with(' ') && rest.starts_with(' '))
        .map(|(_, rest)| rest)
}
