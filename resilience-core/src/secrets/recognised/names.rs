//! What a name says about the value that is assigned to it.

const LONGEST_BYTES: usize = 96;

// All of these are in lower case and without punctuation.
const PASSWORDS: &[&str] = &["password", "passwd", "passphrase", "pwd", "requirepass"];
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
#[rustfmt::skip]
const SECRET_TOKENS: &[&str] = &[
    "access", "admin", "api", "app", "auth", "bearer", "bot", "deploy", "github", "gitlab", "id",
    "jwt", "npm", "personal", "private", "refresh", "registry", "secret", "security", "service",
    "session", "slack", "vault",
];
/// With one of these in it, a key or a token is something that the model has to read and pass on.
#[rustfmt::skip]
const HANDLES: &[&str] = &[
    "cache", "cancel", "continu", "cursor", "dedup", "delta", "foreign", "gpg", "idempoten", "marker",
    "next", "object", "page", "pagin", "paging", "partition", "prev", "primary", "pub", "resum",
    "routing", "scroll", "site", "sort", "sync",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Name {
    /// People choose it, so it may be any word.
    Password,
    Secret,
    /// It is a secret if the value looks random.
    Token,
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
    name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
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

    if ["invalid", "error", "missing"].iter().any(|start| bare.starts_with(start)) {
        // The name of an error's code or message.
        None
    } else if ends_with(bare, PASSWORDS) || name.ends_with("_PW") {
        Some(Name::Password)
    } else if let Some(owner) = bare.strip_suffix("pass") {
        let is_variable = name.ends_with("_PASS") && !owner.ends_with("ing");
        (is_variable || ends_with(owner, ACCOUNTS))
            .then_some(Name::Password)
            .or(owner.is_empty().then_some(Name::Token))
    } else if bare.ends_with("secret") {
        Some(Name::Secret)
    } else if let Some(owner) = bare.strip_suffix("key") {
        match owner {
            "" => Some(Name::Key),
            _ if ends_with(owner, SECRET_KEYS) => Some(Name::Secret),
            _ => (is_setting && !is_handle(owner)).then_some(Name::Token),
        }
    } else if let Some(owner) = bare.strip_suffix("token") {
        let owner = if owner == "self" || owner == "x" { "" } else { owner };
        match owner {
            "" => Some(Name::Token),
            _ if ends_with(owner, SECRET_TOKENS) && !owner.contains("page") => Some(Name::Secret),
            _ => (is_setting && !is_handle(owner)).then_some(Name::Token),
        }
    } else if bare.ends_with("authorization") {
        Some(Name::Authorization)
    } else if bare.ends_with("cookie") {
        Some(Name::Cookie)
    } else {
        ends_with(bare, &["auth", "credential", "credentials", "apikeys"]).then_some(Name::Token)
    }
}

/// Whether `text`, in lower case, speaks of a cursor or the like.
fn is_handle(text: &str) -> bool {
    HANDLES.iter().any(|handle| text.contains(handle))
}
