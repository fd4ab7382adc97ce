//! The text of an XML element that a secret's name labels.

use super::names::is_name_byte;
use super::syntax::{self, after_quote, after_space, head, split_while, tail, tail_while};

/// How long the attributes of a tag may be.
const TAG_BYTES: usize = 160;

/// The text from the content on, for `<name>`, `<a:name b="c">`, `<a key="name">` and a property
/// list's `<key>name</key><string>`. The name stands between `before` and `after`.
#[inline]
pub(super) fn content<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    if !matches!(before.as_bytes(), [.., b'<' | b'>' | b':' | b'"' | b'\'']) {
        return None;
    }
    let rest = match after.strip_prefix("</key>") {
        Some(rest) => after_space(rest).strip_prefix("<string>")?,
        None if names_a_tag(before) || after_quote(after).is_some() && labels_a_tag(before) => {
            let (attributes, _) = head(after, TAG_BYTES).split_once('>')?;
            let is_open = !attributes.ends_with('/') && !attributes.contains('<');
            is_open.then(|| &after[attributes.len() + 1..])?
        }
        None => return None,
    };
    let rest = after_space(rest);
    Some(rest.strip_prefix("<![CDATA[").unwrap_or(rest))
}

/// The one line that `content` has before its element closes.
pub(super) fn text(content: &str) -> Option<&str> {
    let (line, _) = split_while(content, |byte| byte != b'<' && byte != b'\n');
    let line = line.split_once("\\n").map_or(line, |(line, _)| line.trim_end_matches('\\'));
    let text = line.strip_suffix("\\r").unwrap_or(line).trim_end();
    let is_closed = syntax::after_space(&content[text.len()..]).starts_with("</");
    is_closed.then(|| text.strip_suffix("]]>").unwrap_or(text))
}

fn names_a_tag(before: &str) -> bool {
    let namespace = before.strip_suffix(':').map(|rest| tail_while(tail(rest, 16), is_name_byte));
    before[..before.len() - namespace.map_or(0, |it| it.len() + 1)].ends_with('<')
}

fn labels_a_tag(before: &str) -> bool {
    let attribute = before.trim_end_matches(['"', '\'', '\\']);
    (attribute.ends_with(" name=") || attribute.ends_with(" key="))
        && tail(attribute, TAG_BYTES).contains('<')
}
