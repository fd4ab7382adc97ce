//! Reads arguments into a list `(A, (B, ()))`, as serde's derive reads them into a closed struct.
//!
//! Deriving is most of what a tool would cost to compile, and most parameters do not need it. For
//! the same reason, code that is compiled for each list matches where `?` or `map` would add calls.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{
    Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, Error, MapAccess, Visitor,
};

use super::Declared;
use crate::arguments::{Input, Mismatch};
use crate::tool::{Arguments, Keys};

/// A list, with keys that come from `K`.
pub struct Values<K, L>(pub L, PhantomData<K>);

trait KeySource {
    fn keys(given: Keys) -> Keys;
}

/// Keys that are given at run time, so that one reader serves every tool with the same types.
pub enum Given {}

impl KeySource for Given {
    fn keys(given: Keys) -> Keys {
        given
    }
}

/// A tool's own keys, which an optimised reader compares as constants.
impl<D: Declared> KeySource for D {
    fn keys(_: Keys) -> Keys {
        D::KEYS
    }
}

impl<L: List> Arguments for Values<Given, L> {
    fn read(input: Input<'_>, keys: Keys) -> Result<Self, Mismatch> {
        input.parse_with(Object(keys, PhantomData))
    }
}

impl<'de, D: Declared, L: List> Deserialize<'de> for Values<D, L> {
    fn deserialize<De: Deserializer<'de>>(deserializer: De) -> Result<Self, De::Error> {
        Object(D::KEYS, PhantomData).deserialize(deserializer)
    }
}

pub trait List: Sized {
    /// An `Option` of each value.
    type Slots;
    const EMPTY: Self::Slots;

    /// Reads the value of `key` into the slot at `position`.
    fn fill<'de, M: MapAccess<'de>>(
        slots: &mut Self::Slots,
        position: usize,
        key: &'static str,
        map: &mut M,
    ) -> Result<(), M::Error>;

    /// The keys of these slots start at `position`.
    fn finish<E: Error>(slots: Self::Slots, keys: Keys, position: usize) -> Result<Self, E>;
}

impl List for () {
    type Slots = ();
    const EMPTY: () = ();

    fn fill<'de, M: MapAccess<'de>>(
        (): &mut (),
        _: usize,
        _: &'static str,
        _: &mut M,
    ) -> Result<(), M::Error> {
        Ok(())
    }

    fn finish<E>((): (), _: Keys, _: usize) -> Result<(), E> {
        Ok(())
    }
}

impl<T: DeserializeOwned, Rest: List> List for (T, Rest) {
    type Slots = (Option<T>, Rest::Slots);
    const EMPTY: Self::Slots = (None, Rest::EMPTY);

    #[inline]
    fn fill<'de, M: MapAccess<'de>>(
        (slot, rest): &mut Self::Slots,
        position: usize,
        key: &'static str,
        map: &mut M,
    ) -> Result<(), M::Error> {
        match position {
            0 => fill(slot, key, map),
            _ => Rest::fill(rest, position - 1, key, map),
        }
    }

    #[inline]
    fn finish<E: Error>((slot, rest): Self::Slots, keys: Keys, position: usize) -> Result<Self, E> {
        let value = finish(slot, keys, position)?;
        match Rest::finish(rest, keys, position + 1) {
            Ok(rest) => Ok((value, rest)),
            Err(error) => Err(error),
        }
    }
}

/// Apart from [`List`], so that it is compiled once for a type and not once for each list.
#[inline]
fn fill<'de, T: DeserializeOwned, M: MapAccess<'de>>(
    slot: &mut Option<T>,
    key: &'static str,
    map: &mut M,
) -> Result<(), M::Error> {
    if slot.is_some() {
        return Err(Error::duplicate_field(key));
    }
    *slot = Some(map.next_value()?);
    Ok(())
}

#[inline]
fn finish<T: DeserializeOwned, E: Error>(
    slot: Option<T>,
    keys: Keys,
    position: usize,
) -> Result<T, E> {
    match slot {
        Some(value) => Ok(value),
        None => T::deserialize(Absent(keys[position], PhantomData)),
    }
}

struct Object<K, L>(Keys, PhantomData<(K, L)>);

impl<'de, K: KeySource, L: List> DeserializeSeed<'de> for Object<K, L> {
    type Value = Values<K, L>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_struct("Arguments", self.0, self)
    }
}

impl<'de, K: KeySource, L: List> Visitor<'de> for Object<K, L> {
    type Value = Values<K, L>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of arguments")
    }

    #[inline]
    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let (keys, mut slots) = (K::keys(self.0), L::EMPTY);
        while let Some(position) = map.next_key_seed(Position::<K>(keys, PhantomData))? {
            L::fill(&mut slots, position, keys[position], &mut map)?;
        }
        match L::finish(slots, keys, 0) {
            Ok(list) => Ok(Values(list, PhantomData)),
            Err(error) => Err(error),
        }
    }
}

/// Reads a key as its position among these.
struct Position<K>(Keys, PhantomData<K>);

impl<'de, K: KeySource> DeserializeSeed<'de> for Position<K> {
    type Value = usize;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl<K: KeySource> Visitor<'_> for Position<K> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a parameter")
    }

    #[inline]
    fn visit_str<E: Error>(self, key: &str) -> Result<usize, E> {
        let keys = K::keys(self.0);
        keys.iter().position(|known| *known == key).ok_or_else(|| E::unknown_field(key, keys))
    }
}

/// The value of a key that was left out, which only an `Option` accepts.
struct Absent<E>(&'static str, PhantomData<E>);

impl<'de, E: Error> Deserializer<'de> for Absent<E> {
    type Error = E;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, E> {
        Err(E::missing_field(self.0))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        visitor.visit_none()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
