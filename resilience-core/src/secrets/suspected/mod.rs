//! What may be a credential, by its place. An error loses all of it, since a client that fails
//! tends to quote its request.

mod named;

use super::recognised::looks_random;
use super::span::{Span, span_of};

const MIN_KEY_BYTES: usize = 20;

/// Takes time linear in the length of `text`.
pub(super) fn find(text: &str) -> Vec<Span> {
    let mut spans = named::values(text);
    let words = text.split(|c: char| c.is_whitespace() || matches!(c, '"' | '<' | '>'));
    // Most words are too short for a key, and no part of an address.
    let is_suspect = |word: &&str| {
        word.len() >= MIN_KEY_BYTES || word.bytes().any(|byte| b"@?#&".contains(&byte))
    };
    for word in words.filter(is_suspect) {
        let found = user_info(word)
            .chain(bare_user_info(word))
            .chain(query_values(word).filter(|value| !is_template(value)))
            .chain(path_tokens(word));
        spans.extend(found.map(|part| span_of(part, text)));
    }
    spans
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

/// A gap in a format string, which source code has in its URLs.
fn is_template(value: &str) -> bool {
    let name =
        value.trim_start_matches('$').strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| {
        name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte))
    })
}

/// The segments of a URL's path that look like a key, or that follow the name of a webhook.
fn path_tokens(word: &str) -> impl Iterator<Item = &str> {
    let address = word.split_once("://").map_or("", |(_, rest)| rest);
    let path = address.split(['?', '#']).next().unwrap_or_default();
    let mut follows_hook = false;
    path.split('/').skip(1).filter_map(move |segment| {
        let segment = segment.trim_end_matches([')', '\'', '`', ',', '.', ':', ';', '\\']);
        let is_mixed = segment.contains(char::is_uppercase) && segment.contains(char::is_lowercase);
        let is_token =
            segment.len() >= MIN_KEY_BYTES && (is_mixed || follows_hook) && looks_random(segment);
        follows_hook |= segment.contains("hook");
        is_token.then_some(segment)
    })
}
