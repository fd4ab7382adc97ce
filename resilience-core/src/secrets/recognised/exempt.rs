//! Links whose query looks like a credential, and is there to be passed on.

use super::syntax::{self, tail_while};
use crate::secrets::span::Span;

/// In lower case.
const SIGNATURES: &[&str] = &["signature=", "?sig=", "&sig=", ";sig=", "u0026sig=", "hmac="];

/// Drops what was found in the query of a signed link, or as the token of any link.
pub(super) fn spare_links(text: &str, spans: &mut Vec<Span>) {
    spans.sort_by_key(|span| span.start);
    // The word around the last span. Each is read once, however many spans lie in it.
    let (mut end, mut link) = (0, None);
    spans.retain(|span| {
        if span.start >= end {
            let before =
                tail_while(&text[end..span.start], |byte| byte > b' ' && !b"\"'`".contains(&byte));
            let before = before.rsplit("\\n").next().unwrap_or(before);
            let start = span.start - before.len();
            end = span.start + syntax::word(&text[span.start..], b"").len();
            link = Link::at(start, &text[start..end]);
        }
        !link.as_ref().is_some_and(|link| link.needs(text, span))
    });
}

struct Link {
    query_start: usize,
    is_signed: bool,
}

impl Link {
    fn at(start: usize, word: &str) -> Option<Self> {
        let scheme = word.find("https:").or_else(|| word.find("http:"))?;
        let query = scheme + word[scheme..].find('?')?;
        let lower = word[query..].to_ascii_lowercase();
        let is_signed = SIGNATURES.iter().any(|signature| lower.contains(signature));
        Some(Self { query_start: start + query, is_signed })
    }

    fn needs(&self, text: &str, span: &Span) -> bool {
        let name = text[..span.start].trim_end_matches('=');
        let name = tail_while(syntax::tail(name, 32), super::names::is_name_byte)
            .trim_start_matches("u0026");
        let is_ticket =
            ["token", "jwt", "auth"].iter().any(|ticket| name.eq_ignore_ascii_case(ticket))
                && !super::tokens::is_service_key(&text[span.clone()]);
        span.start > self.query_start && (self.is_signed || is_ticket)
    }
}
