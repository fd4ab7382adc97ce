//! Telling a message, such as that of `bail!`, from an error type.
//!
//! The types that carry messages are private to std, anyhow and eyre, so they cannot be downcast to.
//! They are known by their `Debug` output, which is that of a string.

use std::error::Error;
use std::fmt::{self, Write};
use std::io;

use super::text::display;

/// How the `Debug` output of anyhow's and of eyre's context begins.
const CONTEXT_OPENINGS: [&str; 2] = ["Error { context: \"", "Error { msg: \""];

/// Whether this link of a chain holds nothing but words: a message, or context around its source.
pub(super) fn is_only_words(link: &(dyn Error + 'static)) -> bool {
    if let Some(error) = link.downcast_ref::<io::Error>() {
        return error.kind() == io::ErrorKind::Other && error.get_ref().is_some();
    }
    if link.source().is_some() {
        return is_context(link);
    }
    let text = display(link);
    let debug = display(format_args!("{link:?}"));
    debug == format!("{text:?}") || debug == text && is_bare_string(link)
}

/// Whether this link is what anyhow's or eyre's `context` put around its source.
pub(super) fn is_context(link: &dyn Error) -> bool {
    link.source().is_some()
        && CONTEXT_OPENINGS.iter().any(|opening| begins(format_args!("{link:?}"), opening))
}

/// The name of an erased type or of its variant, as far as `Debug` shows one. It may be empty.
pub(super) fn type_name(link: &dyn Error) -> String {
    let debug = display(format_args!("{link:?}"));
    let name = debug.split(['(', '{']).next().unwrap_or_default().trim_end();
    let is_name = name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric());
    if is_name { name.to_owned() } else { String::new() }
}

/// `Option::context` prints its string without quotes. So do some error types, but they are larger
/// than a string or ignore a precision.
fn is_bare_string(link: &dyn Error) -> bool {
    [size_of::<&str>(), size_of::<String>()].contains(&size_of_val(link))
        && display(format_args!("{link:.0?}")).is_empty()
}

/// Stops formatting as soon as it knows, since the rest may hold a backtrace that is slow to resolve.
fn begins(output: fmt::Arguments<'_>, opening: &str) -> bool {
    struct Expected<'a>(&'a [u8]);

    impl Write for Expected<'_> {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            let shared = &piece.as_bytes()[..piece.len().min(self.0.len())];
            self.0 = self.0.strip_prefix(shared).ok_or(fmt::Error)?;
            if self.0.is_empty() { Err(fmt::Error) } else { Ok(()) }
        }
    }

    let mut expected = Expected(opening.as_bytes());
    let _ = expected.write_fmt(output);
    expected.0.is_empty()
}
