//! Passwords that stand beside their user, with no name of their own.

use super::literals::unwrapped;
use super::syntax::{self, after_space, head, quoted};
use super::values::{self, JUDGED_BYTES};
use crate::secrets::span::{Span, span_of};

/// What examples have in the place of a password.
const EXAMPLES: [&str; 5] = ["pass", "passwd", "password", "pwd", "secret"];

fn is_real(password: &&str) -> bool {
    !values::is_stand_in(password) && !EXAMPLES.contains(password)
}

/// The password in `auth=("ann", "..")` or `HTTPBasicAuth("ann", "..")`.
pub(super) fn after_user<'a>(name: &str, after: &'a str) -> Option<&'a str> {
    let last = name.rsplit('.').next()?;
    let kinds = ["BasicAuth", "basicAuth", "basic_auth", "DigestAuth", "NtlmAuth"];
    let pair = match last {
        "auth" => after.trim_start_matches([' ', '=']),
        _ if kinds.iter().any(|kind| last.ends_with(kind)) => after,
        _ => return None,
    };
    let (_, rest) = quoted(after_space(head(pair, 2 * JUDGED_BYTES).strip_prefix('(')?))?;
    let (password, rest) = quoted(unwrapped(after_space(rest.strip_prefix(',')?)))?;
    Some(password)
        .filter(|_| after_space(rest.trim_start_matches(',')).starts_with(')'))
        .filter(is_real)
}

/// `jdbc:oracle:thin:scott/..@db`.
pub(super) fn read_oracle(text: &str, driver: Span, spans: &mut Vec<Span>) -> usize {
    let address = syntax::word(head(&text[driver.end..], JUDGED_BYTES), b"");
    let login = address.rsplit_once('@').and_then(|(login, _)| login.split_once('/'));
    let password = login.map(|(_, password)| password).filter(is_real);
    spans.extend(password.map(|password| span_of(password, text)));
    driver.end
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
