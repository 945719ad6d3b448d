//! What is special about writing a Secret.

use k8s_openapi::ByteString;
use serde_json::{Map, Value, json};

/// Moves a Secret's `stringData` into `data`. The API server does the same, but leaves the keys in
/// `data` with no manager, so that no apply would ever remove them.
pub fn fold_string_data(secret: &mut Map<String, Value>) {
    let Some(Value::Object(texts)) = secret.get("stringData") else {
        return;
    };
    let encode = |(key, text): (&String, &Value)| {
        Some((key.clone(), json!(ByteString(text.as_str()?.into()))))
    };
    // What is malformed is left for the API server to refuse.
    if let Some(encoded) = texts.iter().map(encode).collect::<Option<Vec<_>>>()
        && let Value::Object(data) = secret.entry("data").or_insert(json!({}))
    {
        data.extend(encoded);
        secret.remove("stringData");
    }
}
