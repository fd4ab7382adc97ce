//! Finds the part of a split breaker that a call's arguments belong to.

use std::fmt;
use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use resilience_rules::Split;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A hash of the argument's value or host, or 0 if the argument is left out.
pub(super) fn part(split: &Split, arguments: &str, hashes: &RandomState) -> u64 {
    let found = serde_json::Deserializer::from_str(arguments)
        .deserialize_map(Member(&split.parameter))
        .unwrap_or_default();
    let Some(json) = found else { return 0 };
    with_text(json, |text| {
        if !split.is_url {
            return hashes.hash_one(text);
        }
        let (mut hasher, host) = (hashes.build_hasher(), host(text));
        match host.bytes().any(|byte| byte.is_ascii_uppercase()) {
            true => hasher.write(host.to_ascii_lowercase().as_bytes()),
            false => hasher.write(host.as_bytes()),
        }
        hasher.finish()
    })
}

/// The host with its port. A model's URL may lack a scheme or hold spaces, which parsers refuse.
fn host(url: &str) -> &str {
    let url = url.trim_ascii();
    let end = |text: &str| text.bytes().position(|byte| matches!(byte, b'/' | b'?' | b'#'));
    let rest = end(url).and_then(|at| url[at..].strip_prefix("//").filter(|_| has_scheme(url, at)));
    let rest = rest.unwrap_or(url);
    let authority = &rest[..end(rest).unwrap_or(rest.len())];
    authority.bytes().rposition(|byte| byte == b'@').map_or(authority, |at| &authority[at + 1..])
}

fn has_scheme(url: &str, slashes: usize) -> bool {
    slashes == 0 || url[..slashes].ends_with(':')
}

/// Gives `read` the contents of a string, or the JSON of any other value.
fn with_text<T>(json: &RawValue, read: impl FnOnce(&str) -> T) -> T {
    let json = json.get();
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if !text.contains('\\') => read(text),
        Some(_) => read(&serde_json::from_str::<String>(json).unwrap_or_default()),
        None => read(json),
    }
}

/// Picks the member of this name from an object, without allocating.
struct Member<'a>(&'a str);

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(name) = map.next_key()? {
            if with_text(name, |name| name == self.0) {
                found = Some(map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}
