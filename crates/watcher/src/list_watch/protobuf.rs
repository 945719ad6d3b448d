//! From a watch's event in protobuf to the JSON that the API server would have sent.
//!
//! Writing JSON is most of what a watch costs the API server. The text must match a list's byte for
//! byte, or the object would count as changed.

mod json;
mod schema;
#[cfg(test)]
mod tests;
mod wire;

use std::io::{self, ErrorKind::InvalidData};

use knockon_core::Detail;

use self::{json::Writer, wire::Message};

pub(super) use self::schema::SCHEMA;

const MAGIC: &[u8] = b"k8s\0";

/// Fails rather than lose a field that the schema lacks. The sets of fields in `managedFields` are
/// left out unless `detail` asks for them.
pub(super) fn event(frame: &[u8], detail: Detail) -> io::Result<String> {
    let event = Message::parse(frame)?;
    let mut json = Writer::new(frame.len(), detail);
    json.raw(r#"{"type":"#);
    json.string(event.bytes(1)?)?;
    json.raw(r#","object":"#);
    write_object(&mut json, Message::parse(event.bytes(2)?)?.bytes(1)?)?;
    json.raw("}");
    json.finish()
}

/// One object, such as the body of a refusal, without `apiVersion` and `kind`.
pub(super) fn object(envelope: &[u8]) -> io::Result<String> {
    let mut json = Writer::new(envelope.len(), Detail::WithManagedFields);
    write_object(&mut json, envelope)?;
    json.finish()
}

fn write_object(json: &mut Writer, envelope: &[u8]) -> io::Result<()> {
    let envelope = Message::parse(envelope.strip_prefix(MAGIC).ok_or(InvalidData)?)?;
    let type_meta = Message::parse(envelope.bytes(1)?)?;
    let (api_version, kind) = (text(type_meta.bytes(1)?)?, text(type_meta.bytes(2)?)?);
    let message = SCHEMA.kind(api_version, kind);
    let message = message.ok_or_else(|| invalid("its kind is not in the schema"))?;
    json.message(message, envelope.bytes(2)?)
}

fn text(bytes: &[u8]) -> io::Result<&str> {
    str::from_utf8(bytes).map_err(invalid)
}

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(InvalidData, cause)
}
