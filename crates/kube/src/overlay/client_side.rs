//! What `kubectl apply` removes on the client's side. It asks nobody who owns a field.

use serde_json::{Value, json};

use super::fields::{children, entries, names};

/// The fields of metadata that a manifest can withdraw.
const METADATA: [&str; 4] = ["annotations", "finalizers", "labels", "ownerReferences"];

/// A manifest as it was written, with its nulls, and the one that was applied before it.
pub struct ClientSideApply {
    last: Value,
    manifest: Value,
}

impl ClientSideApply {
    /// `last` is null for an object that has no `last-applied-configuration`.
    pub fn new(mut last: Value, mut manifest: Value) -> Self {
        for object in [&mut last, &mut manifest] {
            if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
                metadata.retain(|name, _| METADATA.contains(&&**name));
                // Kubectl always sends an annotation of its own, so it never drops them all.
                if !metadata.get("annotations").is_some_and(Value::is_object) {
                    metadata.insert("annotations".into(), json!({}));
                }
            }
        }
        Self { last, manifest }
    }

    /// The object without what the manifest sets to null, or has dropped since the last one.
    pub(super) fn withdraw(&self, object: &Value) -> Value {
        let owners: Vec<_> = entries(object).map(|it| &it["fieldsV1"]).collect();
        let mut rest = object.clone();
        withdraw(&mut rest, &self.last, &self.manifest, &owners);
        rest
    }
}

/// `owners` only tell the keys of a list that merges. The apply replaces any other list.
fn withdraw(target: &mut Value, last: &Value, manifest: &Value, owners: &[&Value]) {
    let within = |key: &str| -> Vec<_> { owners.iter().filter_map(|it| it.get(key)).collect() };
    match (target, manifest) {
        (Value::Object(fields), Value::Object(wanted)) => {
            fields.retain(|name, value| match wanted.get(name) {
                None => last.get(name).is_none(),
                Some(Value::Null) => false,
                Some(wanted) => {
                    withdraw(value, &last[name], wanted, &within(&format!("f:{name}")));
                    true
                }
            });
        }
        (Value::Array(items), Value::Array(wanted)) => items.retain_mut(|item| {
            let mut parts = owners.iter().flat_map(|it| children(it));
            let Some((key, _)) = parts.find(|(key, _)| names(key, item)) else {
                return true;
            };
            let old = last
                .as_array()
                .into_iter()
                .flatten()
                .find(|it| names(key, it));
            let Some(wanted) = wanted.iter().find(|it| names(key, it)) else {
                return old.is_none();
            };
            withdraw(item, old.unwrap_or(&Value::Null), wanted, &within(key));
            true
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nulls_and_dropped_fields_go_whoever_owns_them() {
        let item = |name: &str| (format!(r#"k:{{"name":"{name}"}}"#), json!({}));
        let env: Value = ["a", "b", "theirs"].map(item).into_iter().collect();
        let owners = json!([{"manager": "other", "fieldsV1": {"f:spec": {"f:env": env}}}]);
        let metadata = |annotations| json!({"namespace": "n", "annotations": annotations, "managedFields": owners});
        let object = json!({
            "metadata": metadata(json!({"ours": "1", "theirs": "1"})),
            "spec": {
                "dropped": 1, "nulled": 1, "theirs": 1,
                "env": [{"name": "a", "value": "1"}, {"name": "b"}, {"name": "theirs"}],
            },
        });
        let last = json!({
            "metadata": {"namespace": "n", "annotations": {"ours": "1"}},
            "spec": {"dropped": 1, "env": [{"name": "a", "value": "1"}, {"name": "b"}]},
        });
        let manifest = json!({
            "metadata": {"managedFields": null},
            "spec": {"nulled": null, "env": [{"name": "a"}]},
        });
        let rest = json!({
            "metadata": metadata(json!({"theirs": "1"})),
            "spec": {"theirs": 1, "env": [{"name": "a"}, {"name": "theirs"}]},
        });
        assert_eq!(ClientSideApply::new(last, manifest).withdraw(&object), rest);
    }
}
