//! Words for people that stand where a secret would: a form's label, or a name in a usage text.

use super::names;
use super::values::{is_a_name, is_example, is_reference, looks_random};

/// "Password", "secret" and "key" in languages of the Latin script, model-written.
#[rustfmt::skip]
const TRANSLATIONS: &[&str] = &[
    "adgangskode", "chave", "chiave", "clave", "clé", "contrasena", "contrasenya", "contrasenha", "contraseña",
    "contrasigno", "contrasinal", "cyfrinair", "fjalëkalim", "geheimnis", "geslo", "hasł", "haslo",
    "hesl", "jelsz", "jeton", "kennwort", "khẩu", "klucz", "kodeord", "lozink", "lykilorð", "lösenord",
    "nenosiri", "nyckel", "parol", "parool", "pasahitz", "passe", "passord", "passwort", "pasvorto",
    "salasan", "sandi", "schlüssel", "secreto", "segredo", "segreto", "senha", "slaptažod", "sleutel", "wachtwoord",
    "wagwoord", "zaporka", "şifre", "şifrə", "šifr",
];
/// A translation this long is also known inside a compound.
const DISTINCTIVE_BYTES: usize = 8;
/// How long the ending of an inflected word may be.
const ENDING_BYTES: usize = 2;
/// With one of these, a name is that of a button or a message.
const ACTIONS: &str = "change confirm enter forgot forgotten hide repeat reset retype show wrong";
/// What usage texts call the operand of a flag, and what sentences say after a flag.
const OPERANDS: &str = "and arg argument arguments flag flags for option options or parameter phrase pw switch to val was";

/// Whether `value` is a label in another language than English, such as `Mot de passe`.
pub(super) fn is_translation(value: &str, name: &str) -> bool {
    let value = value.trim_end_matches([' ', ':', '*', '?', '.']);
    let is_phrase = value.contains(' ');
    // Such a label may name a product or a shortcut in the Latin script.
    let is_other_script = value.chars().filter(|c| *c > '\u{36f}').count() * 2
        > value.chars().filter(|c| c.is_alphabetic()).count();
    let is_prose = |c: char| {
        c.is_alphabetic()
            || !c.is_ascii()
            || " -'".contains(c)
            || (is_phrase || is_other_script) && ",.:!?()_".contains(c)
    };
    let words = || value.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_cased = |word: &str| word.len() <= 4 || !word.chars().skip(1).any(char::is_uppercase);
    let is_capitalised = value.starts_with(char::is_uppercase);
    let names_a_secret = |word: &str| {
        let word = word.to_lowercase();
        let may_be_compound = |stem: &str| is_capitalised && stem.len() >= DISTINCTIVE_BYTES;
        is_capitalised && word.ends_with("token")
            || is_capitalised && is_phrase && word == "password"
            || TRANSLATIONS.iter().any(|stem| match word.strip_prefix(stem) {
                Some(ending) if ending.len() <= ENDING_BYTES => {
                    is_capitalised || is_phrase || ending.is_empty()
                }
                _ => may_be_compound(stem) && word.contains(stem),
            })
    };
    value.chars().all(is_prose)
        && words().all(is_cased)
        && (is_other_script
            || is_capitalised && names::has_word(name, ACTIONS) && !names::is_variable(name)
            || words().any(names_a_secret))
}

/// Whether `value` only explains the `flag` that it follows, as in `--password PASSWORD`. `gap` is
/// what stands between them.
pub(super) fn is_usage(flag: &str, gap: &str, value: &str) -> bool {
    let value = value.trim_end_matches([']', ',', '.', ')', '`', '|']);
    let value = value.strip_prefix('[').unwrap_or(value);
    let is_word = value.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    let is_description = gap.starts_with("  ") && is_word && !looks_random(value);
    flag.starts_with("--")
        && (is_description
            || value.starts_with('-')
            || is_reference(value)
            || is_a_name(value, flag)
            || is_word && (is_example(value) || names::is_listed(value, OPERANDS)))
}
