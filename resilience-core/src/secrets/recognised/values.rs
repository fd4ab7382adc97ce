//! Tells a secret from what else follows a secret's name: code, a reference, an example, a remark.

use super::names::{self, is_name_byte};
use super::syntax::{head, split_while};

/// How much of a value is judged.
pub(super) const JUDGED_BYTES: usize = 96;

// These are in lower case and without punctuation.
const NON_VALUES: &str = "any apikey await bearer bool boolean bytes changeit changeme default \
    disabled dummy empty enabled env error example fake false hidden include inherit invalid key masked \
    missing never nil no none notset null number object off omit omitted on optional pass passwd password \
    placeholder pwd redacted removed required self str string test text this todo token true \
    undefined unknown unset value varchar write read yes failed passed skipped ignored hashed";
#[rustfmt::skip]
const EXAMPLE_STARTS: &[&str] = &[
    "changeme", "changethis", "dummy", "enteryour", "example", "fake", "insert", "paste",
    "placeholder", "putyour", "replace", "skyour", "your",
];
const TYPE_ENDS: &[&str] = &[
    "Buffer", "Bytes", "Sequence", "Field", "Hash", "Input", "Key", "Ref", "Str", "String", "Text",
    "Token", "Type", "Value",
];
const SENTENCE_WORDS: &str = "a an and are be cannot for invalid is must not of or please required \
    should the to too your password secret token key";

/// What documentation says of a parameter.
const DESCRIBING_WORDS: &str = "account as authentication by credential credentials default empty hash \
    hashed if in key login new old optional passphrase plain plaintext provided same str string that used \
    user value when which with";

/// Whether `value` only shows where a secret would go, or where it is kept.
pub(super) fn is_stand_in(value: &str) -> bool {
    let value = head(value, JUDGED_BYTES);
    is_reference(value)
        || is_masked(value)
        || is_example(value)
        || is_path(value)
        || is_armour(value)
}

pub(super) fn is_reference(value: &str) -> bool {
    let is_wrapped = |open, close| value.starts_with(open) && value.ends_with(close);
    let is_variable = |name: &str| {
        let is_cased = names::is_variable(name)
            || name.bytes().all(|byte| !byte.is_ascii_uppercase() && !byte.is_ascii_digit())
            || names::classify(name).is_some();
        name.bytes().all(|byte| is_name_byte(byte) || byte == b':') && is_cased
    };
    let openers = ["${", "$(", "{{", "#{", "%(", "{}", "<%"];
    // A random password may hold an opener, but seldom its closer too.
    let is_closed = || {
        value.ends_with(['}', ')'])
            || value.contains("}}")
            || value.contains("${") && value.contains('}')
    };
    let is_template = |opener: &&str| value.contains(opener) && is_closed() && !is_noise(value);
    openers.iter().any(|opener| value.starts_with(opener) || is_template(opener))
        || [('<', '>'), ('{', '}'), ('[', ']'), ('%', '%'), ('(', ')')]
            .into_iter()
            .any(|(open, close)| is_wrapped(open, close))
        || value.strip_prefix(['$', '<', '{', ':']).is_some_and(is_variable)
        || value
            .split_once('{')
            .is_some_and(|(_, rest)| rest.strip_suffix('}').is_some_and(is_variable))
        || value.split(':').all(|part| matches!(part, "%s" | "%v" | "%q" | "?"))
        || ["[redacted", "ENC[", "!Ref", "!vault", "!secret", "arn:", "vault:", "env:"]
            .iter()
            .any(|start| value.starts_with(start))
}

pub(super) fn is_masked(value: &str) -> bool {
    ["***", "...", "…", "•••", "xxxxx", "XXXXX"].iter().any(|mask| value.contains(mask))
        || value
            .bytes()
            .all(|byte| matches!(byte, b'x' | b'X' | b'0') || byte.is_ascii_punctuation())
}

pub(super) fn is_example(value: &str) -> bool {
    let letters = names::letters(value);
    let is_plain = value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-. ".contains(&byte));
    value.eq_ignore_ascii_case("n/a")
        // The rules of a validator.
        || value.starts_with("required|")
        || is_plain
            && (NON_VALUES.split(' ').any(|word| word == letters) || letters.ends_with("here"))
        || EXAMPLE_STARTS.iter().any(|start| letters.starts_with(start)) && !looks_random(value)
}

/// The first line of a private key, whose other lines have a reader of their own.
fn is_armour(value: &str) -> bool {
    let rest = value.strip_prefix("-----BEGIN ").and_then(|rest| rest.split_once("-----"));
    rest.is_some_and(|(_, body)| body.trim_matches(['\\', 'r', 'n']).is_empty())
}

fn is_path(value: &str) -> bool {
    let is_drive = matches!(value.as_bytes(), [_, b':', b'\\', ..]);
    // Base64 may begin with a slash too, but it has no folders in lower case.
    let has_folder = value.strip_prefix('/').is_some_and(|rest| {
        let (folder, rest) = split_while(rest, |byte| byte.is_ascii_lowercase());
        folder.len() >= 3 && (rest.is_empty() || rest.starts_with(['/', '-', '_', '.']))
    });
    let starts = ["./", "../", "~/", "/Users/", ".%2F"];
    is_drive
        || has_folder
        || starts.iter().any(|start| value.starts_with(start))
        || value.contains("://")
}

/// A version or a range of versions, as a manifest gives for a package named like a secret.
pub(super) fn is_version(value: &str) -> bool {
    let is_one = |version: &str| {
        let version = version.strip_prefix('v').unwrap_or(version);
        let (numbers, label) = version.split_once(['-', '+']).unwrap_or((version, ""));
        let is_number = |part: &str| {
            (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
        };
        !looks_random(label)
            && numbers.split('.').all(|part| is_number(part) || part == "x" || part == "*")
    };
    let mut versions = value.split(['^', '~', '<', '>', '=', ' ', ',', '|']);
    value.contains('.') && versions.all(|version| version.is_empty() || is_one(version))
}

/// The shell's `PWD`. In a connection string, the same name holds a password.
pub(super) fn is_working_directory(before: &str, name: &str, value: &str) -> bool {
    matches!(name, "PWD" | "OLDPWD") && value.starts_with('/') && !before.ends_with(';')
}

/// Stricter than [`looks_random`]: a date, a path or a list of algorithms has no such long part.
pub(super) fn has_random_part(value: &str) -> bool {
    let is_random = |part: &str| part.len() >= 12 && looks_random(part);
    !value.contains(' ')
        && head(value, JUDGED_BYTES).split(['-', '_', '.', ':', ',']).any(is_random)
}

/// Whether `value` spells the `name` that it is given to, or that of a variable or a header.
pub(super) fn is_a_name(value: &str, name: &str) -> bool {
    let is_spelled = value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-.".contains(&byte));
    let (value_letters, name_letters) = (names::letters(value), names::letters(name));
    is_spelled
        && (name_letters.ends_with(&value_letters)
            || value.contains(['_', '-', '.']) && value_letters.ends_with(&name_letters)
            || value.contains('_') && names::is_variable(value)
            || value.starts_with(['x', 'X']) && names::classify(value).is_some())
}

/// Whether `value` is a label or a message, rather than a passphrase.
pub(super) fn is_sentence(value: &str) -> bool {
    let is_common =
        |word: &str| SENTENCE_WORDS.split(' ').any(|common| common.eq_ignore_ascii_case(word));
    let is_label =
        value.starts_with(char::is_uppercase) && !value.contains(|c: char| c.is_ascii_digit());
    value.contains(' ') && (is_label || value.split([' ', '.', ',', ':']).any(is_common))
        || value.chars().all(|c| !c.is_ascii())
}

pub(super) fn is_description(words: &str) -> bool {
    words.split(' ').any(|word| names::is_listed(word, DESCRIBING_WORDS))
}

/// Whether the unquoted `word` is a type or an expression.
pub(in crate::secrets) fn is_code(word: &str) -> bool {
    let word = head(word, JUDGED_BYTES);
    let operand = word.trim_start_matches(['&', '*', '!', '(', '[', '|', '$', '@', '`']);
    let (path, rest) =
        split_while(operand, |byte| byte.is_ascii_alphanumeric() || b"_.:".contains(&byte));
    if path.is_empty() {
        return operand.is_empty() || operand.starts_with('\'') || operand == "{";
    }
    // A field of a variable in snake case is code, even with a version in its name.
    let is_field = path.starts_with("self.")
        || path.contains('.')
            && path.contains('_')
            && changes(path) <= 2
            && !path.ends_with(char::is_numeric);
    if !is_field && !path.split(['.', ':', '_']).all(is_identifier_part) {
        return false;
    }
    let path = path.trim_end_matches(['.', ':']);
    let is_closed = rest.bytes().all(|byte| b",;:)]}>?!`'\"".contains(&byte));
    let is_member = path.contains('.') || path.contains("::") || rest.starts_with("->");
    let is_applied = rest.trim_start_matches(['!', '?']).starts_with(['(', '[', '<', '{'])
        && (is_member
            || rest.ends_with([')', ']', '>', ',', ';', '(', '[', '{', '?'])
            || !rest.contains(char::is_numeric));
    let is_borrowed = word.starts_with(['&', '*']);
    is_applied
        || rest.starts_with("->")
        || is_borrowed && path == "b" && rest.starts_with(['"', '\\'])
        || is_closed
            && (is_member
                || is_borrowed
                || is_type(path)
                || is_secret_variable(path) && word != "secret")
}

/// The same after `=` with no spaces, where a password such as `john.doe` is likelier than a field.
pub(in crate::secrets) fn is_argument(word: &str) -> bool {
    let is_marked = word.contains(['(', '[', ')', ',', '&']) || word.contains("env.");
    let is_marked = is_marked || ["self.", "this.", "cls."].iter().any(|own| word.starts_with(own));
    is_code(word) && (is_marked || !word.contains('.') || names::classify(word).is_some())
}

/// Whether `name` would be code without its number, as `hashedPassword2` would. So would many a
/// password, so it takes a comma or a bracket after it too.
pub(in crate::secrets) fn is_numbered_variable(name: &str) -> bool {
    let name = head(name, JUDGED_BYTES).replace("25519", "");
    let stem = name.replace(|c: char| c.is_ascii_digit(), "");
    name.len() - stem.len() <= 2 && name.starts_with(char::is_lowercase) && is_code(&stem)
}

/// Whether `word` is spelled as a variable, with one digit at most.
pub(super) fn is_identifier(word: &str) -> bool {
    let stem = word.strip_suffix(|c: char| c.is_ascii_digit()).unwrap_or(word);
    word.starts_with(char::is_lowercase) && stem.split('_').all(is_identifier_part)
}

/// Whether `word` is code, or would be without one digit, as `Fts5TokenData` would.
pub(super) fn is_type_name(word: &str) -> bool {
    is_code(word) || is_identifier_part(&word.replacen(|c: char| c.is_ascii_digit(), "", 1))
}

/// A word, words in camel case or a short abbreviation. A random string is rarely one of these.
fn is_identifier_part(part: &str) -> bool {
    let stem = part.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_sized = ["u", "i", "f", "v", "base", "b", "sha", "utf", "oauth", "md", "s"]
        .iter()
        .any(|known| known.eq_ignore_ascii_case(stem));
    let capitals = stem.bytes().filter(u8::is_ascii_uppercase).count();
    let is_worded = capitals == stem.len() || capitals <= 1 || capitals * 3 <= stem.len();
    let has_fit_number =
        stem.len() == part.len() || part.len() - stem.len() <= 3 && (is_sized || stem.is_empty());
    stem.bytes().all(|byte| byte.is_ascii_alphabetic()) && is_worded && has_fit_number
}

fn is_type(word: &str) -> bool {
    let known = "Any None Password Secret Self any bool boolean bytes char i32 i64 int str string u8 u32 u64 usize";
    word.len() == 1
        || known.split(' ').any(|known| known == word)
        || word.starts_with(char::is_uppercase) && TYPE_ENDS.iter().any(|end| word.ends_with(end))
}

fn is_secret_variable(word: &str) -> bool {
    let has_parts = word.contains('_')
        || word.starts_with(char::is_lowercase) && word.contains(char::is_uppercase);
    let is_plain = ["password", "passwd", "pwd", "secret", "token", "key"].contains(&word);
    is_plain || has_parts && names::classify(word).is_some()
}

/// Whether a machine seems to have made `value`: words with a number or two do not count.
pub(in crate::secrets) fn looks_random(value: &str) -> bool {
    let value = head(value, JUDGED_BYTES);
    let mut parts = value.split(|c: char| !c.is_ascii_alphanumeric());
    let total = changes(value);
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_long_mix = |part: &str| {
        part.len() >= 16 && part.contains(|c: char| c.is_ascii_digit()) && changes(part) > 0
    };
    !value.contains(' ')
        && (total >= 4 && (has_digit || total * 5 >= value.len()) || parts.any(is_long_mix))
}

/// Whether `value` is so random throughout that its punctuation and spaces are no syntax.
pub(super) fn is_noise(value: &str) -> bool {
    let value = head(value, JUDGED_BYTES);
    changes(value) >= (value.len() / 12).max(4) && value.contains(|c: char| c.is_ascii_digit())
}

/// Whether `value` is a password as people make them, such as `Summer2024!`, perhaps behind its user.
pub(super) fn looks_chosen(value: &str) -> bool {
    let password = head(value, JUDGED_BYTES).splitn(2, [':', '/']).last().unwrap_or_default();
    looks_random(password)
        || password.len() >= 8
            && password.starts_with(char::is_alphabetic)
            && !password.ends_with(char::is_alphabetic)
            && password.contains(|c: char| c.is_ascii_digit())
            && !password.contains([' ', '-', '_', '.', ',', '/', '('])
}

/// How often `text` changes between digits, capitals and small letters. A capital that begins a word
/// is no sign of chance, so that change does not count.
fn changes(text: &str) -> usize {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_change = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && class(pair[0]) != class(pair[1])
            && !(pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase())
    };
    text.as_bytes().windows(2).filter(is_change).count()
}
