//! What the deserializers of values and of keys share.

use serde::de::Visitor;

use super::Mismatch;
use crate::arguments::syntax::number::Number;

pub(super) fn too_many_digits() -> Mismatch {
    Mismatch::new("has more digits than the tool can keep".to_owned())
}

/// Accepts an integer beyond 64 bits as a float only if the conversion changes no digit.
fn exactly(value: f64, text: &str) -> Result<f64, Mismatch> {
    if value.to_string() == text { Ok(value) } else { Err(too_many_digits()) }
}

#[inline]
pub(super) fn visit_number<'de, V: Visitor<'de>>(
    number: Number,
    text: &str,
    visitor: V,
) -> Result<V::Value, Mismatch> {
    match number {
        Number::Unsigned(value) => visitor.visit_u64(value),
        Number::Negative(value) => visitor.visit_i64(value),
        Number::Float(value) => visitor.visit_f64(value),
        Number::Wide(value) => visitor.visit_f64(exactly(value, text)?),
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            self.$target(visitor)
        }
    )*};
}
pub(super) use forward;
