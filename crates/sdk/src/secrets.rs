//! Keeps the values of the Secrets that a run has seen out of its error and its Events.

use std::sync::Arc;

use bytes::Bytes;
use k8s_openapi::ByteString;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::redactor::Redactor;

/// Shorter values turn up in any text by chance.
const SHORTEST: usize = 4;

/// Its clones share what they note.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<Mutex<Vec<Bytes>>>);

#[derive(Deserialize)]
struct Secret {
    data: Map<String, Value>,
}

impl Secrets {
    /// Keeps a Secret's JSON. Most runs have nothing to redact, and never parse it.
    pub fn note(&self, secret: Bytes) {
        self.0.lock().push(secret);
    }

    /// Whether the run has seen any value, however short.
    pub fn has_values(&self) -> bool {
        self.values().next().is_some()
    }

    /// In base64.
    fn values(&self) -> impl Iterator<Item = Value> {
        let noted = self.0.lock().clone().into_iter();
        let secrets = noted.filter_map(|json| serde_json::from_slice::<Secret>(&json).ok());
        secrets.flat_map(|it| it.data.into_values())
    }

    /// Replaces each whole value, in any of the ways that formatting or JSON would spell it.
    pub fn redact(&self, text: &str) -> String {
        self.redactor().redact(text)
    }

    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        for encoded in self.values() {
            let ByteString(bytes) = ByteString::deserialize(&encoded).unwrap_or_default();
            let value = String::from_utf8_lossy(&bytes);
            if value.trim().len() >= SHORTEST {
                redactor.add(&value);
                redactor.add(encoded.as_str().unwrap_or_default());
                redactor.add(&format!("{bytes:?}"));
            }
        }
        redactor
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_redacted_however_it_is_formatted() {
        let (value, secrets) = ("hun\"ter2\n", Secrets::default());
        let bytes = ByteString(value.into());
        let secret = json!({"data": {"password": bytes, "short": ByteString("t".into())}});
        secrets.note(secret.to_string().into());
        let error = format!(
            "not {}, {value:?}, {bytes:?} or {}",
            value.trim(),
            json!(bytes)
        );
        assert_eq!(
            secrets.redact(&error),
            r#"not [redacted], "[redacted]\n", ByteString([redacted]) or "[redacted]""#
        );
    }
}
