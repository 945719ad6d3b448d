//! Upstream's hashes, to the letter. Either operator then knows the other's pod to be current.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

/// Go writes a struct's fields as they are declared. This one order suits every struct hashed here.
const FIELDS: &str = "volumes containers terminationGracePeriodSeconds nodeSelector \
    serviceAccountName tolerations name image command args env resources volumeMounts \
    imagePullPolicy securityContext key operator value valueFrom effect tolerationSeconds \
    optional apiVersion fieldPath containerName resource divisor readOnly mountPath subPath \
    secret configMap secretName defaultMode capabilities runAsUser runAsGroup runAsNonRoot \
    allowPrivilegeEscalation data binaryData type";

/// The fields that hold a map, which Go writes in order of key.
const MAPS: [&str; 3] = ["nodeSelector", "data", "binaryData"];

const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

/// SHA-256 of the value's JSON, printed as a Go array, with each character mapped to [`ALPHABET`].
pub(super) fn hash(value: &Value) -> String {
    let mut json = as_go_writes(value);
    for unsafe_in_html in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        let escaped = format!("\\u{:04x}", u32::from(unsafe_in_html));
        json = json.replace(unsafe_in_html, &escaped);
    }
    let bytes: Vec<_> = Sha256::digest(json).iter().map(u8::to_string).collect();
    let printed = format!("[{}]", bytes.join(" "));
    let letter = |byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]);
    printed.bytes().map(letter).collect()
}

fn as_go_writes(value: &Value) -> String {
    match value {
        Value::Object(fields) => format!("{{{}}}", in_declared_order(fields).join(",")),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(as_go_writes).collect();
            format!("[{}]", items.join(","))
        }
        scalar => scalar.to_string(),
    }
}

fn in_declared_order(fields: &Map<String, Value>) -> Vec<String> {
    let mut fields = Vec::from_iter(fields);
    fields.sort_by_key(|(name, _)| FIELDS.split(' ').position(|known| known == *name));
    let write = |(name, value): (&String, &Value)| {
        if MAPS.contains(&name.as_str()) {
            format!("\"{name}\":{value}")
        } else {
            format!("\"{name}\":{}", as_go_writes(value))
        }
    };
    fields.into_iter().map(write).collect()
}

/// Leaves out the empty strings and maps that Go's `omitempty` does.
pub(super) fn omit_empty(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, it| {
            !(it.is_null() || it == "" || it.as_object().is_some_and(Map::is_empty))
        });
    }
    value
}
