//! What a name says about the value that is assigned to it.

use super::syntax::{split_while, tail};
use crate::secrets::span::span_of;

const LONGEST_BYTES: usize = 96;

// All of these are in lower case and without punctuation.
const PASSWORDS: &[&str] =
    &["password", "passwd", "passphrase", "pwd", "requirepass", "masterauth"];
/// Before `pass`, these tell a password from a boarding pass.
#[rustfmt::skip]
const ACCOUNTS: &[&str] = &[
    "admin", "auth", "database", "db", "ftp", "key", "ldap", "mail", "mongo", "mysql", "pg",
    "postgres", "proxy", "redis", "root", "smtp", "ssh", "store", "user",
];
#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "access", "account", "admin", "api", "app", "application", "auth", "client", "consumer",
    "encryption", "functions", "hmac", "jwt", "license", "master", "preshared", "private", "secret",
    "servicerole", "shared", "signing", "subscription",
];
/// These need not be part of the name.
const KEY_OWNERS: &str = "access api encryption hmac jwt license master private secret signing";
#[rustfmt::skip]
const SECRET_TOKENS: &[&str] = &[
    "access", "admin", "api", "app", "auth", "bearer", "bot", "deploy", "github", "gitlab", "id",
    "jwt", "npm", "personal", "private", "refresh", "registry", "secret", "security", "service",
    "session", "slack", "vault",
];
/// With one of these in it, a key or a token is something that the model has to read and pass on.
const HANDLES: &str = "cache cached cancel cancellation continuation continue cursor dedup dedupe \
    deduplication delta foreign gpg idempotence idempotency idempotent marker next nextpage object page \
    pagination paging partition prev previous primary pub public publishable resume resumption routing \
    scroll site sort sync";
/// The same for the fields of an API. As variables, such as `UPLOAD_TOKEN`, these are secrets.
const FIELD_HANDLES: &str = "after backward before blob booking card change client confirmation end \
    entity file forward from host image issue item last lease link lock offer offset parent payment \
    project query quote record request resource row search skip start storage task thread upload \
    websocket";
/// After a secret's word, one of these says that the value is only about the secret.
const ATTRIBUTES: &str = "address alg algorithm alias arn at checksum commit created date digest dir \
    endpoint etag expires expiry field file filename fingerprint guid hash hashed header hint id \
    identifier ids kid label location md method name names path policy prefix ref revision sha \
    thumbprint time type uid uri url user username uuid version";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Name {
    /// People choose it, so it may be any word.
    Password,
    /// A bare `pass`, which is as often a verdict, a ticket or a step of a compiler.
    Pass,
    Secret,
    /// It is a secret if the value looks random.
    Token,
    /// A secret's word is somewhere in it, so only a value that is plainly generated counts.
    Vague,
    /// A bare `key`, which says next to nothing.
    Key,
    Authorization,
    Cookie,
}

#[inline]
pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

pub(super) fn is_variable(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// In lower case, without punctuation or digits.
pub(super) fn letters(name: &str) -> String {
    let mut letters = name.as_bytes().to_ascii_lowercase();
    letters.retain(u8::is_ascii_alphabetic);
    String::from_utf8(letters).unwrap_or_default()
}

pub(super) fn classify(name: &str) -> Option<Name> {
    if name.len() > LONGEST_BYTES {
        return None;
    }
    let letters = letters(name);
    // These say how a secret is written, or which of several it is.
    let suffixes = [
        "base",
        "data",
        "value",
        "prod",
        "production",
        "staging",
        "dev",
        "test",
        "live",
        "old",
        "v",
    ];
    let bare = suffixes.iter().find_map(|end| letters.strip_suffix(end)).unwrap_or(&letters);
    let ends_with = |text: &str, ends: &[&str]| ends.iter().any(|end| text.ends_with(end));
    let is_setting = is_variable(name) && name.contains('_') || name.starts_with("--");

    if is_complaint(bare) || name.ends_with(".pgpass") {
        None
    } else if ends_with(bare, PASSWORDS) || name.ends_with("_PW") {
        Some(Name::Password)
    } else if let Some(owner) = bare.strip_suffix("pass") {
        let is_variable = name.ends_with("_PASS") && !owner.ends_with("ing");
        (is_variable || ends_with(owner, ACCOUNTS))
            .then_some(Name::Password)
            .or(owner.is_empty().then_some(Name::Pass))
    } else if ends_with(bare, &["salt", "pepper"]) && has_word(name, "salt pepper") {
        Some(if is_variable(name) { Name::Secret } else { Name::Token })
    } else if bare.ends_with("secret") {
        Some(Name::Secret)
    } else if let Some(owner) = bare.strip_suffix("key") {
        match owner {
            "" => Some(Name::Key),
            _ if ends_with(owner, SECRET_KEYS) => Some(Name::Secret),
            _ => (is_setting && !is_handle(name)).then_some(Name::Token),
        }
    } else if let Some(owner) = bare.strip_suffix("token") {
        let owner = if owner == "self" || owner == "x" { "" } else { owner };
        match owner {
            "" => Some(Name::Token),
            _ if ends_with(owner, SECRET_TOKENS) && !has_word(name, "page") => Some(Name::Secret),
            _ => (is_setting && !is_handle(name)).then_some(Name::Token),
        }
    } else if bare.ends_with("authorization") {
        Some(Name::Authorization)
    } else if bare.ends_with("cookie") {
        Some(Name::Cookie)
    } else {
        ends_with(bare, &["auth", "credential", "credentials", "apikeys"]).then_some(Name::Token)
    }
}

/// Whether the word `before` a bare `key` makes it a secret's name: `API key`, `"Jwt": { "Key"`.
pub(super) fn owns_a_key(before: &str) -> bool {
    let mut words = tail(before, 48).rsplit(|c: char| !c.is_ascii_alphabetic());
    let owner = words.find(|word| word.len() > 1);
    owner.is_some_and(|owner| is_listed(owner, KEY_OWNERS))
}

/// Like [`classify`], and also takes a secret's word from anywhere in the name.
pub(super) fn classify_by_words(name: &str) -> Option<Name> {
    classify(name).or_else(|| has_secret_word(name).then_some(Name::Vague))
}

fn has_secret_word(name: &str) -> bool {
    if name.len() > LONGEST_BYTES {
        return false;
    }
    let lower = name.to_ascii_lowercase();
    let words: Vec<_> = words(name).map(|word| &lower[span_of(word, name)]).collect();
    let is_credential =
        || !is_handle(name) && (is_variable(name) || !has_word(name, FIELD_HANDLES));
    let is_secret = |at: &usize| {
        let follows =
            |owners: &[&str]| at.checked_sub(1).is_some_and(|at| owners.contains(&words[at]));
        match words[*at] {
            "pwd" | "pw" | "pat" | "salt" => words.len() > 1,
            "pass" => follows(ACCOUNTS),
            "key" | "keys" if follows(SECRET_KEYS) => true,
            "token" | "tokens" if follows(SECRET_TOKENS) => true,
            "key" => (at + 1 == words.len() || is_variable(name)) && is_credential(),
            "token" => is_credential(),
            "secrets" => is_variable(name),
            word => PASSWORDS.iter().chain(&["secret", "apikey"]).any(|end| word.ends_with(end)),
        }
    };
    let is_about = |at: usize| words[at + 1..].iter().any(|word| is_listed(word, ATTRIBUTES));
    (0..words.len()).rfind(is_secret).is_some_and(|at| !is_about(at)) && !is_complaint(&lower)
}

/// The name of an error's code or message.
fn is_complaint(lower: &str) -> bool {
    ["invalid", "error", "missing"].iter().any(|start| lower.starts_with(start))
}

/// The runs of letters in a name, split again where camel case begins a word.
fn words(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        name = split_while(name, |byte| !byte.is_ascii_alphabetic()).1;
        let (capitals, rest) = split_while(name, |byte| byte.is_ascii_uppercase());
        let small = split_while(rest, |byte| byte.is_ascii_lowercase()).0;
        // In `APIKey`, the last capital belongs to the next word.
        let is_acronym = capitals.len() > 1 && !small.is_empty();
        let length = if is_acronym { capitals.len() - 1 } else { capitals.len() + small.len() };
        let word;
        (word, name) = name.split_at(length);
        (!word.is_empty()).then_some(word)
    })
}

/// Whether `word` is in the `list`, which is in lower case and separated by spaces.
pub(super) fn is_listed(word: &str, list: &str) -> bool {
    let (list, initial) = (list.as_bytes(), word.bytes().next().unwrap_or_default());
    memchr::memchr_iter(initial.to_ascii_lowercase(), list).any(|start| {
        let end = start + word.len();
        (start == 0 || list[start - 1] == b' ')
            && list.get(end).is_none_or(|after| *after == b' ')
            && list.get(start..end).is_some_and(|own| own.eq_ignore_ascii_case(word.as_bytes()))
    }) && !word.contains(' ')
}

pub(super) fn has_word(name: &str, list: &str) -> bool {
    words(name).any(|word| is_listed(word, list))
}

/// Whether `name` speaks of a cursor or the like, also in one word such as `PUBKEY`.
pub(super) fn is_handle(name: &str) -> bool {
    words(name).any(|word| {
        let owner = ["key", "KEY", "token", "TOKEN"].iter().find_map(|end| word.strip_suffix(end));
        is_listed(owner.unwrap_or(word), HANDLES)
    })
}
