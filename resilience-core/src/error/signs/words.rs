//! A text as the plain words that phrases are matched against.

/// Lowercase words, each between two spaces. An underscore is part of its word, so that a name such
/// as `test_connection_reset` matches no phrase.
pub(super) struct Words {
    text: String,
    /// The positions of the spaces at which a clause begins or ends, in order.
    clause_breaks: Vec<usize>,
}

impl Words {
    pub(super) fn of(mut rest: &str) -> Self {
        let mut words =
            Self { text: String::with_capacity(rest.len() + 2), clause_breaks: vec![0] };
        words.text.push(' ');
        while !rest.is_empty() {
            let (gap, tail) = rest.split_at(rest.find(is_in_word).unwrap_or(rest.len()));
            let (word, tail) = tail.split_at(tail.find(|c| !is_in_word(c)).unwrap_or(tail.len()));
            // In `Debug` output and in JSON, a line break is `\n`.
            let unescaped = word.strip_prefix(['n', 'r', 't']).filter(|_| gap.ends_with('\\'));
            if unescaped.is_some() || ends_clause(gap) {
                words.break_clause();
            }
            words.push(unescaped.unwrap_or(word));
            rest = tail;
        }
        words.break_clause();
        words.text.make_ascii_lowercase();
        words
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    pub(super) fn is_clause_break(&self, space: usize) -> bool {
        self.clause_breaks.binary_search(&space).is_ok()
    }

    pub(super) fn is_end(&self, space: usize) -> bool {
        space + 1 == self.text.len()
    }

    /// The word before the verb that follows `space`, if it is in the same clause.
    pub(super) fn subject_before(&self, space: usize) -> &str {
        let head = self.text.get(..space).filter(|_| !self.is_clause_break(space));
        let mut before = head.unwrap_or_default().rsplit(' ').take(3);
        before.find(|word| !matches!(*word, "has" | "had" | "already")).unwrap_or_default()
    }

    fn push(&mut self, word: &str) {
        if !word.is_empty() {
            self.text.extend([generalise(word), " "]);
        }
    }

    fn break_clause(&mut self) {
        self.clause_breaks.push(self.text.len() - 1);
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Quotes end none, because a message quotes names: `unknown field "timeout"`.
fn ends_clause(gap: &str) -> bool {
    let is_path = gap == "::";
    !is_path && gap.contains([':', ';', ',', '!', '\n', '(', ')', '[', ']', '{', '}'])
        || gap.contains(". ")
}

/// Gives the numbers that phrases name their common form.
fn generalise(word: &str) -> &str {
    match word.strip_suffix("ms") {
        Some(number) if number.parse::<u64>().is_ok() => "#",
        _ if word.strip_prefix("TS").is_some_and(|code| code.parse::<u32>().is_ok()) => "ts#",
        _ if is_doubtful_status(word) => "5xx",
        _ => word,
    }
}

/// Whether a request may have been carried out after this status.
fn is_doubtful_status(word: &str) -> bool {
    word.len() == 3 && matches!(word.parse(), Ok(408 | 424 | 499..=511 | 520..=530 | 598 | 599))
}
