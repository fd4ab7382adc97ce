//! The pass that finds keywords, and hands each to its reader.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input, Match, MatchKind, packed};

use super::{assigned, colours, commands, headers, jwk, logins, pem, pgpass, urls};
use crate::secrets::span::Span;

/// The vector code needs this much text, and the other code is slow.
const VECTOR_BYTES: usize = 19;

/// Looks at the keyword in this span, adds what it finds, and says where the pass goes on.
type Reader = fn(&str, Span, &mut Vec<Span>) -> usize;

// A part of a word covers several spellings of it. A search goes by as many bytes as its shortest
// keyword has, and is several times faster with four, so those of three are kept apart. Each table is
// fastest with at most 32.
#[rustfmt::skip]
const LONG: &[(&[&str], Reader)] = &[
    (&["pass", "Pass", "PASS", "salt", "Salt", "SALT", "PEPPER", "_pat", "_PAT", "PAT_"], assigned::read),
    (&["cret", "CRET", "oken", "OKEN", "auth", "Auth", "AUTH", "redential", "REDENTIAL", "okie"], assigned::read),
    (&["Bearer ", "bearer "], headers::read_bearer),
    (&["e:thin:"], logins::read_oracle),
    (&["@tcp("], urls::read_go_address),
    (&["PRIVATE KEY"], pem::read),
    (&["mysql", "iadb", "sshpass ", "-cli ", "curl ", "gin -"], commands::read),
    (&["IDENTIFIED ", "d by '"], logins::read_sql),
];
const SHORT: &[(&[&str], Reader)] = &[
    (&["key", "Key", "KEY", "pwd", "Pwd", "PWD", "_PW", "psk", "PSK"], assigned::read),
    (&["kty"], jwk::read),
    (&["://", ":\\/"], urls::read),
    (&[":*:"], pgpass::read),
];

static PASSES: LazyLock<[Pass; 2]> =
    LazyLock::new(|| [Pass::new(LONG, &[]), Pass::new(SHORT, &colours::SIGNS)]);

/// Also says whether the text has colour codes.
pub(super) fn read(text: &str, spans: &mut Vec<Span>) -> bool {
    let mut padded = [0; VECTOR_BYTES];
    let haystack = match padded.get_mut(..text.len()) {
        Some(start) => {
            start.copy_from_slice(text.as_bytes());
            &padded
        }
        None => text.as_bytes(),
    };
    let mut is_coloured = false;
    for Pass { searcher, readers } in &*PASSES {
        let mut at = 0;
        while let Some(found) = searcher.find(haystack, at) {
            let reader = readers.get(found.pattern().as_usize());
            is_coloured |= reader.is_none();
            at = reader.map_or(0, |read| read(text, found.range(), spans)).max(found.end());
        }
    }
    is_coloured
}

struct Pass {
    searcher: Searcher,
    readers: Vec<Reader>,
}

impl Pass {
    fn new(table: &[(&[&str], Reader)], unread: &[&str]) -> Self {
        let each = table.iter().flat_map(|(words, read)| words.iter().map(|word| (*word, *read)));
        let (mut words, readers): (Vec<_>, _) = each.unzip();
        words.extend(unread);
        Self { searcher: Searcher::new(&words), readers }
    }
}

enum Searcher {
    Vector(packed::Searcher),
    /// For a processor without the instructions.
    Portable(AhoCorasick),
}

impl Searcher {
    fn new(words: &[&str]) -> Self {
        packed::Searcher::new(words).map(Self::Vector).unwrap_or_else(|| {
            let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(words);
            Self::Portable(built.expect("the keywords are few and short"))
        })
    }

    #[inline]
    fn find(&self, haystack: &[u8], at: usize) -> Option<Match> {
        match self {
            Self::Vector(searcher) => searcher.find_in(haystack, (at..haystack.len()).into()),
            Self::Portable(searcher) => searcher.find(Input::new(haystack).range(at..)),
        }
    }
}
