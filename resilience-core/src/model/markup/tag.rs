//! One tag, in the many spellings of chat templates.

use super::ahead::{Ahead, Undecided};

const PIPES: [char; 2] = ['|', '｜'];

pub(super) struct Tag<'a> {
    /// The name as it was written.
    pub(super) spelling: &'a str,
    /// The name without pipes or a namespace, in lowercase.
    pub(super) name: String,
    /// The `x` of `<function=x>` or `<invoke name="x">`.
    pub(super) label: Option<&'a str>,
    has_slash: bool,
    pub(super) after: Ahead<'a>,
}

impl<'a> Tag<'a> {
    /// The tag that is next, if its name is `wanted`. Others are turned down before they have ended.
    pub(super) fn read(
        ahead: Ahead<'a>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<Self>, Undecided> {
        let Some(inside) = ahead.after("<")? else { return Ok(None) };
        let slash = inside.after("/")?;
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-:.|｜▁".contains(c);
        let (spelling, rest) = slash.unwrap_or(inside).span(is_name)?;
        let last = spelling.rsplit([':', '|', '｜']).find(|part| !part.is_empty());
        let name = last.map(|name| name.replace('▁', "_").to_ascii_lowercase());
        let Some(name) = name.filter(|name| wanted(name)) else { return Ok(None) };
        let (attributes, end) = rest.span(|c| !"<>\n{".contains(c))?;
        let has_slash = slash.is_some();
        Ok(end.after(">")?.map(|after| Self {
            spelling,
            name,
            label: label(attributes),
            has_slash,
            after,
        }))
    }

    /// The tag at the start of a whole text, and its length.
    pub(super) fn starting(text: &'a str) -> Option<(Self, usize)> {
        let ahead = Ahead::new(text, true);
        let tag = Self::read(ahead, |_| true).ok()??;
        let length = ahead.distance(tag.after);
        Some((tag, length))
    }

    pub(super) fn is_among(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }

    pub(super) fn is_closing(&self) -> bool {
        self.has_slash || self.name.ends_with("_end") || self.name.starts_with("end_")
    }

    /// Whether it is a token of the model's own vocabulary, which no document would hold.
    pub(super) fn is_special(&self) -> bool {
        self.spelling.contains(PIPES)
    }
}

fn label(attributes: &str) -> Option<&str> {
    let value =
        attributes.strip_prefix('=').or_else(|| Some(attributes.split_once(" name=")?.1))?;
    let mut words = value.trim_start_matches(['"', '\'', ' ']).split(['"', '\'', ' ']);
    words.next().filter(|word| !word.is_empty())
}
