//! Whether a value can be the secret that its name announces.

use super::{Assignment, SHORTEST_SECRET, is_flag, is_go_verdict};
use crate::secrets::recognised::labels;
use crate::secrets::recognised::names::{self, Name};
use crate::secrets::recognised::signs::Sign;
use crate::secrets::recognised::syntax::{Position, after_quote, head, tail};
use crate::secrets::recognised::values::{self, JUDGED_BYTES};

const SHORTEST_PASSWORD: usize = 3;
const SHORTEST_TOKEN: usize = 12;

impl Assignment<'_> {
    pub(super) fn admits_literal(&self, value: &str) -> bool {
        let value = head(value, JUDGED_BYTES);
        self.admits(value)
            && !values::is_a_name(value, self.name)
            && (self.is_variable() && self.sign != Sign::Fallback
                || !values::is_sentence(value) && !labels::is_translation(value, self.name))
    }

    pub(super) fn admits(&self, value: &str) -> bool {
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
}
