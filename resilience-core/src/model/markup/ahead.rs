//! A look at the next bytes of a text that may not have arrived in full.

/// How far to look. It bounds both the work at one position and what a stream holds back to decide.
const WINDOW: usize = 256;

/// The answer depends on text that is still to come.
pub(super) struct Undecided;

#[derive(Clone, Copy)]
pub(super) struct Ahead<'a> {
    pub(super) rest: &'a str,
    /// Whether no more text will come into view.
    is_final: bool,
}

impl<'a> Ahead<'a> {
    pub(super) fn new(text: &'a str, is_whole: bool) -> Self {
        let rest = &text[..text.floor_char_boundary(WINDOW)];
        Self { rest, is_final: is_whole || text.len() >= WINDOW }
    }

    /// The bytes between `self` and a later look at the same text.
    pub(super) fn distance(self, later: Self) -> usize {
        self.rest.len() - later.rest.len()
    }

    pub(super) fn first(self) -> Result<Option<char>, Undecided> {
        match self.rest.chars().next() {
            None if !self.is_final => Err(Undecided),
            first => Ok(first),
        }
    }

    /// What follows `prefix`, if that is next.
    pub(super) fn after(self, prefix: &str) -> Result<Option<Self>, Undecided> {
        match self.rest.strip_prefix(prefix) {
            None if !self.is_final && prefix.starts_with(self.rest) => Err(Undecided),
            rest => Ok(rest.map(|rest| Self { rest, ..self })),
        }
    }

    /// As [`after`](Self::after), whatever the case of ASCII letters.
    pub(super) fn after_any_case(self, prefix: &str) -> Result<Option<Self>, Undecided> {
        if !self.rest.bytes().zip(prefix.bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b)) {
            return Ok(None);
        }
        match self.rest.get(prefix.len()..) {
            None if !self.is_final => Err(Undecided),
            rest => Ok(rest.map(|rest| Self { rest, ..self })),
        }
    }

    /// What follows the first of `prefixes` that is next.
    pub(super) fn after_any(self, prefixes: &[&str]) -> Result<Option<Self>, Undecided> {
        prefixes.iter().find_map(|prefix| self.after(prefix).transpose()).transpose()
    }

    /// The characters that pass `test`, and what follows them.
    pub(super) fn span(self, test: impl Fn(char) -> bool) -> Result<(&'a str, Self), Undecided> {
        let end = self.rest.find(|c| !test(c));
        let end = end.or(self.is_final.then_some(self.rest.len())).ok_or(Undecided)?;
        let (span, rest) = self.rest.split_at(end);
        Ok((span, Self { rest, ..self }))
    }

    pub(super) fn skip(self, test: impl Fn(char) -> bool) -> Result<Self, Undecided> {
        Ok(self.span(test)?.1)
    }
}
