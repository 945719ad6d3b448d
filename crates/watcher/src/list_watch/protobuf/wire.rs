//! The fields of a protobuf message, by number and without a schema.

use std::io;

use prost::encoding::{WireType, decode_key, decode_varint};
use smallvec::SmallVec;

use super::invalid;

/// Kubernetes uses no other wire type.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
}

/// Sorted by number. The values of one number stay in their order. A Pod has about a hundred
/// messages, and few of them have more values than are held inline.
pub(super) struct Message<'a>(SmallVec<[(u32, Value<'a>); 8]>);

impl<'a> Message<'a> {
    pub fn parse(mut bytes: &'a [u8]) -> io::Result<Self> {
        let mut fields = SmallVec::new();
        while !bytes.is_empty() {
            let (number, wire_type) = decode_key(&mut bytes).map_err(invalid)?;
            let varint = decode_varint(&mut bytes).map_err(invalid)?;
            let value = match wire_type {
                WireType::Varint => Value::Varint(varint),
                WireType::LengthDelimited => {
                    let value = bytes.split_off(..usize::try_from(varint).map_err(invalid)?);
                    Value::Bytes(value.ok_or_else(|| invalid("a field is cut short"))?)
                }
                _ => return Err(invalid("a field has an unknown wire type")),
            };
            fields.push((number, value));
        }
        fields.sort_by_key(|(number, _)| *number);
        Ok(Self(fields))
    }

    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The values of one field.
    pub fn all(&self, number: u32) -> impl ExactSizeIterator<Item = Value<'a>> {
        let rest = &self.0[self.0.partition_point(|(it, _)| *it < number)..];
        let count = rest.iter().take_while(|(it, _)| *it == number).count();
        rest[..count].iter().map(|(_, value)| *value)
    }

    pub fn get(&self, number: u32) -> Option<Value<'a>> {
        self.all(number).last()
    }

    /// Empty if the field is absent.
    pub fn bytes(&self, number: u32) -> io::Result<&'a [u8]> {
        self.get(number).map_or(Ok(&[]), Value::bytes)
    }

    /// 0 if the field is absent.
    pub fn integer(&self, number: u32) -> io::Result<i64> {
        self.get(number).map_or(Ok(0), Value::integer)
    }
}

impl<'a> Value<'a> {
    pub fn bytes(self) -> io::Result<&'a [u8]> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Varint(_) => Err(invalid("a field has a number in place of bytes")),
        }
    }

    pub fn integer(self) -> io::Result<i64> {
        match self {
            Self::Varint(number) => Ok(number.cast_signed()),
            Self::Bytes(_) => Err(invalid("a field has bytes in place of a number")),
        }
    }

    pub fn message(self) -> io::Result<Message<'a>> {
        Message::parse(self.bytes()?)
    }
}
