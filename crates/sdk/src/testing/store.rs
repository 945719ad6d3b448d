//! What an API server does with a write, without validation or defaults.

use std::{collections::BTreeMap, sync::Arc};

use json_patch::PatchOperation;
use k8s_openapi::{ByteString, jiff::Timestamp};
use knockon_core::{ObjectKey, ObjectName, TypeKey};
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

use super::fields::{self, Manager};

/// An HTTP status code, and the body that goes with it.
pub(super) type Answer = (u16, Value);

/// Changes an object before it is stored, or refuses it with a status code and a message.
type Admit = Arc<dyn Fn(&mut Value) -> Result<(), (u16, String)> + Send + Sync>;

/// The fields of metadata that only the server sets.
const SERVER_METADATA: [&str; 5] = [
    "creationTimestamp",
    "deletionTimestamp",
    "generation",
    "resourceVersion",
    "uid",
];

/// How a request changes an object.
pub(super) enum Edit {
    Create(Value),
    Replace(Value),
    Apply { config: Value, force: bool },
    MergePatch(Value),
    JsonPatch(json_patch::Patch),
}

#[derive(Clone, Default)]
pub(super) struct Store {
    pub objects: BTreeMap<ObjectKey, Value>,
    /// The last resource version.
    pub version: u64,
    /// Each change that the index has not heard of: its version, its key and the key's new state.
    pub changes: Vec<(u64, ObjectKey, Option<Value>)>,
    pub admission: BTreeMap<TypeKey, Admit>,
}

/// A `Status` that refuses a request about `key`.
pub(super) fn refusal(code: u16, reason: &str, key: &ObjectKey, message: &str) -> Answer {
    let (resource, name) = (&*key.type_key.resource, &*key.name.name);
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason,
        "message": format!("{resource} {name:?} {message}"),
        "details": {"kind": resource, "name": name},
    });
    (code, status)
}

pub(super) fn not_found(key: &ObjectKey) -> Answer {
    refusal(404, "NotFound", key, "not found")
}

pub(super) fn conflict(key: &ObjectKey) -> Answer {
    refusal(409, "Conflict", key, "has been modified")
}

pub(super) fn has_labels(object: &Value, selector: &Selector) -> bool {
    let labels = || serde_json::from_value(object["metadata"]["labels"].clone());
    selector.selects_all() || selector.matches(&labels().unwrap_or_default())
}

impl Store {
    pub fn write(
        &mut self,
        key: &ObjectKey,
        edit: Edit,
        manager: Manager<'_>,
    ) -> Result<Answer, Answer> {
        let Some(old) = self.objects.get(key).cloned() else {
            return self.create(key, edit, manager);
        };
        let mut new = old.clone();
        let is_apply = matches!(edit, Edit::Apply { .. });
        match edit {
            Edit::Create(_) => return Err(refusal(409, "AlreadyExists", key, "already exists")),
            Edit::Replace(object) => new = object,
            Edit::MergePatch(patch) => json_patch::merge(&mut new, &patch),
            Edit::JsonPatch(mut patch) => {
                // Kubernetes takes an absent field for null.
                patch.0.retain(|it| {
                    !matches!(it, PatchOperation::Test(test)
                        if test.value.is_null() && old.pointer(test.path.as_str()).is_none())
                });
                json_patch::patch(&mut new, &patch).map_err(|error| {
                    refusal(422, "Invalid", key, &format!("cannot be patched: {error}"))
                })?;
            }
            Edit::Apply { config, force } => {
                check_preconditions(key, &old, &config["metadata"])?;
                let config = writable_part(&Value::Null, config, manager);
                fields::apply(&mut new, &config, manager, force).map_err(|owner| {
                    refusal(409, "Conflict", key, &format!("has fields of {owner}"))
                })?;
            }
        }
        check_preconditions(key, &old, &new["metadata"])?;
        fold_string_data(key, &mut new);
        if !is_apply {
            new = writable_part(&old, new, manager);
            fields::update(&old, &mut new, manager);
        }
        if !manager.is_status {
            self.admit(key, &mut new)?;
        }
        Ok((200, self.update(key, &old, new)))
    }

    fn admit(&self, key: &ObjectKey, object: &mut Value) -> Result<(), Answer> {
        let Some(admit) = self.admission.get(&key.type_key) else {
            return Ok(());
        };
        admit(object).map_err(|(code, message)| {
            let reason = if code == 403 { "Forbidden" } else { "Invalid" };
            refusal(code, reason, key, &format!("is refused: {message}"))
        })
    }

    pub fn restore(&mut self, key: &ObjectKey, object: Value) {
        // UIDs are made from the version, so later ones must not repeat this one.
        let saved = object["metadata"]["resourceVersion"].as_str();
        self.version = self
            .version
            .max(saved.and_then(|it| it.parse().ok()).unwrap_or(0));
        self.put(key, object);
    }

    fn create(
        &mut self,
        key: &ObjectKey,
        edit: Edit,
        manager: Manager<'_>,
    ) -> Result<Answer, Answer> {
        let mut object = match edit {
            Edit::Create(given) => {
                let mut object = writable_part(&Value::Null, given, manager);
                fold_string_data(key, &mut object);
                fields::update(&Value::Null, &mut object, manager);
                object
            }
            Edit::Apply { config, .. } if !manager.is_status => {
                if config["metadata"]["uid"].is_string() {
                    return Err(conflict(key));
                }
                let mut object =
                    json!({"apiVersion": config["apiVersion"], "kind": config["kind"]});
                // A new object has no other manager.
                let _ = fields::apply(
                    &mut object,
                    &writable_part(&Value::Null, config, manager),
                    manager,
                    true,
                );
                fold_string_data(key, &mut object);
                object
            }
            _ => return Err(not_found(key)),
        };
        self.admit(key, &mut object)?;
        let mut key = key.clone();
        if key.name.name.is_empty() {
            let prefix = object["metadata"]["generateName"].as_str();
            let prefix = prefix.ok_or_else(|| refusal(422, "Invalid", &key, "has no name"))?;
            key.name =
                ObjectName::new(&key.name.namespace, &format!("{prefix}{:05}", self.version));
        }
        let server_fields = json!({
            "name": *key.name.name,
            "namespace": Some(&*key.name.namespace).filter(|it| !it.is_empty()),
            "uid": format!("00000000-0000-0000-0000-{:012}", self.version),
            "creationTimestamp": now(),
            "deletionTimestamp": null,
            "generation": has_generation(&key.type_key).then_some(1),
        });
        json_patch::merge(&mut object["metadata"], &server_fields);
        Ok((201, self.put(&key, object)))
    }

    fn update(&mut self, key: &ObjectKey, old: &Value, mut new: Value) -> Value {
        let kept: Value = SERVER_METADATA
            .iter()
            .map(|&it| (it, old["metadata"][it].clone()))
            .collect();
        json_patch::merge(&mut new["metadata"], &kept);
        drop_empty_metadata(&mut new);
        if new == *old {
            return new;
        }
        if new["metadata"]["deletionTimestamp"].is_string()
            && new["metadata"]["finalizers"].is_null()
        {
            self.remove(key);
            return new;
        }
        if content(&new) != content(old) {
            next_generation(&mut new);
        }
        self.put(key, new)
    }

    pub fn delete(&mut self, key: &ObjectKey, options: &Value) -> Result<Answer, Answer> {
        let mut object = self
            .objects
            .get(key)
            .cloned()
            .ok_or_else(|| not_found(key))?;
        check_preconditions(key, &object, &options["preconditions"])?;
        if object["metadata"]["finalizers"].is_null() {
            self.remove(key);
            return Ok((
                200,
                json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success"}),
            ));
        }
        if object["metadata"]["deletionTimestamp"].is_null() {
            object["metadata"]["deletionTimestamp"] = json!(now());
            next_generation(&mut object);
            object = self.put(key, object);
        }
        Ok((200, object))
    }

    /// Gives an object a new resource version, as someone else's write would.
    pub fn touch(&mut self, key: &ObjectKey) -> Option<Value> {
        let object = self.objects.get(key)?.clone();
        Some(self.put(key, object))
    }

    pub fn of_type<'a>(
        &'a self,
        type_key: &'a TypeKey,
    ) -> impl Iterator<Item = (&'a ObjectName, &'a Value)> {
        let all = self.objects.iter();
        all.filter(move |(key, _)| key.type_key == *type_key)
            .map(|(key, it)| (&key.name, it))
    }

    fn put(&mut self, key: &ObjectKey, mut object: Value) -> Value {
        // An apply takes the version 1 to mean that the object must not exist.
        self.version = self.version.max(1) + 1;
        object["metadata"]["resourceVersion"] = json!(self.version.to_string());
        drop_empty_metadata(&mut object);
        self.objects.insert(key.clone(), object.clone());
        self.changes
            .push((self.version, key.clone(), Some(object.clone())));
        object
    }

    /// Also does the garbage collector's work, at once.
    fn remove(&mut self, key: &ObjectKey) {
        let Some(removed) = self.objects.remove(key) else {
            return;
        };
        self.version += 1;
        self.changes.push((self.version, key.clone(), None));
        let is_gone = |uid: &Value| {
            self.objects
                .values()
                .all(|it| it["metadata"]["uid"] != *uid)
        };
        let orphans = self.objects.iter().filter(|(_, object)| {
            let owners = || {
                object["metadata"]["ownerReferences"]
                    .as_array()
                    .into_iter()
                    .flatten()
            };
            owners().any(|it| it["uid"] == removed["metadata"]["uid"])
                && owners().all(|it| is_gone(&it["uid"]))
        });
        for orphan in orphans.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            // An earlier orphan may have taken it along.
            let _ = self.delete(&orphan, &Value::Null);
        }
    }
}

fn check_preconditions(key: &ObjectKey, live: &Value, stated: &Value) -> Result<(), Answer> {
    let holds = |field| {
        stated[field]
            .as_str()
            .is_none_or(|it| it.is_empty() || live["metadata"][field] == it)
    };
    (holds("resourceVersion") && holds("uid"))
        .then_some(())
        .ok_or_else(|| conflict(key))
}

/// A write to the status changes nothing else, and any other leaves the status alone.
fn writable_part(old: &Value, new: Value, manager: Manager<'_>) -> Value {
    let (mut object, status) = if manager.is_status {
        (old.clone(), new["status"].clone())
    } else {
        (new, old["status"].clone())
    };
    json_patch::merge(&mut object, &json!({"status": null}));
    if !status.is_null() {
        object["status"] = status;
    }
    object
}

fn drop_empty_metadata(object: &mut Value) {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    }
}

/// What a new generation stands for.
fn content(object: &Value) -> Vec<(&String, &Value)> {
    let fields = object.as_object().into_iter().flatten();
    fields
        .filter(|(name, _)| *name != "metadata" && *name != "status")
        .collect()
}

fn has_generation(type_key: &TypeKey) -> bool {
    match &*type_key.group {
        "" => &*type_key.resource == "pods",
        group => group != "rbac.authorization.k8s.io",
    }
}

fn next_generation(object: &mut Value) {
    if let Some(generation) = object["metadata"]["generation"].as_u64() {
        object["metadata"]["generation"] = json!(generation + 1);
    }
}

fn fold_string_data(key: &ObjectKey, object: &mut Value) {
    let is_secret = key.type_key.group.is_empty() && &*key.type_key.resource == "secrets";
    let texts = object
        .as_object_mut()
        .filter(|_| is_secret)
        .and_then(|it| it.remove("stringData"));
    for (name, text) in texts.iter().filter_map(Value::as_object).flatten() {
        object["data"][name] = json!(ByteString(text.as_str().unwrap_or_default().into()));
    }
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}
