//! Objects as the API server stores them. [`apply`](crate::Objects::apply) needs none of this to
//! rest, but a CRD that is spelt as stored saves each replica one request.

mod resources;

use kube::api::{DynamicObject, ObjectMeta};
use serde_json::{Value, json};

pub use self::resources::spell_resources;

/// Drops the namespace and what a cluster adds, so that the output of `kubectl get` can be applied.
pub fn without_history(mut object: DynamicObject) -> DynamicObject {
    let ObjectMeta {
        name,
        labels,
        mut annotations,
        ..
    } = object.metadata;
    if let Some(annotations) = &mut annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    object.metadata = ObjectMeta {
        name,
        labels,
        annotations,
        ..ObjectMeta::default()
    };
    if let Some(fields) = object.data.as_object_mut() {
        fields.remove("status");
    }
    if let Some(Value::Object(spec)) = object.data.get_mut("spec") {
        spec.retain(|field, value| field != "preserveUnknownFields" || *value == true);
    }
    object
}

/// Gives each part of a CRD's spec the form that it has in `live`, where the two mean the same.
pub fn spell_crd(wanted: &mut DynamicObject, live: &DynamicObject) {
    let spec = wanted.data.get_mut("spec").and_then(Value::as_object_mut);
    for (field, wanted) in spec.into_iter().flatten() {
        let stored = &live.data["spec"][field];
        if is_stored_as(wanted, stored) {
            wanted.clone_from(stored);
        }
    }
}

/// Whether two values differ only by the empty fields that the API server drops.
fn is_stored_as(wanted: &Value, stored: &Value) -> bool {
    let dropped = |field: &str, value: &Value| {
        let meaningful = ["default", "example", "additionalProperties"].contains(&field);
        value.is_null() || !meaningful && [json!(false), json!(""), json!([])].contains(value)
    };
    match (wanted, stored) {
        (Value::Object(wanted), Value::Object(stored)) => {
            stored.keys().all(|field| wanted.contains_key(field))
                && wanted.iter().all(|(field, value)| match stored.get(field) {
                    Some(stored) => is_stored_as(value, stored),
                    None => dropped(field, value) || field == "properties" && *value == json!({}),
                })
        }
        (Value::Array(wanted), Value::Array(stored)) => {
            wanted.len() == stored.len()
                && wanted.iter().zip(stored).all(|(w, s)| is_stored_as(w, s))
        }
        (Value::Number(wanted), Value::Number(stored)) => wanted.as_f64() == stored.as_f64(),
        _ => wanted == stored,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_field_is_no_difference_unless_it_means_something() {
        assert!(is_stored_as(&json!({"deprecated": false}), &json!({})));
        assert!(!is_stored_as(&json!({"default": false}), &json!({})));
    }
}
