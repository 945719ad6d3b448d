//! A server-side apply, given the entry in `managedFields` that the API server made of it. That
//! entry stands in for the schema: it shows which lists merge, and by which keys.

use serde_json::{Map, Value, json};

/// The manager that takes over what was applied on the client's side.
pub const KUBECTL: &str = "kubectl";
const CLIENT_SIDE: &str = "kubectl-client-side-apply";

pub(super) fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    let entries = object["metadata"]["managedFields"].as_array();
    entries.into_iter().flatten()
}

fn is_apply(entry: &Value, manager: &str, is_status: bool) -> bool {
    entry["manager"] == manager
        && entry["operation"] == "Apply"
        && (entry["subresource"] == "status") == is_status
}

pub(super) fn entry_of<'a>(object: &'a Value, manager: &str, status: bool) -> Option<&'a Value> {
    entries(object).find(|it| is_apply(it, manager, status))
}

/// Whether the manager takes over fields from `kubectl apply` on the client's side.
pub(super) fn inherits(object: &Value, manager: &str) -> bool {
    manager == KUBECTL && entries(object).any(|it| it["manager"] == CLIENT_SIDE)
}

/// The entry of an apply that the API server cannot be asked about. Lists are replaced whole.
pub(super) fn guess_entry(config: &Value, manager: &str, is_status: bool) -> Value {
    fn owned(value: &Value) -> Value {
        let fields = value.as_object().into_iter().flatten();
        let fields = fields.map(|(name, value)| (format!("f:{name}"), owned(value)));
        Value::Object(fields.collect())
    }
    let mut fields = owned(config);
    for (parent, identity) in [
        ("", &["f:apiVersion", "f:kind"][..]),
        (
            "/f:metadata",
            &["f:name", "f:namespace", "f:resourceVersion", "f:uid"],
        ),
    ] {
        if let Some(Value::Object(fields)) = fields.pointer_mut(parent) {
            fields.retain(|key, _| !identity.contains(&&**key));
        }
    }
    if let Value::Object(fields) = &mut fields {
        fields.retain(|key, owned| key != "f:metadata" || children(owned).next().is_some());
    }
    let mut entry = json!({
        "manager": manager, "operation": "Apply", "apiVersion": config["apiVersion"],
        "fieldsType": "FieldsV1", "fieldsV1": fields,
    });
    if is_status {
        entry["subresource"] = json!("status");
    }
    entry
}

/// Merges `config` into `object`, and removes what its manager alone had applied and now leaves out.
pub(super) fn apply(mut object: Value, config: &Value, entry: Value) -> Value {
    let manager = entry["manager"].as_str().unwrap_or_default();
    let is_own = |it: &Value| {
        is_apply(it, manager, entry["subresource"] == "status")
            || (manager == KUBECTL && it["manager"] == CLIENT_SIDE)
    };
    let all: Vec<_> = entries(&object).cloned().collect();
    let (earlier, mut kept): (Vec<_>, Vec<_>) = all.iter().cloned().partition(is_own);
    let owned = &entry["fieldsV1"];
    let is_repeated = matches!(&earlier[..], [only] if only["fieldsV1"] == *owned);
    let others = kept.iter().map(|it| &it["fieldsV1"]);
    let keepers: Vec<_> = others.chain([owned]).collect();
    let is_secret = config["apiVersion"] == "v1" && config["kind"] == "Secret";
    for mut earlier in earlier {
        // It also owns the keys that came through `stringData`, which kubectl never removes.
        if is_secret
            && earlier["manager"] == CLIENT_SIDE
            && let Some(Value::Object(fields)) = earlier.get_mut("fieldsV1")
        {
            fields.remove("f:data");
        }
        prune(&mut object, &earlier["fieldsV1"], &keepers);
    }
    // No manager owns the name, and so the top two levels always merge.
    for (field, value) in config.as_object().into_iter().flatten() {
        let owned = &owned[format!("f:{field}")];
        match field.as_str() {
            "metadata" => merge_fields(&mut object[field], value, owned),
            _ => merge(&mut object[field], value, owned),
        }
    }
    kept.push(entry);
    if let Some(metadata) = object["metadata"].as_object_mut() {
        let owners = if is_repeated { all } else { kept };
        metadata.insert("managedFields".into(), owners.into());
    }
    object
}

/// The owned parts of a value: `.` stands for the value itself.
pub(super) fn children(owned: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let parts = owned.as_object().into_iter().flatten();
    parts.filter(|(key, _)| *key != ".")
}

/// Whether `key`, such as `k:{"port":80}` or `v:"name"`, names this item of a list. An item may leave
/// out a key field that has a default.
pub(super) fn names(key: &str, item: &Value) -> bool {
    let identity = key.get(2..).and_then(|it| serde_json::from_str(it).ok());
    match identity {
        Some(Value::Object(fields)) => fields
            .iter()
            .all(|(name, value)| item.get(name).is_none_or(|it| it == value)),
        identity => identity.as_ref() == Some(item),
    }
}

fn merge(target: &mut Value, config: &Value, owned: &Value) {
    let has_parts = children(owned).next().is_some();
    match (target, config) {
        (target, Value::Object(_)) if has_parts => merge_fields(target, config, owned),
        // An empty map only asks that there be one.
        (Value::Object(_), Value::Object(fields)) if fields.is_empty() => {}
        (Value::Array(items), Value::Array(wanted)) if has_parts => {
            merge_items(items, wanted, owned);
        }
        // Nobody owns an empty list that merges.
        (Value::Array(_), Value::Array(wanted)) if wanted.is_empty() && owned.is_null() => {}
        (target, config) => target.clone_from(config),
    }
}

fn merge_fields(target: &mut Value, config: &Value, owned: &Value) {
    if !target.is_object() {
        *target = Map::new().into();
    }
    for (name, value) in config.as_object().into_iter().flatten() {
        merge(&mut target[name], value, &owned[format!("f:{name}")]);
    }
}

/// The applied items take the order of `wanted`, and those of other managers keep their places.
fn merge_items(items: &mut Vec<Value>, wanted: &[Value], owned: &Value) {
    let (mut places, mut merged) = (Vec::new(), Vec::new());
    for config in wanted {
        let part = children(owned).find(|(key, _)| names(key, config));
        let is_it = |(place, item): &(usize, &Value)| {
            !places.contains(place) && part.is_some_and(|(key, _)| names(key, item))
        };
        let found = items.iter().enumerate().find(is_it).map(|it| it.0);
        let place = found.unwrap_or(items.len());
        items.resize(items.len().max(place + 1), Value::Null);
        let mut item = items[place].clone();
        merge(&mut item, config, part.map_or(&Value::Null, |it| it.1));
        places.push(place);
        merged.push(item);
    }
    places.sort_unstable();
    for (place, item) in places.into_iter().zip(merged) {
        items[place] = item;
    }
}

/// Removes the parts that were `owned`, unless one of the `keepers` has them.
fn prune(target: &mut Value, owned: &Value, keepers: &[&Value]) {
    for (key, owned) in children(owned) {
        let keepers: Vec<_> = keepers.iter().filter_map(|it| it.get(key)).collect();
        match (&mut *target, key.strip_prefix("f:")) {
            (Value::Object(fields), Some(name)) => {
                let Some(child) = fields.get_mut(name) else {
                    continue;
                };
                prune(child, owned, &keepers);
                let is_spent =
                    children(owned).next().is_none() || [json!({}), json!([])].contains(child);
                if keepers.is_empty() && is_spent {
                    fields.remove(name);
                }
            }
            (Value::Array(items), None) if keepers.is_empty() => items.retain(|it| !names(key, it)),
            (Value::Array(items), None) => {
                for item in items.iter_mut().filter(|it| names(key, it)) {
                    prune(item, owned, &keepers);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, spec: Value) -> Value {
        let mut entry = json!({"manager": manager, "operation": "Apply"});
        entry["fieldsV1"]["f:spec"] = spec;
        entry
    }

    fn port(number: u16) -> String {
        format!(r#"k:{{"port":{number},"protocol":"TCP"}}"#)
    }

    #[test]
    fn an_apply_removes_what_it_alone_had_and_leaves_the_items_of_others() {
        let item = json!({".": {}, "f:port": {}});
        let ours = json!({"f:old": {}, "f:shared": {}, "f:ports": {port(1): item, port(2): item}});
        let theirs = json!({"f:shared": {}, "f:ports": {port(9): item}});
        let ports = [1, 9, 2].map(|port| json!({"port": port, "protocol": "TCP"}));
        let object = json!({
            "metadata": {"name": "a", "managedFields": [entry("us", ours), entry("them", theirs)]},
            "spec": {"old": 1, "shared": 1, "defaulted": 1, "ports": ports},
        });
        let config =
            json!({"metadata": {"name": "a"}, "spec": {"ports": [{"port": 3}, {"port": 2}]}});
        let owned = entry("us", json!({"f:ports": {port(2): item, port(3): item}}));
        let applied = apply(object, &config, owned.clone());
        let ports = json!([ports[1], {"port": 3}, ports[2]]);
        assert_eq!(
            applied["spec"],
            json!({"shared": 1, "defaulted": 1, "ports": ports})
        );
        assert_eq!(apply(applied.clone(), &config, owned), applied);
    }

    #[test]
    fn kubectl_removes_what_it_applied_on_the_clients_side() {
        let mut earlier = entry(CLIENT_SIDE, json!({"f:a": {}, "f:b": {}}));
        earlier["operation"] = json!("Update");
        let object = json!({"metadata": {"managedFields": [earlier]}, "spec": {"a": 1, "b": 1}});
        let config = json!({"metadata": {"name": "x"}, "spec": {"a": 2}});
        let spec_by = |manager| {
            apply(
                object.clone(),
                &config,
                guess_entry(&config, manager, false),
            )["spec"]
                .take()
        };
        assert_eq!(spec_by(KUBECTL), json!({"a": 2}));
        assert_eq!(spec_by("other"), json!({"a": 2, "b": 1}));
    }
}
