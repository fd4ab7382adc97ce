//! Credentials that nobody registered, recognised by their place or their shape.

use std::borrow::Cow;

use super::named;
use super::span::{merge, redact, span_of};

/// How keys of well-known services begin.
#[rustfmt::skip]
const KEY_PREFIXES: &[&str] = &[
    "AIza", "AKIA", "ASIA", "eyJ", "gho_", "ghp_", "ghr_", "ghs_", "ghu_", "github_pat_", "glpat-",
    "gsk_", "hf_", "npm_", "nvapi-", "pplx-", "pypi-", "rk_live_", "shpat_", "sk-", "sk_live_",
    "sk_test_", "tvly-", "whsec_", "xapp-", "xai-", "xoxb-", "xoxp-", "ya29.",
];
const MIN_KEY_BYTES: usize = 20;

/// Takes time linear in the length of `text`.
pub(crate) fn scrub_credentials(text: &str) -> Cow<'_, str> {
    let mut spans = named::values(text);
    let words = text.split(|c: char| c.is_whitespace() || matches!(c, '"' | '<' | '>'));
    // Most words are too short for a key, and no part of an address.
    let is_suspect = |word: &&str| {
        word.len() >= MIN_KEY_BYTES || word.bytes().any(|byte| b"@?#&".contains(&byte))
    };
    for word in words.filter(is_suspect) {
        let found = user_info(word)
            .chain(bare_user_info(word))
            .chain(query_values(word))
            .chain(known_keys(word));
        spans.extend(found.map(|part| span_of(part, text)));
    }
    spans.extend(private_keys(text).map(|part| span_of(part, text)));
    redact(text, &merge(spans))
}

fn user_info(word: &str) -> impl Iterator<Item = &str> {
    // Some JSON encoders escape every slash.
    let parts = word.split(if word.contains("://") { "://" } else { r":\/\/" });
    parts.clone().zip(parts.skip(1)).filter_map(|(scheme, rest)| {
        let authority = rest.split(['/', '?', '#']).next()?;
        // People leave `/`, `?` and `@` unescaped in passwords, which then run past the authority.
        let has_password = authority.split_once(':').is_some_and(|(host, after)| {
            let is_web = scheme.ends_with("http") || scheme.ends_with("https");
            let is_port = is_web && after.bytes().all(|byte| byte.is_ascii_digit());
            !is_port && !host.starts_with('[')
        });
        Some(if has_password { rest } else { authority }.rsplit_once('@')?.0)
    })
}

/// The password in an address without a scheme: `app:pw@db:5432`, or Go's `app:pw@tcp(db)/shop`.
fn bare_user_info(word: &str) -> Option<&str> {
    let (user_info, host) = word.rsplit_once('@').filter(|_| !word.contains("://"))?;
    let has_port = host.split_once(':').is_some_and(|(name, port)| {
        let digits = port.bytes().take_while(u8::is_ascii_digit).count();
        !name.starts_with("sha") && (2..=5).contains(&digits)
    });
    let is_address = has_port || host.starts_with("tcp(") || host.starts_with("unix(");
    Some(user_info.split_once(':').filter(|_| is_address)?.1)
}

/// Every value of a query or a fragment, since any of them may be a key or a signature.
fn query_values(word: &str) -> impl Iterator<Item = &str> {
    // A form has no `?`, nor has what follows an unescaped space or quote in a URL.
    let is_form = word.contains('&') && !word.contains("&&");
    let (path, query) = (word.split_once(['?', '#'])).unwrap_or(word.split_at(if is_form {
        0
    } else {
        word.len()
    }));
    let query = query.trim_end_matches([')', '\'', '`', ',', '.', ':', ';', '\\']);
    let is_url = path.contains("://");
    let has_query = word[path.len()..].starts_with('?');
    query.split('&').filter_map(move |parameter| match parameter.split_once('=') {
        Some((name, value)) => (is_url || name.starts_with(char::is_alphabetic)).then_some(value),
        None => (is_url && has_query).then_some(parameter),
    })
}

fn known_keys(word: &str) -> impl Iterator<Item = &str> {
    word.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_' | '.'))
        .map(|part| part.trim_end_matches('.'))
        .filter(|part| part.len() >= MIN_KEY_BYTES)
        .filter(|part| KEY_PREFIXES.iter().any(|prefix| part.starts_with(prefix)))
        .filter(|part| part.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase()))
}

fn private_keys(text: &str) -> impl Iterator<Item = &str> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (label, rest) = block.split_once("-----")?;
        rest.split("-----END").next().filter(|_| label.contains("PRIVATE KEY"))
    })
}
