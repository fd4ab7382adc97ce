//! A tool's result, with its type erased.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Signal, ToolError};
use crate::image::{Image, Images};
use crate::secrets::{Removed, hide_secrets};

/// A successful result, with registered secrets already scrubbed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub(crate) text: String,
    pub(crate) is_json: bool,
    #[serde(default, skip_serializing_if = "Images::is_empty")]
    pub(crate) images: Images,
    #[serde(default, skip_serializing_if = "Removed::is_empty")]
    pub(crate) removed: Removed,
}

impl Output {
    /// A string stays as it is, and any other value becomes JSON.
    pub fn new<T: Serialize + 'static>(mut value: T) -> Result<Self, ToolError> {
        if let Some(output) = (&value as &dyn Any).downcast_ref::<Self>() {
            return Ok(output.clone());
        }
        match take_string(&mut value) {
            Some(text) => Ok(Self::scrubbed(text, false)),
            None => {
                let (text, images) = Images::take_from(|| serde_json::to_string(&value));
                Ok(Self { images, ..Self::scrubbed(text.map_err(not_json)?, true) })
            }
        }
    }

    /// Stands in for a result that is not kept. The model reads `note`, and no type can be parsed from it.
    #[doc(hidden)]
    pub fn missing(note: &str) -> Self {
        Self::scrubbed(format!("[{note}]"), true)
    }

    /// Adds pictures that stand nowhere in the value.
    #[doc(hidden)]
    #[must_use]
    pub fn with_images(self, images: Vec<Image>) -> Self {
        Self { images: images.into(), ..self }
    }

    pub(crate) fn plain(text: String) -> Self {
        Self::scrubbed(text, false)
    }

    fn scrubbed(mut text: String, is_json: bool) -> Self {
        let removed = Removed::take_registered(&mut text);
        Self { text, is_json, images: Images::default(), removed }
    }

    /// The result as text. Unlike what the model reads, it holds any credential that is not registered.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The result as a value of the type that the tool returned.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ToolError> {
        self.images.put_into(|| parse(&self.text, self.is_json))
    }

    /// Roughly the bytes that it holds.
    pub(crate) fn size(&self) -> usize {
        self.text.len() + self.images.size()
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, is_json) = (hide_secrets(&self.text), self.is_json);
        f.debug_struct("Output")
            .field("text", &text)
            .field("is_json", &is_json)
            .finish_non_exhaustive()
    }
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str, is_json: bool) -> Result<T, ToolError> {
    let parsed =
        if is_json { serde_json::from_str(text) } else { serde_json::from_value(text.into()) };
    parsed.map_err(|error| {
        ToolError::new(Signal::Bug, format_args!("the result has another type: {error}"))
    })
}

fn take_string(value: &mut dyn Any) -> Option<String> {
    if let Some(text) = value.downcast_mut::<String>() {
        return Some(std::mem::take(text));
    }
    if let Some(Value::String(text)) = value.downcast_mut() {
        return Some(std::mem::take(text));
    }
    let text = (value.downcast_ref::<&str>().copied())
        .or_else(|| value.downcast_ref::<Cow<'_, str>>().map(AsRef::as_ref))
        .or_else(|| value.downcast_ref::<Box<str>>().map(AsRef::as_ref))
        .or_else(|| value.downcast_ref::<Arc<str>>().map(AsRef::as_ref));
    text.map(str::to_owned)
}

pub(crate) fn not_json(error: serde_json::Error) -> ToolError {
    ToolError::new(Signal::Bug, format_args!("the value cannot be written as JSON: {error}"))
}

/// What `verify`, or the application, found out about a write in doubt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict<T> {
    /// It took effect, with this result.
    Happened(T),
    /// It did not take effect.
    DidNotHappen,
    /// There is no telling, so the doubt stays.
    CannotTell,
    /// A lookup lists several effects, oldest first. The last counts as the write's, and
    /// [recovery](crate::recovery) looks among the others for a duplicate.
    Several(Vec<T>),
}

impl<T> Verdict<T> {
    /// The same without a list.
    pub(crate) fn single(self) -> Self {
        match self {
            Self::Several(mut results) => results.pop().into(),
            verdict => verdict,
        }
    }
}

/// The answer of a lookup that lists all that it finds: an empty list means that the write did not happen.
impl<T> From<Vec<T>> for Verdict<T> {
    fn from(mut found: Vec<T>) -> Self {
        if found.len() > 1 { Self::Several(found) } else { found.pop().into() }
    }
}

/// The answer of a lookup that is sure either way: `None` means that the write did not happen.
impl<T> From<Option<T>> for Verdict<T> {
    fn from(found: Option<T>) -> Self {
        found.map_or(Self::DidNotHappen, Self::Happened)
    }
}

impl<T: Serialize + 'static> Verdict<T> {
    #[doc(hidden)]
    pub fn erase(self) -> Result<Verdict<Output>, ToolError> {
        Ok(match self {
            Self::Happened(result) => Verdict::Happened(Output::new(result)?),
            Self::DidNotHappen => Verdict::DidNotHappen,
            Self::CannotTell => Verdict::CannotTell,
            Self::Several(results) => {
                results.into_iter().map(Output::new).collect::<Result<Vec<_>, _>>()?.into()
            }
        })
    }
}
