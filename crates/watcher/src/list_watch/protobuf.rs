//! From a metadata watch's event in protobuf to the JSON that the API server would have sent.
//!
//! Writing JSON is most of what a watch costs the API server. Protobuf needs a schema, so this knows
//! only the one that every type shares. The text must match a list's
//! byte for byte, or the next list would publish the object again.

use std::io::{self, ErrorKind::InvalidData};

use k8s_openapi::jiff::Timestamp;
use prost::Message;
use serde::{
    Serialize, Serializer,
    ser::{Error as _, SerializeMap},
};
use serde_json::value::RawValue;

const MAGIC: &[u8] = b"k8s\0";
/// What Go escapes and serde does not. In JSON they occur only within strings.
const ESCAPES: [(char, &str); 5] = [
    ('<', r"\u003c"),
    ('>', r"\u003e"),
    ('&', r"\u0026"),
    ('\u{2028}', r"\u2028"),
    ('\u{2029}', r"\u2029"),
];

/// Fails rather than lose a field that a later Kubernetes has added.
pub(crate) fn event(frame: &[u8]) -> io::Result<String> {
    #[derive(Serialize)]
    struct Event<T> {
        r#type: String,
        object: T,
    }

    let WatchEvent { r#type, object } = decode(frame)?;
    let message = unwrap(object.raw.as_deref().unwrap_or_default())?;
    let json = if r#type == "ERROR" {
        let object: Status = decode(&message)?;
        serde_json::to_string(&Event { r#type, object })
    } else {
        let object: PartialObjectMetadata = decode(&message)?;
        if object.encoded_len() != message.len() {
            return Err(io::Error::new(InvalidData, "it has an unknown field"));
        }
        serde_json::to_string(&Event { r#type, object })
    };
    let mut json = json?;
    for (character, escaped) in ESCAPES {
        if json.contains(character) {
            json = json.replace(character, escaped);
        }
    }
    Ok(json)
}

/// The body of a refusal, as JSON.
pub(crate) fn status(body: &[u8]) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&decode::<Status>(&unwrap(body)?)?)?)
}

fn unwrap(envelope: &[u8]) -> io::Result<Vec<u8>> {
    let envelope = envelope.strip_prefix(MAGIC).ok_or(InvalidData)?;
    Ok(decode::<Unknown>(envelope)?.raw)
}

fn decode<M: Message + Default>(bytes: &[u8]) -> io::Result<M> {
    M::decode(bytes).map_err(|error| io::Error::new(InvalidData, error))
}

// A field is `required` if Go always encodes it, so that the lengths agree.

#[derive(Message)]
struct WatchEvent {
    #[prost(string, required, tag = 1)]
    r#type: String,
    #[prost(message, required, tag = 2)]
    object: Raw,
}

#[derive(Message)]
struct Raw {
    #[prost(bytes = "vec", optional, tag = 1)]
    raw: Option<Vec<u8>>,
}

#[derive(Message)]
struct Unknown {
    #[prost(bytes = "vec", tag = 2)]
    raw: Vec<u8>,
}

#[derive(Message, Serialize)]
struct Status {
    #[prost(string, tag = 3)]
    message: String,
    #[prost(int32, tag = 6)]
    code: i32,
}

#[derive(Message, Serialize)]
struct PartialObjectMetadata {
    #[prost(message, required, tag = 1)]
    metadata: ObjectMeta,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ObjectMeta {
    #[prost(string, required, tag = 1)]
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[prost(string, required, tag = 2)]
    #[serde(skip_serializing_if = "String::is_empty")]
    generate_name: String,
    #[prost(string, required, tag = 3)]
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    #[prost(string, required, tag = 4)]
    #[serde(skip_serializing_if = "String::is_empty")]
    self_link: String,
    #[prost(string, required, tag = 5)]
    #[serde(skip_serializing_if = "String::is_empty")]
    uid: String,
    #[prost(string, required, tag = 6)]
    #[serde(skip_serializing_if = "String::is_empty")]
    resource_version: String,
    #[prost(int64, required, tag = 7)]
    #[serde(skip_serializing_if = "is_default")]
    generation: i64,
    #[prost(message, required, tag = 8)]
    #[serde(skip_serializing_if = "is_default")]
    creation_timestamp: Time,
    #[prost(message, optional, tag = 9)]
    #[serde(skip_serializing_if = "Option::is_none")]
    deletion_timestamp: Option<Time>,
    #[prost(int64, optional, tag = 10)]
    #[serde(skip_serializing_if = "Option::is_none")]
    deletion_grace_period_seconds: Option<i64>,
    #[prost(message, repeated, tag = 11)]
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "text_map")]
    labels: Vec<Entry>,
    #[prost(message, repeated, tag = 12)]
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "text_map")]
    annotations: Vec<Entry>,
    #[prost(message, repeated, tag = 13)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    owner_references: Vec<OwnerReference>,
    #[prost(string, repeated, tag = 14)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    finalizers: Vec<String>,
    #[prost(message, repeated, tag = 17)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    managed_fields: Vec<ManagedFields>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct OwnerReference {
    #[prost(string, required, tag = 5)]
    api_version: String,
    #[prost(string, required, tag = 1)]
    kind: String,
    #[prost(string, required, tag = 3)]
    name: String,
    #[prost(string, required, tag = 4)]
    uid: String,
    #[prost(bool, optional, tag = 6)]
    #[serde(skip_serializing_if = "Option::is_none")]
    controller: Option<bool>,
    #[prost(bool, optional, tag = 7)]
    #[serde(skip_serializing_if = "Option::is_none")]
    block_owner_deletion: Option<bool>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ManagedFields {
    #[prost(string, required, tag = 1)]
    #[serde(skip_serializing_if = "String::is_empty")]
    manager: String,
    #[prost(string, required, tag = 2)]
    #[serde(skip_serializing_if = "String::is_empty")]
    operation: String,
    #[prost(string, required, tag = 3)]
    #[serde(skip_serializing_if = "String::is_empty")]
    api_version: String,
    #[prost(message, optional, tag = 4)]
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Time>,
    #[prost(string, required, tag = 6)]
    #[serde(skip_serializing_if = "String::is_empty")]
    fields_type: String,
    #[prost(message, optional, tag = 7)]
    #[serde(skip_serializing_if = "Option::is_none")]
    fields_v1: Option<Raw>,
    #[prost(string, required, tag = 8)]
    #[serde(skip_serializing_if = "String::is_empty")]
    subresource: String,
}

#[derive(Message, PartialEq)]
struct Time {
    #[prost(int64, optional, tag = 1)]
    seconds: Option<i64>,
    #[prost(int32, optional, tag = 2)]
    nanos: Option<i32>,
}

/// One of a map's entries, which arrive sorted.
#[derive(Message)]
struct Entry {
    #[prost(string, required, tag = 1)]
    key: String,
    #[prost(bytes = "vec", required, tag = 2)]
    value: Vec<u8>,
}

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = serde_json::from_slice::<&RawValue>(self.raw.as_deref().unwrap_or(b"null"));
        json.map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let time = self.seconds.map(Timestamp::from_second).transpose();
        let text = time.map_err(S::Error::custom)?.map(|it| it.to_string());
        text.serialize(serializer)
    }
}

fn text_map<S: Serializer>(entries: &[Entry], serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(entries.len()))?;
    for Entry { key, value } in entries {
        map.serialize_entry(key, str::from_utf8(value).map_err(S::Error::custom)?)?;
    }
    map.end()
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(r#type: &str, raw: Vec<u8>) -> Vec<u8> {
        let raw = Some([MAGIC, &Unknown { raw }.encode_to_vec()].concat());
        let (r#type, object) = (r#type.into(), Raw { raw });
        WatchEvent { r#type, object }.encode_to_vec()
    }

    #[test]
    fn an_unknown_field_is_not_lost_in_silence() {
        let mut object = PartialObjectMetadata::default().encode_to_vec();
        let json = event(&frame("ADDED", object.clone())).unwrap();
        assert_eq!(json, r#"{"type":"ADDED","object":{"metadata":{}}}"#);

        prost::encoding::bool::encode(5, &true, &mut object);
        let error = event(&frame("ADDED", object)).unwrap_err();
        assert_eq!(error.kind(), InvalidData);
    }

    #[test]
    fn an_error_keeps_its_code() {
        let (message, code) = ("too old".into(), 410);
        let json = event(&frame("ERROR", Status { message, code }.encode_to_vec())).unwrap();
        let expected = r#"{"type":"ERROR","object":{"message":"too old","code":410}}"#;
        assert_eq!(json, expected);
    }
}
