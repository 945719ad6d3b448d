//! Kubernetes objects as JSON.

use kube::{
    Api, Client,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams},
    core::GroupVersion,
    discovery::{self, Scope},
};
use serde_json::{Value, json};

use super::{eventually, eventually_eq};

/// The objects of one kind in one namespace, or of a cluster-scoped kind.
#[derive(Clone)]
pub struct Objects {
    client: Client,
    api_version: String,
    kind: String,
    namespace: Option<String>,
}

impl Objects {
    /// The objects of a kind in every namespace.
    pub fn new(client: &Client, api_version: &str, kind: &str) -> Self {
        Self {
            client: client.clone(),
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: None,
        }
    }

    /// The same kind in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            ..self.clone()
        }
    }

    /// The same kind in every namespace, for listing.
    #[must_use]
    pub fn everywhere(&self) -> Self {
        Self {
            namespace: None,
            ..self.clone()
        }
    }

    /// kube's own interface, for a call that may fail. Waits until the kind is served.
    pub async fn api(&self) -> Api<DynamicObject> {
        let kind = self
            .api_version
            .parse::<GroupVersion>()
            .unwrap()
            .with_kind(&self.kind);
        let what = format!("{} {} to be served", self.api_version, self.kind);
        let (resource, capabilities) = eventually(&what, async || {
            discovery::pinned_kind(&self.client, &kind).await
        })
        .await;
        match (&self.namespace, capabilities.scope) {
            (Some(namespace), Scope::Namespaced) => {
                Api::namespaced_with(self.client.clone(), namespace, &resource)
            }
            _ => Api::all_with(self.client.clone(), &resource),
        }
    }

    /// Applies `object` on the server, by force. It needs no `apiVersion` or `kind`.
    pub async fn apply(&self, object: Value) -> Value {
        let object = self.typed(object);
        let name = object["metadata"]["name"].as_str().expect("metadata.name");
        let params = PatchParams::apply("e2e").force();
        self.expect(
            "apply",
            name,
            self.api()
                .await
                .patch(name, &params, &Patch::Apply(&object))
                .await,
        )
    }

    /// Creates `object`. It needs no `apiVersion` or `kind`.
    pub async fn create(&self, object: Value) -> Value {
        let object: DynamicObject = serde_json::from_value(self.typed(object)).unwrap();
        let name = object.metadata.name.as_deref().unwrap_or_default();
        self.expect(
            "create",
            name,
            self.api()
                .await
                .create(&PostParams::default(), &object)
                .await,
        )
    }

    /// Sends a JSON merge patch, in which `null` removes a field.
    pub async fn patch(&self, name: &str, patch: Value) -> Value {
        let patched = self
            .api()
            .await
            .patch(name, &as_test(), &Patch::Merge(patch))
            .await;
        self.expect("patch", name, patched)
    }

    /// Merges `status` into the object's status.
    pub async fn patch_status(&self, name: &str, status: Value) -> Value {
        let patch = Patch::Merge(json!({"status": status}));
        let patched = self
            .api()
            .await
            .patch_status(name, &as_test(), &patch)
            .await;
        self.expect("patch the status of", name, patched)
    }

    /// Asks for the object's deletion, and does not wait for finalizers.
    pub async fn delete(&self, name: &str) {
        let deleted = self
            .api()
            .await
            .delete(name, &DeleteParams::background())
            .await;
        self.expect("delete", name, deleted.map(drop));
    }

    /// An object that must exist.
    pub async fn get(&self, name: &str) -> Value {
        self.expect("get", name, self.api().await.get(name).await)
    }

    /// An object that may not exist.
    pub async fn find(&self, name: &str) -> Option<Value> {
        let found = self.expect("get", name, self.api().await.get_opt(name).await);
        (!found.is_null()).then_some(found)
    }

    /// The objects that match a label selector; all of them for `""`.
    pub async fn list(&self, selector: &str) -> Vec<Value> {
        let listed = self
            .api()
            .await
            .list(&ListParams::default().labels(selector))
            .await;
        let items = listed
            .unwrap_or_else(|error| panic!("cannot list {}: {error}", self.kind))
            .items;
        items
            .into_iter()
            .map(|item| self.typed(json!(item)))
            .collect()
    }

    /// Waits until the object exists.
    pub async fn wait_until_present(&self, name: &str) -> Value {
        eventually(&format!("{} {name} to exist", self.kind), async || {
            self.find(name).await
        })
        .await
    }

    /// Waits until the object does not exist.
    pub async fn wait_until_gone(&self, name: &str) {
        eventually_eq(&format!("{} {name}", self.kind), None, async || {
            self.find(name).await
        })
        .await;
    }

    /// Waits until the object exists and the field at a JSON pointer, such as `/status/value`, is
    /// `expected`. An absent field is `null`.
    pub async fn wait_for(&self, name: &str, pointer: &str, expected: Value) -> Value {
        eventually(
            &format!("{pointer} of {} {name} to be {expected}", self.kind),
            async || {
                let object = self.find(name).await.ok_or("no such object")?;
                match object.pointer(pointer).unwrap_or(&Value::Null) {
                    seen if *seen == expected => Ok(object),
                    seen => Err(format!("{seen}, with status {}", object["status"])),
                }
            },
        )
        .await
    }

    /// Waits until the object has a condition of this type and status, and returns the condition.
    pub async fn wait_for_condition(&self, name: &str, type_: &str, status: &str) -> Value {
        eventually(
            &format!("{type_}={status} on {} {name}", self.kind),
            async || {
                let object = self.find(name).await.ok_or("no such object")?;
                let conditions = &object["status"]["conditions"];
                let mut all = conditions.as_array().into_iter().flatten();
                let found = all
                    .find(|condition| condition["type"] == type_ && condition["status"] == status);
                found.cloned().ok_or_else(|| conditions.to_string())
            },
        )
        .await
    }

    /// Adds `apiVersion` and `kind`.
    pub fn typed(&self, mut object: Value) -> Value {
        object["apiVersion"] = json!(self.api_version);
        object["kind"] = json!(self.kind);
        object
    }

    fn expect(&self, verb: &str, name: &str, result: kube::Result<impl serde::Serialize>) -> Value {
        json!(result.unwrap_or_else(|error| panic!("cannot {verb} {} {name}: {error}", self.kind)))
    }
}

fn as_test() -> PatchParams {
    PatchParams {
        field_manager: Some("e2e".into()),
        ..PatchParams::default()
    }
}
