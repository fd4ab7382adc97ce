use std::borrow::Cow;

pub(in crate::error) fn scrub_credentials(text: &str) -> Cow<'_, str> {
    text.into()
}
