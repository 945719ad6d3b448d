//! Creating and changing objects.

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use knockon_model::{self as model, ObjectName, Query};
use knockon_service::kubernetes::{Call, is_segment};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Known, Objects, applied, merge_patch,
    read::Part,
    request::{Echo, Request},
};
use crate::{Error, Object};

impl<K: Object> Objects<K> {
    /// Makes the object have these fields, by server-side apply. Fields that the operator applied
    /// before and now leaves out go away, other managers' fields stay, and `status` is ignored.
    /// The kind must be declared with [`manages`](crate::Builder::manages).
    ///
    /// Nothing is sent if nothing would change. That is judged exactly, so a value that the API
    /// server rewrites (`1000m` to `1`, or a default inside an atomic list) costs each run a request
    /// that changes nothing.
    pub async fn apply(&self, object: &K) -> Result<K, Error> {
        let name = self.name_of(object.meta())?;
        self.memory().wanted.insert(self.key(&name));
        let call = self.call_for(&name)?.parameter("force", "true");
        let live = self
            .read(&Query::Get(name.clone()), Part::Whole)
            .await?
            .pop();
        self.check_visible(&name, object.meta())?;
        let mut wanted = self.manifest(&name, object)?;
        let mut based_on = None;
        if let Some(live) = &live {
            if applied::is_applied(&wanted, &live.json, &self.run.shared.operator.manager) {
                return self.parse(&name, &live.json);
            }
            wanted["metadata"]["uid"] = live.json["metadata"]["uid"].clone();
            // `object` may follow from an earlier read, and would then undo what came after that.
            let overtaken = self.memory().overtaken.get(&self.key(&name)).cloned();
            let version = based_on.insert(overtaken.unwrap_or_else(|| live.version.clone()));
            wanted["metadata"]["resourceVersion"] = json!(version.0);
        }
        let request = Request {
            verb: "apply",
            name: &name,
            based_on: based_on.as_ref(),
            call: call.with_body(Method::PATCH, "application/apply-patch+yaml", &wanted),
        };
        self.parse(&name, &self.store(request, Echo::Ignored).await?.json)
    }

    /// Creates an object, which may have a `generateName`. Prefer [`apply`](Self::apply) otherwise.
    pub async fn create(&self, object: &K) -> Result<K, Error> {
        let name = self.name_of(object.meta())?;
        if !is_segment(&name.namespace) {
            let namespace = &name.namespace;
            return Err(Error::Invalid(format!(
                "{namespace:?} is not a valid namespace"
            )));
        }
        self.memory().wanted.insert(self.key(&name));
        let call = Call::collection(&self.kind.type_key, &name.namespace);
        let request = Request {
            verb: "create",
            name: &name,
            based_on: None,
            call: call.with_body(
                Method::POST,
                "application/json",
                &self.manifest(&name, object)?,
            ),
        };
        let created = self.store(request, Echo::Ignored).await?;
        self.memory().wanted.insert(self.key(&created.name));
        self.parse(&created.name, &created.json)
    }

    /// Changes an object by JSON merge patch, unless that would leave it as it is.
    pub async fn patch(&self, object: &K, patch: impl Serialize) -> Result<K, Error> {
        let (mut basis, patch) = (self.basis(object.meta())?, self.to_json(patch)?);
        if !basis.is_whole() || merge_patch::changes(&basis.json, &patch) {
            basis = self.merge(&basis, "", patch, Echo::Ignored).await?;
        }
        self.parse(&basis.name, &basis.json)
    }

    /// Sets the object's status, unless it has that status already. Fields that `K` does not know
    /// are left alone.
    pub async fn set_status(&self, object: &K, status: impl Serialize) -> Result<(), Error> {
        let basis = self.basis(object.meta())?;
        let mut current = if basis.is_whole() {
            self.to_json(self.parse::<K>(&basis.name, &basis.json)?)?
        } else {
            self.to_json(object)?
        };
        let current = current
            .get_mut("status")
            .map(Value::take)
            .unwrap_or_default();
        if let Some(status) = merge_patch::between(current, self.to_json(status)?) {
            self.merge(&basis, "status", json!({"status": status}), Echo::Ignored)
                .await?;
        }
        Ok(())
    }

    /// Adds a finalizer, unless the object has it or is already being deleted.
    pub async fn add_finalizer(&self, object: &K, name: &str) -> Result<(), Error> {
        self.edit_finalizer(object.meta(), name, true).await
    }

    /// Removes a finalizer, if the object has it, and leaves the others.
    pub async fn remove_finalizer(&self, object: &K, name: &str) -> Result<(), Error> {
        self.edit_finalizer(object.meta(), name, false).await
    }

    pub(crate) async fn edit_finalizer(
        &self,
        metadata: &ObjectMeta,
        name: &str,
        wanted: bool,
    ) -> Result<(), Error> {
        let basis = self.basis(metadata)?;
        let metadata = self.metadata(&basis)?;
        let mut finalizers = metadata.finalizers.unwrap_or_default();
        match (finalizers.iter().any(|held| held == name), wanted) {
            (false, true) if metadata.deletion_timestamp.is_none() => finalizers.push(name.into()),
            (true, false) => finalizers.retain(|held| held != name),
            _ => return Ok(()),
        }
        let patch = json!({"metadata": {"finalizers": finalizers}});
        self.merge(&basis, "", patch, Echo::Wakes).await.map(drop)
    }

    async fn merge(
        &self,
        basis: &Known,
        subresource: &str,
        patch: Value,
        echo: Echo,
    ) -> Result<Known, Error> {
        let patch = merge_patch::conditional(patch, &basis.version.0).ok_or_else(|| {
            Error::Invalid(format!(
                "a patch of {} must be an object",
                self.describe(&basis.name)
            ))
        })?;
        let call = self.call_for(&basis.name)?.segment(subresource);
        let request = Request {
            verb: if subresource.is_empty() {
                "patch"
            } else {
                "set the status of"
            },
            name: &basis.name,
            based_on: Some(&basis.version),
            call: call.with_body(Method::PATCH, "application/merge-patch+json", &patch),
        };
        self.store(request, echo).await
    }

    /// The object as a request's body: placed, typed, and without what the API server sets.
    fn manifest(&self, name: &ObjectName, object: &K) -> Result<Value, Error> {
        let given = object.meta().clone();
        // The garbage collector would delete it at once, and every run would make it again.
        if let Some(primary) = self.run.shared.primary.get()
            && primary
                .namespace
                .as_ref()
                .is_some_and(|own| **own != *name.namespace)
            && (given.owner_references.iter().flatten())
                .any(|it| Some(&it.uid) == primary.uid.as_ref())
        {
            let object = self.describe(name);
            return Err(Error::Invalid(format!(
                "{object} cannot be owned by a primary of another namespace"
            )));
        }
        let metadata = ObjectMeta {
            namespace: Some(name.namespace.to_string()).filter(|_| self.kind.namespaced),
            name: given.name,
            generate_name: given.generate_name,
            labels: given.labels.filter(|labels| !labels.is_empty()),
            annotations: given
                .annotations
                .filter(|annotations| !annotations.is_empty()),
            finalizers: given.finalizers.filter(|finalizers| !finalizers.is_empty()),
            owner_references: given.owner_references.filter(|owners| !owners.is_empty()),
            ..Default::default()
        };
        let mut manifest = merge_patch::without_nulls(self.to_json(object)?);
        if let Some(fields) = manifest.as_object_mut() {
            fields.remove("status");
            fields.insert("apiVersion".into(), json!(self.kind.api_version()));
            fields.insert("kind".into(), json!(self.kind.name));
            fields.insert("metadata".into(), json!(metadata));
        }
        Ok(manifest)
    }

    /// An object outside the declared labels would read as absent, and be applied for ever.
    fn check_visible(&self, name: &ObjectName, metadata: &ObjectMeta) -> Result<(), Error> {
        let facts = model::Object {
            name: name.clone(),
            labels: metadata.labels.iter().flatten().collect(),
            ..Default::default()
        };
        if self.view().answers(&Query::Get(name.clone()), &facts) {
            return Ok(());
        }
        let object = self.describe(name);
        Err(Error::Invalid(format!(
            "{object} lacks the labels that its input selects"
        )))
    }
}

impl Known {
    /// False for a basis made from a caller's stale copy, which has metadata alone.
    fn is_whole(&self) -> bool {
        self.json.get("kind").is_some()
    }
}
