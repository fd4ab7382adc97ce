//! A value without quotes: where it ends, and whether it is data rather than code or prose.

use super::{Assignment, SHORTEST_SECRET, is_flag, is_system_file};
use crate::secrets::recognised::labels;
use crate::secrets::recognised::names::{Name, is_name_byte};
use crate::secrets::recognised::signs::Sign;
use crate::secrets::recognised::syntax::{self, BLANKS, Position, head, split_while};
use crate::secrets::recognised::values::{self, JUDGED_BYTES};
use crate::secrets::span::span_of;

/// Fewer words after a colon are as often a type or a remark.
const SHORTEST_PHRASE: usize = 3;

impl<'a> Assignment<'a> {
    pub(super) fn unquoted(&self, rest: &'a str) -> Option<&'a str> {
        // A short look comes first, so that many names in one long word do not each read it all.
        let judged = self.word(head(rest, JUDGED_BYTES));
        let (value, after) = (self.trimmed(judged), &rest[span_of(judged, rest).end..]);
        let is_secret = || self.admits(value) && self.is_data(judged, after);
        self.passphrase(rest).or_else(|| is_secret().then(|| self.trimmed(self.word(rest))))
    }

    fn word(&self, text: &'a str) -> &'a str {
        let is_setting = self.is_variable() || self.sign != Sign::Equals;
        match self.position() {
            _ if text.starts_with('{') && self.before.ends_with(';') => {
                syntax::word(&text[1..], b"}")
            }
            Position::First if is_setting => split_while(text, |byte| byte > b' ').0,
            Position::Nested if self.is_variable() => syntax::word_with_quotes(text),
            Position::Nested if is_setting => syntax::word(text, b""),
            Position::First if self.kind == Name::Secret && !is_form(text) => {
                syntax::word(text, b";")
            }
            // A field of minified code, where no space ends the value.
            _ if self.sign == Sign::Colon
                && self.before.ends_with(['{', ','])
                && self.name.starts_with(char::is_lowercase) =>
            {
                syntax::word(text, b",}")
            }
            _ if self.before.ends_with(['?', '&']) || self.kind != Name::Password => {
                syntax::word(text, b";&#<")
            }
            _ if self.before.ends_with(['"', '\'']) && self.sign == Sign::Colon => {
                syntax::word(text, b",}]")
            }
            _ => syntax::word(text, b";"),
        }
    }

    fn trimmed(&self, word: &'a str) -> &'a str {
        if self.is_variable() && self.position() != Position::Within {
            return word;
        }
        // In JSON, a number is followed at once by the next field.
        let (number, rest) = split_while(word, |byte| byte.is_ascii_digit());
        if !number.is_empty() && rest.starts_with([',', '}']) && self.before.ends_with('"') {
            return number;
        }
        let closers: &[char] =
            if word.contains(['(', '{', '[']) { &[',', ';'] } else { &[',', ';', ')', '}', ']'] };
        word.strip_suffix("):").unwrap_or(word).trim_end_matches(closers)
    }

    /// Whether an unquoted `word` is a value, rather than code or the start of a sentence.
    fn is_data(&self, word: &str, after: &str) -> bool {
        let position = self.position();
        if self.is_variable() {
            let is_expression = word.contains(['.', '(', '['])
                || position == Position::Within
                || word.ends_with(',');
            return !(is_expression && values::is_argument(word));
        }
        let value = self.trimmed(word);
        let opens_generics =
            |rest: &str| rest.starts_with(|c: char| c.is_uppercase() || "'&[u".contains(c));
        let is_annotation = self.sign == Sign::Colon
            && word.starts_with(char::is_uppercase)
            && (after.strip_prefix('<').is_some_and(opens_generics)
                || value != word
                    && !values::looks_random(value)
                    && !(self.kind == Name::Password && values::looks_chosen(value)));
        let is_code = if self.sign == Sign::Equals { values::is_argument } else { values::is_code };
        let is_declared =
            self.sign == Sign::Colon && (word.starts_with('&') || after.starts_with(" = "));
        // The last field or argument has no comma to mark it as code.
        let is_last = syntax::next_line(after)
            .is_some_and(|line| line.trim_start_matches(BLANKS).starts_with(['}', ')']));
        let is_listed = value != word || is_last || after.starts_with(" }");
        let is_field =
            position != Position::Within && word.ends_with(',') && syntax::ends_line(after);
        if is_annotation
            || is_listed && values::is_numbered_variable(value)
            || is_field && values::is_identifier(value)
            || self.is_label(word, after)
            || is_declared
            || is_code(word)
            || value.starts_with(['[', '{'])
            || is_flag(value)
            || is_system_file(self.before, self.name)
            || values::is_a_name(value, self.name)
        {
            return false;
        }
        let is_identifier = value
            .bytes()
            .all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte) || !byte.is_ascii());
        let is_alone = position != Position::Within && value == word && syntax::ends_line(after);
        if self.sign == Sign::SpacedEquals && (!is_alone || word.ends_with([')', '(', ']'])) {
            return false;
        }
        if is_last && (is_identifier && !values::looks_random(value) || values::is_code(word)) {
            return false;
        }
        if !is_identifier || values::looks_random(value) {
            let is_marked =
                value.trim_end_matches(['.', ':', '!', '?']).contains(|c: char| !c.is_alphabetic());
            return is_alone
                || self.sign == Sign::Equals
                || is_marked && value.len() >= SHORTEST_SECRET;
        }
        // A plain word could be a variable, so only the layout of a settings file speaks for it.
        match self.sign {
            Sign::Equals => {
                value == word && !self.before.ends_with('(') && !self.before.ends_with(", ")
            }
            Sign::Colon => is_alone,
            Sign::SpacedEquals => {
                is_alone
                    && !value.contains('_')
                    && (!syntax::is_indented(self.before) || self.before.ends_with("export "))
            }
            // A sentence about a flag goes on, and a command ends or has another flag.
            _ if self.name.starts_with("--") => {
                self.kind == Name::Password
                    && value == word
                    && value.len() >= SHORTEST_SECRET
                    && value.starts_with(char::is_lowercase)
                    && self.position() == Position::Within
                    && (syntax::ends_line(after) || after.starts_with(" -"))
                    && !labels::is_usage(self.name, " ", value)
            }
            _ => self.name.starts_with(char::is_lowercase) || is_alone && self.name.contains('_'),
        }
    }

    /// Whether the line from `word` on is a translated label.
    fn is_label(&self, word: &str, after: &str) -> bool {
        let line = [word, syntax::rest_of_line(head(after, JUDGED_BYTES))].concat();
        let is_phrase = word.starts_with(char::is_uppercase) && self.position() != Position::Within;
        labels::is_translation(if is_phrase { &line } else { word }, self.name)
    }

    /// Neither the output of `env` nor YAML quotes a value with spaces.
    fn passphrase(&self, rest: &'a str) -> Option<&'a str> {
        let is_yaml = self.sign == Sign::Colon && self.kind == Name::Password && !self.is_quoted;
        if !is_yaml && (!self.is_variable() || !matches!(self.kind, Name::Password | Name::Secret))
        {
            return None;
        }
        let (words, _) = split_while(head(rest, JUDGED_BYTES), |byte| {
            byte.is_ascii_alphanumeric() || !byte.is_ascii() || b" !?,.@_-".contains(&byte)
        });
        // A flag, or a first word that is a key already, shows that the other words are a command.
        let is_one = words
            .trim_end()
            .split_once(' ')
            .is_some_and(|(first, _)| !values::has_random_part(first))
            && !words.contains(" -")
            && self.position() != Position::Within
            && syntax::ends_line(&rest[words.len()..]);
        let is_phrase = |words: &str| {
            let is_word = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric());
            words.split(' ').count() >= SHORTEST_PHRASE
                && words.split(' ').all(is_word)
                && !values::is_description(words)
                && self.admits_literal(words)
        };
        let is_secret = |words: &&str| if is_yaml { is_phrase(words) } else { self.admits(words) };
        Some(words.trim_end()).filter(|_| is_one).filter(is_secret)
    }
}

/// Whether another parameter follows the value that `text` starts with.
fn is_form(text: &str) -> bool {
    let mut others = syntax::word(text, b";").split('&').skip(1);
    others.any(|other| split_while(other, is_name_byte).1.starts_with('='))
}
