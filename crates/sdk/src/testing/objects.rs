//! A test's own reads and writes.

use std::{marker::PhantomData, sync::Arc};

use knockon_core::{ObjectKey, ObjectName};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    fields::Manager,
    store::{Edit, has_labels},
    world::{DEFAULT_NAMESPACE, World},
};
use crate::kind::{Kind, Object};

/// The field manager of a test's writes.
pub(super) const TEST: Manager<'_> = Manager {
    name: "test",
    is_status: false,
};

/// The objects of one kind in one namespace, as a user or another controller would handle them.
/// Nothing runs until [`settle`](super::TestCluster::settle). Every method panics on failure.
pub struct TestObjects<K> {
    world: Arc<World>,
    kind: Kind,
    namespace: String,
    parsed_as: PhantomData<fn() -> K>,
}

impl<K: Object> TestObjects<K> {
    pub(super) fn new(world: Arc<World>, kind: &Kind<K>) -> Self {
        world
            .kinds
            .lock()
            .insert(kind.type_key.clone(), kind.untyped());
        let namespace = DEFAULT_NAMESPACE.into();
        Self {
            world,
            kind: kind.untyped(),
            namespace,
            parsed_as: PhantomData,
        }
    }

    /// Creates or changes an object, as `kubectl apply` does, and sets its status if it has one.
    #[track_caller]
    pub fn apply(&self, object: &K) -> K {
        self.apply_json(object.meta().name.as_deref().unwrap_or_default(), object)
    }
}

impl<K: DeserializeOwned> TestObjects<K> {
    /// The same, with every object returned as JSON.
    pub fn json(self) -> TestObjects<Value> {
        TestObjects {
            world: self.world,
            kind: self.kind,
            namespace: self.namespace,
            parsed_as: PhantomData,
        }
    }

    /// The same, in another namespace than `default`. It need not exist. An empty name lists all.
    #[must_use]
    pub fn namespace(self, namespace: &str) -> Self {
        let namespace = namespace.to_owned();
        Self { namespace, ..self }
    }

    /// Like [`apply`](Self::apply), from JSON that needs no name, `apiVersion` or `kind`.
    #[track_caller]
    pub fn apply_json(&self, name: &str, fields: impl Serialize) -> K {
        let mut config = json!(fields);
        let mut key = self.key(name);
        if let Some(namespace) = config["metadata"]["namespace"]
            .as_str()
            .filter(|_| self.kind.namespaced)
        {
            key.name = ObjectName::new(namespace, name);
        }
        let metadata = json!({"uid": null, "resourceVersion": null});
        json_patch::merge(
            &mut config,
            &json!({"apiVersion": self.kind.api_version(), "kind": self.kind.name, "metadata": metadata}),
        );
        let status = config["status"].clone();
        let applied = self.write(
            &key,
            Edit::Apply {
                config,
                force: true,
            },
            false,
        );
        match status {
            Value::Null => applied,
            status => self.write(&key, Edit::MergePatch(json!({"status": status})), true),
        }
    }

    /// Creates an object, without its status, from JSON that needs no `apiVersion` or `kind`.
    #[track_caller]
    pub fn create(&self, object: impl Serialize) -> K {
        let (key, object) = self.typed(object);
        self.write(&key, Edit::Create(object), false)
    }

    /// Replaces an object, but for its status, as `kubectl replace` does.
    #[track_caller]
    pub fn replace(&self, object: impl Serialize) -> K {
        let (key, object) = self.typed(object);
        self.write(&key, Edit::Replace(object), false)
    }

    /// Stores an object as it is, with its UID, status and field managers, as if it had always been
    /// there. Use it for objects that were saved from another cluster.
    pub fn restore(&self, object: impl Serialize) {
        let (key, object) = self.typed(object);
        self.world.with_store(|store| store.restore(&key, object));
    }

    /// Plays admission for this kind, in every namespace and in place of any earlier `admit`. It may
    /// fill defaults into an object that is about to be stored, or refuse it with an HTTP status
    /// code and a message. Writes to the status pass it by.
    pub fn admit_with(
        &self,
        admit: impl Fn(&mut Value) -> Result<(), (u16, String)> + Send + Sync + 'static,
    ) {
        let type_key = self.kind.type_key.clone();
        self.world
            .with_store(|store| store.admission.insert(type_key, Arc::new(admit)));
    }

    /// Changes an object by JSON merge patch.
    #[track_caller]
    pub fn patch(&self, name: &str, patch: impl Serialize) -> K {
        self.write(&self.key(name), Edit::MergePatch(json!(patch)), false)
    }

    /// Merges fields into an object's status, as its controller would.
    #[track_caller]
    pub fn patch_status(&self, name: &str, status: impl Serialize) -> K {
        self.write(
            &self.key(name),
            Edit::MergePatch(json!({"status": status})),
            true,
        )
    }

    /// Deletes an object, or marks it if it has finalizers. What it owns goes with it.
    #[track_caller]
    pub fn delete(&self, name: &str) {
        let deleted = self
            .world
            .with_store(|store| store.delete(&self.key(name), &Value::Null));
        if let Err((_, status)) = deleted {
            panic!("cannot delete: {}", status["message"]);
        }
    }

    /// The object of this name, which must exist.
    #[track_caller]
    pub fn get(&self, name: &str) -> K {
        self.parse(self.stored(name))
    }

    /// The object of this name, if it exists.
    #[track_caller]
    pub fn find(&self, name: &str) -> Option<K> {
        Some(self.parse(self.lookup(name)?))
    }

    /// All of them, by name.
    pub fn list(&self) -> Vec<K> {
        self.select("")
    }

    /// Those that match a label selector, such as `team=a,tier`.
    #[track_caller]
    pub fn select(&self, selector: &str) -> Vec<K> {
        let selector = match crate::selector::parse(selector) {
            Ok(selector) => selector,
            Err(error) => panic!("{error}"),
        };
        let ObjectKey { type_key, name } = self.key("");
        self.world.with_store(|store| {
            let found = store.of_type(&type_key).filter(|(place, object)| {
                (name.namespace.is_empty() || place.namespace == name.namespace)
                    && has_labels(object, &selector)
            });
            found.map(|(_, json)| self.parse(json.clone())).collect()
        })
    }

    /// Asserts the value at a JSON pointer, such as `/spec/replicas`, and returns the object. An
    /// absent field is null.
    #[track_caller]
    pub fn assert_field(&self, name: &str, pointer: &str, expected: impl Serialize) -> K {
        let object = self.stored(name);
        let found = object.pointer(pointer).unwrap_or(&Value::Null);
        assert_eq!(
            *found,
            json!(expected),
            "{pointer} of {} {name}",
            self.kind.name
        );
        self.parse(object)
    }

    /// Asserts the status of the condition of this type, and returns the condition.
    #[track_caller]
    pub fn assert_condition(&self, name: &str, type_: &str, status: &str) -> Value {
        let conditions = &self.stored(name)["status"]["conditions"];
        let mut all = conditions.as_array().into_iter().flatten();
        match all.find(|it| it["type"] == type_ && it["status"] == status) {
            Some(condition) => condition.clone(),
            None => panic!("{name} does not have {type_}={status}: {conditions:#}"),
        }
    }

    /// Asserts that there is no object of this name.
    #[track_caller]
    pub fn assert_absent(&self, name: &str) {
        assert!(
            self.lookup(name).is_none(),
            "{} {name} exists",
            self.kind.name
        );
    }

    fn lookup(&self, name: &str) -> Option<Value> {
        self.world
            .with_store(|store| store.objects.get(&self.key(name)).cloned())
    }

    #[track_caller]
    fn stored(&self, name: &str) -> Value {
        let Some(object) = self.lookup(name) else {
            panic!("there is no {} {}", self.kind.name, self.key(name).name);
        };
        object
    }

    fn typed(&self, object: impl Serialize) -> (ObjectKey, Value) {
        let mut object = json!(object);
        object["apiVersion"] = json!(self.kind.api_version());
        object["kind"] = json!(self.kind.name);
        let key = self.key(object["metadata"]["name"].as_str().unwrap_or_default());
        if self.kind.namespaced {
            object["metadata"]["namespace"] = json!(self.namespace);
        }
        (key, object)
    }

    fn key(&self, name: &str) -> ObjectKey {
        let namespace = if self.kind.namespaced {
            &self.namespace
        } else {
            ""
        };
        ObjectKey {
            type_key: self.kind.type_key.clone(),
            name: ObjectName::new(namespace, name),
        }
    }

    #[track_caller]
    fn write(&self, key: &ObjectKey, edit: Edit, is_status: bool) -> K {
        let manager = Manager { is_status, ..TEST };
        match self
            .world
            .with_store(|store| store.write(key, edit, manager))
        {
            Ok((_, json)) => self.parse(json),
            Err((_, status)) => panic!("cannot write: {}", status["message"]),
        }
    }

    #[track_caller]
    fn parse(&self, json: Value) -> K {
        match serde_path_to_error::deserialize(json) {
            Ok(object) => object,
            Err(error) => panic!("that is no {}: {error}", self.kind.name),
        }
    }
}
