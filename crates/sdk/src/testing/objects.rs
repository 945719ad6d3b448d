//! A test's own reads and writes.

use std::sync::Arc;

use knockon_core::{ObjectKey, ObjectName};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    fields::Manager,
    store::Edit,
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
    kind: Kind<K>,
    namespace: String,
}

impl<K: Object> TestObjects<K> {
    pub(super) fn new(world: Arc<World>, kind: Kind<K>) -> Self {
        world
            .kinds
            .lock()
            .insert(kind.type_key.clone(), kind.untyped());
        let namespace = DEFAULT_NAMESPACE.into();
        Self {
            world,
            kind,
            namespace,
        }
    }

    /// The same, in another namespace than `default`. It need not exist.
    #[must_use]
    pub fn namespace(self, namespace: &str) -> Self {
        let namespace = namespace.to_owned();
        Self { namespace, ..self }
    }

    /// Creates or changes an object, as `kubectl apply` does, and sets its status if it has one.
    #[track_caller]
    pub fn apply(&self, object: &K) -> K {
        self.apply_json(object.meta().name.as_deref().unwrap_or_default(), object)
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
        let Some(object) = self.find(name) else {
            panic!("there is no {} {}", self.kind.name, self.key(name).name);
        };
        object
    }

    /// The object of this name, if it exists.
    #[track_caller]
    pub fn find(&self, name: &str) -> Option<K> {
        let json = self
            .world
            .with_store(|store| store.objects.get(&self.key(name)).cloned())?;
        Some(self.parse(json))
    }

    /// All of them, by name.
    pub fn list(&self) -> Vec<K> {
        let ObjectKey { type_key, name } = self.key("");
        self.world.with_store(|store| {
            let here = store
                .of_type(&type_key)
                .filter(|(it, _)| it.namespace == name.namespace);
            here.map(|(_, json)| self.parse(json.clone())).collect()
        })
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
