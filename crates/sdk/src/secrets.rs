//! Keeps the values of the Secrets that a run has seen out of its error and its Events.

use std::sync::Arc;

use k8s_openapi::ByteString;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use crate::redactor::Redactor;

/// Shorter values turn up in any text by chance.
const SHORTEST: usize = 4;

/// Its clones share what they note.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<Mutex<Vec<Arc<Value>>>>);

impl Secrets {
    pub fn note(&self, secret: &Arc<Value>) {
        self.0.lock().push(secret.clone());
    }

    /// Whether the run has seen any value, however short.
    pub fn has_values(&self) -> bool {
        let secrets = self.0.lock();
        let mut data = secrets.iter().filter_map(|it| it["data"].as_object());
        data.any(|values| !values.is_empty())
    }

    /// Replaces each whole value, in any of the ways that formatting or JSON would spell it.
    pub fn redact(&self, text: &str) -> String {
        self.redactor().redact(text)
    }

    pub fn redactor(&self) -> Redactor {
        let secrets = self.0.lock();
        let data = secrets.iter().filter_map(|it| it["data"].as_object());
        let mut redactor = Redactor::default();
        for encoded in data.flat_map(|it| it.values()) {
            let ByteString(bytes) = ByteString::deserialize(encoded).unwrap_or_default();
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
        secrets.note(&Arc::new(secret));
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
