//! Passwords in addresses, and the addresses that are themselves a credential.

use super::syntax::{self, head, split_while, tail_while};
use super::values;
use crate::secrets::span::{Span, span_of};

const USER_INFO_BYTES: usize = 512;
/// A shorter user of a database or of SSH is a name, however random.
const SHORTEST_TOKEN_ANYWHERE: usize = 20;
const SHORTEST_TOKEN: usize = 6;

/// The end of a host, the start of a path, and how many segments lie between that and the secret.
#[rustfmt::skip]
const SECRET_PATHS: &[(&str, &str, usize)] = &[
    ("hooks.slack.com", "services", 2),
    ("hooks.slack.com", "triggers", 2),
    ("hooks.slack.com", "workflows", 3),
    ("discord.com", "api/webhooks", 1),
    ("discord.com", "api/v10/webhooks", 1),
    ("discordapp.com", "api/webhooks", 1),
    ("webhook.office.com", "webhookb2", 2),
    ("outlook.office.com", "webhook", 2),
    ("hooks.zapier.com", "hooks/catch", 1),
    ("maker.ifttt.com", "trigger", 3),
    ("open.feishu.cn", "open-apis/bot/v2/hook", 0),
    ("open.larksuite.com", "open-apis/bot/v2/hook", 0),
    ("events.pagerduty.com", "integration", 0),
    (".infura.io", "v3", 0),
    (".alchemy.com", "v2", 0),
];

pub(super) fn read(text: &str, separator: Span, spans: &mut Vec<Span>) -> usize {
    let rest = text[separator.end..].strip_prefix("\\/").unwrap_or(&text[separator.end..]);
    let (host, after) =
        split_while(rest, |byte| byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'-');
    let secret = match after.as_bytes() {
        [b'/' | b'\\', ..] => path_token(host, after),
        [b':', b'/', b'/', ..] => None,
        _ => user_secret(&text[..separator.start], head(rest, USER_INFO_BYTES)),
    };
    spans.extend(secret.map(|secret| span_of(secret, text)));
    separator.end
}

fn user_secret<'a>(before: &str, rest: &'a str) -> Option<&'a str> {
    let address = syntax::word(memchr::memchr(b'@', rest.as_bytes()).and(Some(rest))?, b"");
    let address = address.split_once("://").map_or(address, |(own, _)| own);
    let (authority, _) = split_while(address, |byte| !b"/?#".contains(&byte));
    let Some((user, after)) = authority.split_once(':').filter(|(user, _)| !user.starts_with('['))
    else {
        return token_as_user(before, authority.rsplit_once('@')?);
    };
    if let Some(("" | "x-oauth-basic" | "x" | "X", host)) = after.split_once('@') {
        return token_as_user(before, (user, host));
    }
    // People leave `/`, `?` and `#` unescaped in passwords, which then run past the authority.
    let (digits, after_digits) = split_while(after, |byte| byte.is_ascii_digit());
    let is_port = after_digits.is_empty() || !digits.is_empty() && after_digits.starts_with(',');
    let is_web = before.ends_with("http") || before.ends_with("https");
    // An `@` in the value of a query is no end of a password.
    let (path, _) = split_while(&address[authority.len()..], |byte| byte != b'=');
    let password = match after.rsplit_once('@') {
        Some((password, host)) if host.contains(['.', ':']) || !path.contains('@') => password,
        None if is_port || is_web && values::is_reference(after) || user.contains('@') => {
            return None;
        }
        _ => address[user.len() + 1..].rsplit_once('@')?.0,
    };
    (!values::is_stand_in(password)).then_some(password)
}

/// A token may take the place of the user.
fn token_as_user<'a>(scheme: &str, (user, host): (&'a str, &str)) -> Option<&'a str> {
    let takes_tokens = ["http", "https", "nats", "redis", "rediss"].iter().any(|it| scheme.ends_with(it))
        // These put the name of an account into the address to clone.
        && !host.ends_with("bitbucket.org")
        && !host.ends_with("dev.azure.com");
    let is_coined = user.contains(|c: char| c.is_ascii_digit()) && !user.contains(['.', '%']);
    let is_token = values::looks_random(user)
        && (takes_tokens && !user.contains('%') || user.len() >= SHORTEST_TOKEN_ANYWHERE)
        || takes_tokens && is_coined && user.len() >= SHORTEST_TOKEN;
    (is_token && !values::is_stand_in(user)).then_some(user)
}

fn path_token<'a>(host: &str, path: &'a str) -> Option<&'a str> {
    let initial = path.bytes().take(8).find(u8::is_ascii_alphabetic);
    let mut known = SECRET_PATHS
        .iter()
        .filter(|(end, start, _)| start.bytes().next() == initial && host.ends_with(end));
    known.find_map(|(_, start, skipped)| {
        let path = syntax::word(head(path, USER_INFO_BYTES), b"?#)>,");
        let mut segments =
            path.split('/').skip(1).map(|segment| segment.trim_end_matches(['\\', '.']));
        start.split('/').all(|part| segments.next() == Some(part)).then_some(())?;
        segments
            .nth(*skipped)
            .filter(|token| token.len() >= SHORTEST_TOKEN && !values::is_stand_in(token))
    })
}

/// Go's address of a database has no scheme: `app:password@tcp(db)/shop`.
pub(super) fn read_go_address(text: &str, at_sign: Span, spans: &mut Vec<Span>) -> usize {
    let before = syntax::tail(&text[..at_sign.start], 128);
    let login = tail_while(before, |byte| byte > b' ' && !b"\"'`".contains(&byte));
    let password = login.split_once(':').map(|(_, password)| password);
    spans.extend(
        password
            .filter(|password| !values::is_stand_in(password))
            .map(|password| span_of(password, text)),
    );
    at_sign.end
}
