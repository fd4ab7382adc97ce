//! Values that follow a secret's name: in `.env`, YAML, JSON, TOML, XML, headers, flags and code.

use super::names::{self, Name, is_name_byte};
use super::signs::{Sign, after_anchor, sign};
use super::syntax::{
    self, BLANKS, Position, after_quote, head, quoted, split_while, tail, tail_while,
};
use super::values::{self, JUDGED_BYTES};
use super::{defaults, elements, headers, labels, literals};
use crate::secrets::span::{Span, span_of};

const SHORTEST_PASSWORD: usize = 3;
const SHORTEST_SECRET: usize = 6;
const SHORTEST_TOKEN: usize = 12;
const LONGEST_DEFAULT: usize = 256;
const LONGEST_OPERAND: usize = 256;

struct Assignment<'a> {
    before: &'a str,
    name: &'a str,
    kind: Name,
    sign: Sign,
    /// The name is in quotes, as a field of JSON is.
    is_quoted: bool,
}

pub(super) fn read(text: &str, keyword: Span, spans: &mut Vec<Span>) -> usize {
    let (_, after) = split_while(&text[keyword.start..], is_name_byte);
    let mut end = text.len() - after.len();
    // Most keywords are parts of prose or of code, and go no further.
    if !may_open_sign(after) {
        return end;
    }
    let word = tail_while(&text[..end], is_name_byte);
    let mut name = &word[syntax::escape_overlap(&text[..end - word.len()], word)..];
    let before = &text[..end - name.len()];
    if before.ends_with("${")
        && let Some((variable, _)) = name.split_once('-')
        && names::is_variable(variable)
    {
        name = variable;
    }
    let Some((sign, rest)) = sign(before, name, &text[before.len() + name.len()..]) else {
        return end;
    };
    if sign == Sign::Fallback {
        name = name.rsplit('.').next().filter(|last| names::is_variable(last)).unwrap_or(name);
    }
    let kind = match names::classify_by_words(name) {
        Some(Name::Key) if name == "KEY" && sign == Sign::Equals || names::owns_a_key(before) => {
            Name::Vague
        }
        Some(kind) => kind,
        None => return end,
    };
    if kind == Name::Cookie {
        return end.max(headers::read_cookies(text, rest, spans));
    }
    let assignment =
        Assignment { before, name, kind, sign, is_quoted: after_quote(after).is_some() };
    let rest = match sign {
        Sign::Colon => after_anchor(rest),
        Sign::SpacedEquals => literals::on_next_line(rest).unwrap_or(rest),
        _ => rest,
    };
    if let Some(last) = assignment.read_lines_below(text, rest, spans) {
        return last;
    }
    let mut found = |value: &str| {
        spans.push(span_of(value, text));
        end = end.max(span_of(value, text).end);
    };
    if let Some(string) = assignment.long_string(rest) {
        literals::lines(string).for_each(&mut found);
    } else if let Some(value) = assignment.secret(rest) {
        found(value);
        let is_code = matches!(sign, Sign::SpacedEquals | Sign::Colon | Sign::Fallback);
        let mut after = after_quote(&text[span_of(value, text).end..]).filter(|_| is_code);
        while let Some((piece, rest)) = after.and_then(literals::continuation) {
            found(piece);
            after = Some(rest);
        }
        let mut after = after.filter(|_| rest.starts_with('['));
        while let Some((item, rest)) = after.and_then(literals::next_item) {
            if assignment.admits_literal(item) {
                found(item);
            }
            after = Some(rest);
        }
    }
    end
}

#[inline]
fn may_open_sign(after_name: &str) -> bool {
    match after_name.as_bytes() {
        [b'(', b'"' | b'\'' | b'\\', ..]
        | [b'[', b']' | b'0'..=b'9', ..]
        | [b'<', b'/', b'k', ..] => true,
        [first, ..] => b"=:\"'\\ \t>\n\r?|}".contains(first),
        [] => false,
    }
}

/// `IDENTIFIED BY '..'`, perhaps `WITH` a plugin.
pub(super) fn read_sql(text: &str, keyword: Span, spans: &mut Vec<Span>) -> usize {
    let mut words = head(&text[keyword.start..], JUDGED_BYTES).split(' ').take(4);
    let by = words.find(|word| word.eq_ignore_ascii_case("by"));
    let operand = by.map(|by| text[span_of(by, text).end..].trim_start_matches(' '));
    // A sentence may say that a thing is identified by a quoted name.
    let is_statement = text[keyword.clone()].starts_with('I')
        || text[..keyword.start].ends_with(" identifie")
            && operand.and_then(quoted).is_some_and(|(_, after)| after.starts_with(';'));
    let password = operand
        .filter(|_| is_statement)
        .and_then(quoted)
        .filter(|(value, _)| !values::is_stand_in(value));
    spans.extend(password.map(|(value, _)| span_of(value, text)));
    keyword.end
}

impl<'a> Assignment<'a> {
    /// Finds a value that YAML has on the lines below its name, and says where it ends.
    fn read_lines_below(&self, text: &str, rest: &str, spans: &mut Vec<Span>) -> Option<usize> {
        let block =
            rest.strip_prefix(['|', '>']).map(|rest| rest.trim_start_matches(['-', '+', '2', '4']));
        let mut after = Some(block.unwrap_or(rest)).filter(|_| self.sign == Sign::Colon)?;
        let own_indent = tail_while(self.before, |byte| byte == b' ').len();
        let is_escaped = after.starts_with('\\');
        let mut end = None;
        while let Some(line) = syntax::next_line(after) {
            let (indent, line) = split_while(line, |byte| byte == b' ');
            let line = line.strip_prefix("- ").filter(|_| block.is_none()).unwrap_or(line);
            let (value, _) =
                split_while(line, |byte| byte >= b' ' && !(is_escaped && b"\\\"".contains(&byte)));
            let value = match quoted(line).filter(|_| block.is_none()) {
                Some((inside, after)) if syntax::ends_line(after) => inside,
                _ => value.trim_end(),
            };
            // Without a block's mark, the line may be a nested field or a statement.
            let is_scalar = || {
                values::looks_random(value)
                    && !value.ends_with([':', ',', ';'])
                    && !values::is_code(value)
            };
            // A private key has a reader of its own, which keeps its header.
            let is_secret = end.is_some()
                || !value.starts_with("-----")
                    && self.admits_literal(value)
                    && (block.is_some() || is_scalar());
            if indent.len() <= own_indent || !is_secret {
                break;
            }
            let span = span_of(value, text);
            (after, end) = (&text[span.end..], Some(span.end));
            spans.push(span);
        }
        end
    }

    /// The value that a variable falls back on, which is as secret as the variable.
    fn default(&self, rest: &'a str) -> Option<&'a str> {
        let mut rest = head(rest, LONGEST_DEFAULT);
        while let Some(inner) = defaults::in_shell(rest) {
            rest = inner;
        }
        let rest = after_quote(rest).unwrap_or(rest);
        let (value, _) = split_while(rest, |byte| byte >= b' ' && !b"}\"".contains(&byte));
        let value = value.trim_end_matches(['\'', '\\']);
        self.admits_literal(value).then_some(value)
    }

    fn long_string(&self, rest: &'a str) -> Option<&'a str> {
        // Within a line, as in `print("Password:")`, the quote may close a string.
        let is_in_string = self.before.ends_with(['"', '\'']) && self.sign != Sign::Colon;
        let is_opening = self.sign == Sign::SpacedEquals
            || !is_in_string && (self.is_variable() || self.position() != Position::Within);
        let string = literals::long_string(rest).filter(|_| is_opening)?;
        let joined: String = literals::lines(head(string, 2 * JUDGED_BYTES)).collect();
        let joined = syntax::after_space(&joined);
        let is_quoted_code =
            rest.starts_with('`') && !string.contains('\n') && !values::looks_random(joined);
        let is_between_strings =
            string.starts_with([',', ')', ';', '+', '.']) || string.starts_with(" +");
        // A private key has a reader of its own, which keeps its header.
        let is_own = !is_quoted_code && !is_between_strings && !joined.starts_with("-----");
        (is_own && self.admits_literal(joined)).then_some(string)
    }

    fn secret(&self, rest: &'a str) -> Option<&'a str> {
        let literal = literals::unwrapped(rest);
        let default = defaults::in_shell(after_quote(rest).unwrap_or(rest));
        if let Some(default) = default.or((self.sign == Sign::Default).then_some(rest)) {
            return self.default(default);
        }
        if self.kind == Name::Authorization {
            return headers::authorization(after_quote(literal).unwrap_or(rest));
        }
        if self.sign == Sign::Element {
            return elements::text(rest).filter(|value| self.admits_literal(value));
        }
        if self.sign == Sign::Beside {
            return self.operand(rest);
        }
        if after_quote(literal).is_none() {
            return match defaults::in_expression(rest) {
                Some(literal) => Self { sign: Sign::Fallback, ..*self }.secret(literal),
                None => self.unquoted(rest).filter(|_| self.sign != Sign::Comma),
            };
        }
        let (value, after) = quoted(literal)?;
        // In `"password=" + x + "&"`, the first quote closes a string.
        let is_joint = value.starts_with([' ', ',', ')', ';'])
            || value.starts_with(['.', '+']) && value.contains([' ', '(']);
        let is_between_strings =
            is_joint && !values::is_noise(value) || after.starts_with(char::is_alphanumeric);
        let is_formatted = rest.starts_with('f') && value.contains('{');
        (!is_between_strings && !is_formatted && self.admits_literal(value)).then_some(value)
    }

    /// What merely stands beside a name has to be plainly generated, unless a statement sets a password.
    fn operand(&self, rest: &'a str) -> Option<&'a str> {
        let (value, after) = quoted(rest).unwrap_or_else(|| {
            let word = syntax::word(head(rest, LONGEST_OPERAND), b";,)");
            (word, &rest[word.len()..])
        });
        let is_last = after.starts_with([')', ';', '}']) || syntax::ends_line(after);
        let is_set = || {
            let method = self.name.rsplit_once('.').map_or("", |(_, method)| method);
            method == "password"
                || ["set", "with"].iter().any(|verb| method.starts_with(verb))
                || names::is_variable(self.name)
                || self.position() != Position::Within && !after.starts_with(')')
                || after.starts_with(';')
        };
        let is_secret = values::has_random_part(value)
            && values::is_noise(value)
            && !values::is_type_name(value)
            || self.kind == Name::Password
                && after_quote(rest).is_some()
                && !value.contains(' ')
                && is_set();
        // A bare `token` is as often a parser's, or a handle.
        let is_named = self.kind != Name::Token
            || names::is_variable(self.name)
            || self.name.contains(['_', '-']);
        (is_last && is_secret && is_named && self.admits_literal(value)).then_some(value)
    }

    fn admits_literal(&self, value: &str) -> bool {
        let value = head(value, JUDGED_BYTES);
        self.admits(value)
            && !values::is_a_name(value, self.name)
            && (self.is_variable() && self.sign != Sign::Fallback
                || !values::is_sentence(value) && !labels::is_translation(value, self.name))
    }

    fn admits(&self, value: &str) -> bool {
        let is_fit = match self.kind {
            Name::Password => value.len() >= SHORTEST_PASSWORD,
            Name::Pass if self.is_chosen_pass(value) => true,
            Name::Secret if self.is_variable() => value.len() >= SHORTEST_SECRET && !is_flag(value),
            Name::Vague | Name::Token if self.is_login() && values::looks_chosen(value) => true,
            Name::Secret => value.len() >= SHORTEST_SECRET && !self.is_only_words(value),
            Name::Vague if !values::has_random_part(value) => false,
            // A field that holds a UUID is an id.
            Name::Vague if value.len() == 36 && value.matches('-').count() == 4 => {
                names::is_variable(self.name)
            }
            Name::Token | Name::Vague | Name::Pass => {
                let is_address = value.starts_with("0x") && value.len() == 42;
                value.len() >= SHORTEST_TOKEN
                    && values::looks_random(value)
                    && !is_address
                    && !self.is_in_paging()
                    && !is_go_verdict(self.before, self.name)
            }
            // The query in the `Debug` output of a URL.
            Name::Key => {
                self.sign == Sign::Equals
                    && self.before.trim_end_matches(['"', '\\']).ends_with("Some(")
                    && value.len() >= SHORTEST_PASSWORD
            }
            Name::Authorization | Name::Cookie => false,
        };
        is_fit
            && !values::is_stand_in(value)
            && !values::is_working_directory(self.before, self.name, value)
            && (self.is_variable() || !values::is_version(value))
            && (self.sign != Sign::Comma || values::looks_random(value))
    }

    fn is_variable(&self) -> bool {
        matches!(self.sign, Sign::Equals | Sign::Default | Sign::Fallback)
            && names::is_variable(self.name)
    }

    /// A variable such as `DB_PASSWORD_REPLICA` or `BASIC_AUTH`, whose value a person may have chosen.
    fn is_login(&self) -> bool {
        self.is_variable() && names::has_word(self.name, "auth credentials password passwd")
    }

    /// Whether the value of a bare `pass` is a password, though it does not look random.
    fn is_chosen_pass(&self, value: &str) -> bool {
        if self.name == "PASS" && self.sign == Sign::Colon || value.len() < SHORTEST_SECRET {
            return false;
        }
        let near = tail(self.before, 80).to_ascii_lowercase();
        let follows_user = ["user", "username", "login"].iter().any(|field| {
            near.split(field)
                .skip(1)
                .any(|rest| after_quote(rest).unwrap_or(rest).trim_start().starts_with([':', '=']))
        });
        let is_in_sentence =
            self.before.strip_suffix(' ').is_some_and(|it| it.ends_with(char::is_alphabetic));
        let is_setting = !self.is_quoted && self.position() != Position::Within;
        let is_mixed = value.contains(|c: char| c.is_ascii_digit());
        follows_user
            || self.name != "Pass"
                && (value.starts_with(char::is_alphabetic) || values::looks_random(value))
                && !value.starts_with("test_")
                && (is_setting || is_mixed && (!is_in_sentence || self.sign != Sign::Colon))
    }

    /// Such as `test-key`, or the name of a secret in a store. A long phrase may be the secret itself.
    fn is_only_words(&self, value: &str) -> bool {
        let is_worded =
            value.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_./ ".contains(&byte));
        let is_chosen =
            self.name.len() > "secret".len() && names::letters(self.name).contains("secret");
        is_worded && value.len() < if is_chosen { 10 } else { 24 }
    }

    fn is_in_paging(&self) -> bool {
        let near = tail(self.before, 32).to_ascii_lowercase();
        self.name.eq_ignore_ascii_case("token")
            && ["page", "pagin", "cursor", "next", "continu"].iter().any(|word| near.contains(word))
    }

    fn unquoted(&self, rest: &'a str) -> Option<&'a str> {
        // A short look comes first, so that many names in one long word do not each read it all.
        let judged = self.word(head(rest, JUDGED_BYTES));
        let (value, after) = (self.trimmed(judged), &rest[span_of(judged, rest).end..]);
        let is_secret = || self.admits(value) && self.is_data(judged, after);
        self.passphrase(rest).or_else(|| is_secret().then(|| self.trimmed(self.word(rest))))
    }

    fn position(&self) -> Position {
        syntax::position_after(self.before)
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

    /// The output of `env` does not quote a value with spaces.
    fn passphrase(&self, rest: &'a str) -> Option<&'a str> {
        if !self.is_variable() || !matches!(self.kind, Name::Password | Name::Secret) {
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
        Some(words.trim_end()).filter(|words| is_one && self.admits(words))
    }
}

/// One key in 64 begins with a dash too.
fn is_flag(value: &str) -> bool {
    value.starts_with('-') && !values::looks_random(value)
}

/// Whether another parameter follows the value that `text` starts with.
fn is_form(text: &str) -> bool {
    let mut others = syntax::word(text, b";").split('&').skip(1);
    others.any(|other| split_while(other, is_name_byte).1.starts_with('='))
}

/// `/etc/passwd`, which `grep` and errors follow with a colon.
pub(super) fn is_system_file(before: &str, name: &str) -> bool {
    name == "passwd" && before.ends_with("/etc/")
}

/// Go's `--- PASS: TestName`.
pub(super) fn is_go_verdict(before: &str, name: &str) -> bool {
    name == "PASS" && before.ends_with("--- ")
}
