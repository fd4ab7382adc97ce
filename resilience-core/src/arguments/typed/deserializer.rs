//! serde's view of the [`Reader`].

use std::borrow::Cow;

use serde::de::value::MapDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::Mismatch;
use super::key::Key;
use super::reader::{Array, Object, Reader, SERDE_JSON_MARKER};
use super::visit::{forward, too_many_digits, visit_number};
use crate::arguments::path::Segment;
use crate::arguments::syntax::number::Number;

/// Each method hands its visitor one JSON type, which keeps the code for a tool's type small.
impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Mismatch;

    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32);
    forward!(deserialize_i64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward!(deserialize_f64: deserialize_f32);
    forward!(deserialize_str: deserialize_char deserialize_string deserialize_identifier);
    forward!(deserialize_any: deserialize_bytes deserialize_byte_buf);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.begin()? {
            b'n' => self.deserialize_unit(visitor),
            b't' | b'f' => self.deserialize_bool(visitor),
            b'"' => self.deserialize_str(visitor),
            b'[' => self.deserialize_seq(visitor),
            b'{' => self.deserialize_map(visitor),
            _ => self.deserialize_i64(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let value = self.boolean().map_err(|_| self.expected(&visitor))?;
        visitor.visit_bool(value)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let (number, text) = self.number().map_err(|_| self.expected(&visitor))?;
        visit_number(number, text, visitor)
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_i128(self.number()?.1.parse().map_err(|_| too_many_digits())?)
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_u128(self.number()?.1.parse().map_err(|_| too_many_digits())?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.number().map_err(|_| self.expected(&visitor))? {
            (Number::Wide(value), _) => visitor.visit_f64(value),
            (number, text) => visit_number(number, text, visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.string().map_err(|_| self.expected(&visitor))? {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.begin()? == b'n' {
            self.null()?;
            return visitor.visit_none();
        }
        visitor.visit_some(self)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.null()?;
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        // This is how a `RawValue` asks for its text.
        if name.starts_with(SERDE_JSON_MARKER) {
            return visitor.visit_map(MapDeserializer::new(std::iter::once((name, self.raw()?))));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let mut array = self.open_array().map_err(|_| self.expected(&visitor))?;
        let value = visitor.visit_seq(Items { reader: self, array: &mut array })?;
        self.close_array(&array)?;
        Ok(value)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let mut members = Members::open(self)?;
        let value = visitor.visit_map(&mut members)?;
        members.close()?;
        Ok(value)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let mut members = Members::open(self)?;
        // The schema of a struct without fields is that of any object, so its keys are refused here.
        if fields.is_empty() && members.advance()? {
            return Err(members.blame(Mismatch::new("unknown key".to_owned())));
        }
        let value = visitor.visit_map(&mut members)?;
        members.close()?;
        Ok(value)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        if self.begin()? == b'"' {
            return Key(&self.string().map_err(|_| self.expected(&visitor))?)
                .deserialize_enum(name, variants, visitor);
        }
        let mut members = Members::open(self)?;
        let value = visitor.visit_enum(de::value::MapAccessDeserializer::new(&mut members))?;
        members.close()?;
        Ok(value)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.skip()?;
        visitor.visit_unit()
    }
}

struct Items<'r, 'de> {
    reader: &'r mut Reader<'de>,
    array: &'r mut Array<'de>,
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Mismatch;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Mismatch> {
        if !self.reader.next_item(self.array)? {
            return Ok(None);
        }
        match seed.deserialize(&mut *self.reader) {
            Ok(item) => Ok(Some(item)),
            Err(mismatch) => Err(mismatch.within(Segment::Index(self.array.length - 1))),
        }
    }
}

struct Members<'r, 'de> {
    reader: &'r mut Reader<'de>,
    object: Object<'de>,
}

impl<'r, 'de> Members<'r, 'de> {
    #[inline]
    fn open(reader: &'r mut Reader<'de>) -> Result<Self, Mismatch> {
        Ok(Self { object: reader.open_object()?, reader })
    }

    #[inline]
    fn advance(&mut self) -> Result<bool, Mismatch> {
        self.reader.next_key(&mut self.object)
    }

    #[inline]
    fn close(&mut self) -> Result<(), Mismatch> {
        self.reader.close_object(&self.object)
    }

    #[cold]
    fn blame(&self, mismatch: Mismatch) -> Mismatch {
        mismatch.within(Segment::Key(&self.object.key))
    }
}

impl<'de> de::MapAccess<'de> for Members<'_, 'de> {
    type Error = Mismatch;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Mismatch> {
        if !self.advance()? {
            return Ok(None);
        }
        match seed.deserialize(Key(&self.object.key)) {
            Ok(key) => Ok(Some(key)),
            Err(mismatch) => Err(self.blame(mismatch)),
        }
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Mismatch> {
        match seed.deserialize(&mut *self.reader) {
            Err(mismatch) => Err(self.blame(mismatch)),
            value => value,
        }
    }
}
