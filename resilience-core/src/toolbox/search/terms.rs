//! Splits text of any script into the terms by which it is searched.

use unicode_general_category::{GeneralCategory, get_general_category};

/// How a term stands in its text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Word,
    /// `git` or `hub` in `GitHub`.
    Part,
    /// `github`, which follows its parts.
    Joined,
}

#[derive(Clone, Copy, PartialEq)]
enum Script {
    /// Spaces separate its words.
    Spaced,
    /// Its words run together, or have particles attached, so pairs of letters stand in for them.
    Unspaced,
}

/// Passes on the terms of `text` in order, without case, accents and English endings.
pub(super) fn each_term(text: &str, mut take: impl FnMut(String, Form)) {
    let (mut run, mut current) = (Vec::new(), None);
    for letter in text.chars().filter(|letter| !is_accent(*letter)).chain([' ']) {
        let script = script_of(letter);
        if script != current {
            match std::mem::replace(&mut current, script) {
                Some(Script::Spaced) => split_word(&run, &mut take),
                Some(Script::Unspaced) => pair_up(&run, &mut take),
                None => {}
            }
            run.clear();
        }
        run.push(letter);
    }
}

/// A name as a phrase: `getWeather` and `get_weather` become `get Weather` and `get weather`.
pub(super) fn spaced(name: &str) -> String {
    let letters = Vec::from_iter(name.chars());
    let words = letters.split(|letter| "_-.".contains(*letter)).flat_map(parts);
    Vec::from_iter(words.map(String::from_iter)).join(" ")
}

fn script_of(letter: char) -> Option<Script> {
    match letter {
        _ if letter.is_ascii() => letter.is_ascii_alphanumeric().then_some(Script::Spaced),
        _ if !letter.is_alphanumeric() && !is_mark(letter) => None,
        '\u{590}'..='\u{6ff}' // Hebrew, Arabic
        | '\u{e00}'..='\u{109f}' // Thai, Lao, Tibetan, Burmese
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3005}'..='\u{30ff}' // Kana
        | '\u{ac00}'..='\u{d7af}' // Hangul
        | '\u{ff66}'..='\u{ff9f}' => Some(Script::Unspaced), // Narrow kana
        _ if is_ideograph(letter) => Some(Script::Unspaced),
        _ => Some(Script::Spaced),
    }
}

fn is_ideograph(letter: char) -> bool {
    matches!(letter, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

fn is_mark(letter: char) -> bool {
    get_general_category(letter) == GeneralCategory::NonspacingMark
}

/// A mark that writers may leave out. In the scripts of India and Southeast Asia, marks are vowels.
fn is_accent(letter: char) -> bool {
    !letter.is_ascii() && !('\u{900}'..='\u{17ff}').contains(&letter) && is_mark(letter)
}

fn pair_up(run: &[char], take: &mut impl FnMut(String, Form)) {
    // An ideograph is a word by itself.
    let alone = run.iter().filter(|letter| run.len() == 1 || is_ideograph(**letter));
    alone.for_each(|letter| take(letter.to_string(), Form::Word));
    run.windows(2).for_each(|pair| take(String::from_iter(pair), Form::Word));
}

fn split_word(word: &[char], take: &mut impl FnMut(String, Form)) {
    let mut offer = |letters: &[char], form| {
        let folded = fold(letters);
        if !is_filler(&folded) {
            take(stem(folded), form);
        }
    };
    if (1..word.len()).any(|at| starts_part(word, at)) {
        parts(word).for_each(|part| offer(part, Form::Part));
        offer(word, Form::Joined);
    } else {
        offer(word, Form::Word);
    }
}

fn parts(word: &[char]) -> impl Iterator<Item = &[char]> {
    let mut start = 0;
    let ends = (1..=word.len()).filter(move |&at| at == word.len() || starts_part(word, at));
    ends.map(move |end| &word[std::mem::replace(&mut start, end)..end])
}

/// The breaks in `getURL`, `HTMLParser` and `base64`. `URLs` has none.
fn starts_part(word: &[char], at: usize) -> bool {
    let (before, here) = (word[at - 1], word[at]);
    let opens_word =
        || word.get(at + 1..at + 3).is_some_and(|next| next.iter().all(|it| it.is_lowercase()));
    before.is_numeric() != here.is_numeric()
        || here.is_uppercase() && (!before.is_uppercase() || opens_word())
}

fn fold(letters: &[char]) -> String {
    let mut folded = String::with_capacity(letters.len());
    for &letter in letters {
        if letter.is_ascii() {
            folded.push(letter.to_ascii_lowercase());
            continue;
        }
        for letter in letter.to_lowercase().filter(|letter| !is_accent(*letter)) {
            // Russians mostly write `ё` without its dots, and it would be spelled `io`.
            match if letter == 'ё' { 'е' } else { letter } {
                // Latin, Greek and Cyrillic, with their ligatures and wide forms.
                letter @ (..='\u{52f}' | '\u{1e00}'..='\u{1fff}' | 'ﬀ'..='ﬆ' | '０'..='ｚ') =>
                {
                    let plain = deunicode::deunicode_char(letter).unwrap_or_default().chars();
                    let plain = plain.filter(char::is_ascii_alphanumeric);
                    folded.extend(plain.map(|letter| letter.to_ascii_lowercase()));
                }
                _ => folded.push(letter),
            }
        }
    }
    folded
}

#[rustfmt::skip]
fn is_filler(word: &str) -> bool {
    matches!(word,
        "" | "a" | "an" | "and" | "any" | "are" | "as" | "at" | "be" | "by" | "can" | "do" | "does"
        | "for" | "from" | "how" | "i" | "if" | "in" | "into" | "is" | "it" | "its" | "me" | "my"
        | "of" | "on" | "or" | "our" | "please" | "that" | "the" | "their" | "this" | "to" | "was"
        | "we" | "what" | "when" | "where" | "which" | "who" | "will" | "with" | "you" | "your")
}

/// Strips English inflections, so that `resize`, `resizes` and `resizing` agree. The index relates
/// other forms, and those of other languages, by their common start.
pub(super) fn stem(mut word: String) -> String {
    const SHORTEST: usize = 3;
    if word.len() <= SHORTEST || !word.is_ascii() {
        return word;
    }
    if word.ends_with('s') && !["ss", "us", "is", "news"].iter().any(|end| word.ends_with(end)) {
        word.pop();
    }
    let root = word.strip_suffix("ing").or_else(|| word.strip_suffix("ed"));
    let has_vowel = |root: &str| root.contains(['a', 'e', 'i', 'o', 'u', 'y']);
    if let Some(root) = root.filter(|root| root.len() >= SHORTEST && has_vowel(root)) {
        let is_doubled =
            matches!(root.as_bytes(), [_, _, .., a, b] if a == b && !b"flsz".contains(b));
        word.truncate(root.len() - usize::from(is_doubled));
    }
    if word.len() > SHORTEST && word.ends_with(['e', 'y']) && word.pop() == Some('y') {
        word.push('i');
    }
    word
}
