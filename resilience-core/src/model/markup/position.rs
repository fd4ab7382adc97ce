//! Where the prose so far has left off: in a sentence, in a quotation, in a block of code.

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    /// Nothing but white space has come.
    #[default]
    Start,
    NewLine,
    NewSentence,
    InSentence,
}

#[derive(Clone, Copy, PartialEq)]
enum Quote {
    /// A run of this many backticks opened it.
    Code(usize),
    Fence(char, usize),
    Speech,
    /// A line that starts with `>`.
    Line,
}

/// Markdown's indentation for code.
const CODE_INDENT: usize = 4;

/// Where Chinese, Japanese and Korean begin, which put no space between a word and a tag.
const UNSPACED_SCRIPTS: char = '\u{2E80}';

#[derive(Default)]
pub(super) struct Position {
    pub(super) place: Place,
    quote: Option<Quote>,
    /// The white space since the last other character or line break.
    spaces: usize,
    /// How many braces and square brackets are open.
    depth: usize,
    last: char,
    is_escaped: bool,
}

impl Position {
    pub(super) fn is_quoted(&self) -> bool {
        self.quote.is_some()
    }

    pub(super) fn is_nested(&self) -> bool {
        self.depth > 0
    }

    pub(super) fn is_indented(&self) -> bool {
        self.place == Place::NewLine && self.spaces >= CODE_INDENT
    }

    /// Whether a line starts as one inside an XML document does.
    pub(super) fn is_in_document(&self) -> bool {
        self.place == Place::NewLine && (self.spaces > 1 || self.last == '>')
    }

    /// Whether what comes next stands like a word in a sentence, and is not stuck to the end of one.
    pub(super) fn is_between_words(&self) -> bool {
        let ends_word = self.last.is_alphanumeric() && self.last < UNSPACED_SCRIPTS
            || "}])\"`".contains(self.last);
        self.place == Place::InSentence && (self.spaces > 0 || !ends_word)
    }

    pub(super) fn pass(&mut self, c: char) {
        let is_escaped = std::mem::take(&mut self.is_escaped);
        if c == '\n' {
            // Only a fence outlasts its line, so that a stray mark cannot hide what follows.
            self.quote = self.quote.filter(|quote| matches!(quote, Quote::Fence(..)));
            (self.place, self.spaces) = (self.place.min(Place::NewLine), 0);
            return;
        }
        if c.is_whitespace() {
            self.spaces += if c == '\t' { CODE_INDENT } else { 1 };
            return;
        }
        match (c, self.quote) {
            ('\\', Some(Quote::Speech)) => self.is_escaped = !is_escaped,
            ('"' | '”', Some(Quote::Speech)) if !is_escaped => self.quote = None,
            // After a digit it stands for inches.
            ('"' | '“', None) if self.spaces > 0 || !self.last.is_ascii_digit() => {
                self.quote = Some(Quote::Speech);
            }
            ('{' | '[', None) => self.depth += 1,
            ('}' | ']', None) => self.depth = self.depth.saturating_sub(1),
            ('>', None) if self.place <= Place::NewLine => self.quote = Some(Quote::Line),
            _ => {}
        }
        let ends_sentence = matches!(c, '.' | '!' | '?' | ':' | '…' | '。' | '！' | '？' | '：');
        self.place = if ends_sentence { Place::NewSentence } else { Place::InSentence };
        (self.last, self.spaces) = (c, 0);
    }

    /// Passes a whole run of backticks or tildes.
    pub(super) fn pass_run(&mut self, mark: char, length: usize) {
        let starts_line = self.place <= Place::NewLine;
        self.quote = match self.quote {
            None if length >= 3 && (starts_line || mark == '`') => Some(Quote::Fence(mark, length)),
            None if mark == '`' => Some(Quote::Code(length)),
            Some(Quote::Code(opened)) if mark == '`' && length == opened => None,
            Some(Quote::Fence(opener, opened)) if mark == opener && length >= opened => None,
            quote => quote,
        };
        self.pass(mark);
    }
}
