//! Writes a protobuf message as Go's `encoding/json` would write the value that it encodes.

use std::io::{self, Write as _};

use base64::{display::Base64Display, prelude::BASE64_STANDARD};
use k8s_openapi::jiff::Timestamp;
use knockon_core::Detail;
use knockon_kube::escape_like_go;
use serde::de::IgnoredAny;

use super::{
    invalid,
    schema::{Field, MessageId, SCHEMA, Shape, Type},
    text,
    wire::{Message, Value},
};

/// Some messages contain themselves.
const MAX_DEPTH: usize = 64;

pub(super) struct Writer {
    json: Vec<u8>,
    depth: usize,
    detail: Detail,
}

impl Writer {
    /// With room for what so many bytes of protobuf usually become.
    pub fn new(protobuf: usize, detail: Detail) -> Self {
        Self {
            json: Vec::with_capacity(protobuf + protobuf / 2),
            depth: 0,
            detail,
        }
    }

    pub fn finish(self) -> io::Result<String> {
        let json = String::from_utf8(self.json).map_err(|it| invalid(it.utf8_error()))?;
        Ok(escape_like_go(json))
    }

    pub fn raw(&mut self, json: &str) {
        self.json.extend_from_slice(json.as_bytes());
    }

    /// Invalid UTF-8 is an error, and so left to the API server's own JSON.
    pub fn string(&mut self, bytes: &[u8]) -> io::Result<()> {
        Ok(serde_json::to_writer(&mut self.json, text(bytes)?)?)
    }

    pub fn message(&mut self, id: MessageId, bytes: &[u8]) -> io::Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(invalid("it is nested too deeply"));
        }
        self.depth += 1;
        self.raw("{");
        self.members(id, &Message::parse(bytes)?)?;
        self.close("}");
        self.depth -= 1;
        Ok(())
    }

    /// Each is followed by a comma.
    fn members(&mut self, id: MessageId, message: &Message<'_>) -> io::Result<()> {
        let mut known = 0;
        for field in SCHEMA.fields(id) {
            let values = message.all(field.number);
            known += values.len();
            // It is nearly half of a Pod, and the rest of `managedFields` says who wrote last.
            let is_unwanted = self.detail != Detail::WithManagedFields && field.name == "fieldsV1";
            if (values.len() > 0 || field.is_nullable) && !is_unwanted {
                self.member(field, values)?;
            }
        }
        if known < message.len() {
            return Err(invalid("it has a field that is not in the schema"));
        }
        Ok(())
    }

    fn member<'a>(
        &mut self,
        field: &Field,
        values: impl ExactSizeIterator<Item = Value<'a>>,
    ) -> io::Result<()> {
        if let (Shape::Inline, Type::Message(id)) = (field.shape, field.of) {
            return values
                .last()
                .map_or(Ok(()), |it| self.members(id, &it.message()?));
        }
        let name_at = self.json.len();
        for part in ["\"", field.name, "\":"] {
            self.raw(part);
        }
        let value_at = self.json.len();
        match field.shape {
            Shape::List if values.len() > 0 => self.list(field.of, values)?,
            Shape::Map if values.len() > 0 => self.map(field.of, values)?,
            _ => self.value(field.of, values.last())?,
        }
        if field.omitted.map(str::as_bytes) == self.json.get(value_at..) {
            self.json.truncate(name_at);
        } else {
            self.raw(",");
        }
        Ok(())
    }

    fn list<'a>(&mut self, of: Type, items: impl Iterator<Item = Value<'a>>) -> io::Result<()> {
        self.raw("[");
        for item in items {
            self.value(of, Some(item))?;
            self.raw(",");
        }
        self.close("]");
        Ok(())
    }

    /// Both encodings sort the entries by their keys.
    fn map<'a>(&mut self, of: Type, entries: impl Iterator<Item = Value<'a>>) -> io::Result<()> {
        self.raw("{");
        for entry in entries {
            let entry = entry.message()?;
            self.string(entry.bytes(1)?)?;
            self.raw(":");
            self.value(of, entry.get(2))?;
            self.raw(",");
        }
        self.close("}");
        Ok(())
    }

    fn close(&mut self, bracket: &str) {
        self.json.pop_if(|last| *last == b',');
        self.raw(bracket);
    }

    fn value(&mut self, of: Type, value: Option<Value<'_>>) -> io::Result<()> {
        let Some(value) = value else {
            return write!(self.json, "null");
        };
        match of {
            Type::Bool => write!(self.json, "{}", value.integer()? != 0),
            Type::Integer => write!(self.json, "{}", value.integer()?),
            Type::String => self.string(value.bytes()?),
            Type::Bytes => {
                let encoded = Base64Display::new(value.bytes()?, &BASE64_STANDARD);
                write!(self.json, "\"{encoded}\"")
            }
            Type::Strings => self.list(Type::String, value.message()?.all(1)),
            Type::Time => self.time(&value.message()?, 0),
            Type::MicroTime => self.time(&value.message()?, 6),
            Type::Quantity => self.string(value.message()?.bytes(1)?),
            Type::IntOrString => match value.message()? {
                it if it.integer(1)? == 0 => self.value(Type::Integer, it.get(2)),
                it => self.value(Type::String, it.get(3)),
            },
            Type::Json => match value.message()?.bytes(1)? {
                [] => self.value(of, None),
                json => self.compact(json),
            },
            Type::Message(id) => self.message(id, value.bytes()?),
        }
    }

    fn time(&mut self, time: &Message<'_>, digits: usize) -> io::Result<()> {
        if time.len() == 0 {
            return write!(self.json, "null");
        }
        let nanos = time.integer(2)?.try_into().map_err(invalid)?;
        let time = Timestamp::new(time.integer(1)?, nanos).map_err(invalid)?;
        write!(self.json, "\"{time:.digits$}\"")
    }

    /// Copies JSON as it is spelt, less the space between its tokens.
    fn compact(&mut self, json: &[u8]) -> io::Result<()> {
        serde_json::from_slice::<IgnoredAny>(json).map_err(invalid)?;
        let (mut is_quoted, mut is_escaped) = (false, false);
        self.json.extend(json.iter().filter(|byte| {
            is_quoted ^= **byte == b'"' && !is_escaped;
            is_escaped = **byte == b'\\' && !is_escaped;
            is_quoted || !byte.is_ascii_whitespace()
        }));
        Ok(())
    }
}
