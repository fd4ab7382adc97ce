//! Pictures for the model, and how they are taken out of a tool's result.

use std::cell::RefCell;
use std::sync::Arc;

use data_encoding::BASE64;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::secrets::scrub_secrets;

/// A picture for the model: part of a prompt, or of what a tool returns.
///
/// It may stand anywhere in a tool's result. The model sees it, and reads `[image 1]` in its place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Image {
    /// One that the provider fetches.
    Url(String),
    /// One that is sent along.
    Base64 {
        /// Such as `image/png`.
        media_type: String,
        /// The file's bytes in standard base64.
        data: String,
    },
}

impl Image {
    /// The bytes of a file, of a type such as `image/png`.
    pub fn new(media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self::Base64 { media_type: media_type.into(), data: BASE64.encode(bytes.as_ref()) }
    }

    pub(crate) fn size(&self) -> usize {
        let (Self::Url(text) | Self::Base64 { data: text, .. }) = self;
        text.len()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Image", rename_all = "snake_case")]
enum Stored {
    Url(String),
    Base64 { media_type: String, data: String },
}

thread_local! {
    /// The images of the result that this thread is writing or reading.
    static APART: RefCell<Option<Vec<Image>>> = const { RefCell::new(None) };
}

/// The images of one result. It is one pointer wide, since most results have none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Images(Option<Arc<Vec<Image>>>);

impl Images {
    /// Takes the images that `write` serialises, and leaves their marks in what it writes.
    pub(crate) fn take_from<T>(write: impl FnOnce() -> T) -> (T, Self) {
        let _outer = Restore(APART.replace(Some(Vec::new())));
        let written = write();
        (
            written,
            APART.take().filter(|images| !images.is_empty()).map(Self::from).unwrap_or_default(),
        )
    }

    /// Puts the images back where `read` finds their marks.
    pub(crate) fn put_into<T>(&self, read: impl FnOnce() -> T) -> T {
        let _outer = self.0.as_ref().map(|images| Restore(APART.replace(Some(images.to_vec()))));
        read()
    }

    pub(crate) fn as_slice(&self) -> &[Image] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn size(&self) -> usize {
        self.as_slice().iter().map(Image::size).sum()
    }
}

impl From<Vec<Image>> for Images {
    fn from(mut images: Vec<Image>) -> Self {
        for image in &mut images {
            if let Image::Url(url) = image {
                *url = scrub_secrets(url).into_owned();
            }
        }
        Self((!images.is_empty()).then(|| Arc::new(images)))
    }
}

struct Restore(Option<Vec<Image>>);

impl Drop for Restore {
    fn drop(&mut self) {
        APART.set(self.0.take());
    }
}

impl Serialize for Image {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let number = APART.with_borrow_mut(|images| {
            let images = images.as_mut()?;
            images.push(self.clone());
            Some(images.len())
        });
        match number {
            Some(number) => serializer.collect_str(&format_args!("[image {number}]")),
            None => Stored::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Image {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if APART.with_borrow(Option::is_none) {
            return Stored::deserialize(deserializer);
        }
        let mark = String::deserialize(deserializer)?;
        let find = |images: &Option<Vec<Self>>| {
            let number: usize = mark.strip_prefix("[image ")?.strip_suffix(']')?.parse().ok()?;
            images.as_ref()?.get(number.checked_sub(1)?).cloned()
        };
        APART.with_borrow(find).ok_or_else(|| D::Error::custom("expected an image"))
    }
}
