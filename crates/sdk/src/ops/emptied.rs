//! The maps and lists that an apply would leave with no entry.
//!
//! Server-side apply turns such a collection into `null`, which a custom resource's schema refuses,
//! stores or replaces by its default. One that is empty already stays as it is.

use serde_json::{Map, Value};

use super::applied::{identity, is, is_apply_by};

/// Empties the collections in `live` that `manager` would empty by applying `wanted`.
pub(super) fn clear(wanted: &Value, live: &mut Value, manager: &str) {
    let entries = live["metadata"]["managedFields"].clone();
    let (ours, others): (Vec<_>, Vec<_>) = entries
        .as_array()
        .into_iter()
        .flatten()
        .partition(|it| is_apply_by(it, manager));
    let (Some(ours), Value::Object(fields)) = (ours.first(), live) else {
        return;
    };
    let root = Owners {
        ours: &ours["fieldsV1"],
        others: others.iter().map(|it| &it["fieldsV1"]).collect(),
    };
    // The API server reads a null in `metadata` as empty.
    for (name, live) in fields.iter_mut().filter(|(name, _)| *name != "metadata") {
        stays(wanted.get(name), live, root.below(&format!("f:{name}")));
    }
}

/// What `managedFields` says of one value.
struct Owners<'a> {
    ours: &'a Value,
    others: Vec<&'a Value>,
}

impl Owners<'_> {
    /// `None` if the manager owns nothing there.
    fn below(&self, key: &str) -> Option<Self> {
        Some(Self {
            ours: self.ours.get(key)?,
            others: self.others.iter().filter_map(|it| it.get(key)).collect(),
        })
    }

    /// An entry of a map or a list, which has a `.`, goes unless another manager owns the entry
    /// itself. A struct stays for as long as anything in it is owned.
    fn is_shared(&self) -> bool {
        let is_entry = self.ours.get(".").is_some();
        let owns_itself =
            |it: &Value| it.get(".").is_some() || it.as_object().is_some_and(Map::is_empty);
        self.others
            .iter()
            .any(|other| !is_entry || owns_itself(other))
    }
}

/// Whether the value outlasts the apply. If it does, but nothing in it does, it is emptied.
fn stays(wanted: Option<&Value>, live: &mut Value, owners: Option<Owners<'_>>) -> bool {
    let Some(owners) = owners else {
        return true;
    };
    if wanted.is_none() && !owners.is_shared() {
        return false;
    }
    match live {
        Value::Object(fields) => {
            let wanted = wanted.and_then(Value::as_object);
            let mut is_filled = wanted.is_some_and(|it| !it.is_empty());
            for (name, live) in fields.iter_mut() {
                let wanted = wanted.and_then(|it| it.get(name));
                is_filled |= stays(wanted, live, owners.below(&format!("f:{name}")));
            }
            if !is_filled {
                fields.clear();
            }
        }
        Value::Array(items) => {
            let wanted = wanted.and_then(Value::as_array).into_iter().flatten();
            let keys = owners.ours.as_object().into_iter().flat_map(|it| it.keys());
            let keys: Vec<_> = keys.map(|key| (key, identity(key))).collect();
            let mut is_filled = wanted.clone().next().is_some();
            for live in items.iter_mut() {
                is_filled |= match keys.iter().find(|(_, identity)| is(live, identity)) {
                    Some((key, identity)) => {
                        let wanted = wanted.clone().find(|it| is(it, identity));
                        stays(wanted, live, owners.below(key))
                    }
                    None => true,
                };
            }
            if !is_filled {
                items.clear();
            }
        }
        _ => {}
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The live spec once it is ready for an apply of `wanted`, beside a manager that owns `theirs`.
    fn cleared(wanted: &Value, theirs: &Value) -> Value {
        let ours = json!({"f:map": {"f:a": {".": {}, "f:x": {}}}, "f:atomic": {}});
        let mut live = json!({
            "metadata": {"managedFields": [
                {"manager": "us", "operation": "Apply", "fieldsV1": {"f:spec": ours}},
                {"manager": "them", "operation": "Update", "fieldsV1": {"f:spec": theirs}},
            ]},
            "spec": {"map": {"a": {"x": 1, "y": 2}}, "atomic": {"b": 1}},
        });
        clear(&json!({"spec": wanted}), &mut live, "us");
        assert_eq!(live["spec"]["atomic"], json!({"b": 1}));
        live["spec"]["map"].take()
    }

    #[test]
    fn a_map_is_emptied_only_if_it_stays_and_none_of_its_entries_does() {
        let (empty, untouched) = (json!({}), json!({"a": {"x": 1, "y": 2}}));
        let (emptied, omitted) = (json!({"map": {}, "atomic": {}}), json!({"atomic": {}}));
        let their_entry = json!({"f:map": {"f:a": {".": {}, "f:y": {}}}});
        for (wanted, theirs, expected) in [
            (&emptied, &empty, &empty),
            (&emptied, &json!({"f:map": {"f:a": {"f:y": {}}}}), &empty),
            (&emptied, &their_entry, &untouched),
            (&omitted, &empty, &untouched),
            (&omitted, &json!({"f:map": {}}), &empty),
            (&json!({"map": {"new": {}}}), &empty, &untouched),
        ] {
            assert_eq!(cleared(wanted, theirs), *expected, "{wanted} {theirs}");
        }
    }
}
