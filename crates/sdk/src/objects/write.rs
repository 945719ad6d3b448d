//! Creating and changing objects.

use http::Method;
use k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use knockon_core::ObjectName;
use knockon_kube::{Call, is_segment};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Known, Objects, merge_patch,
    observations::Sighting,
    request::{Echo, Insertion, Request},
};
use crate::{Error, Object};

impl<K: Object> Objects<K> {
    /// Creates an object, which may have a `generateName`. Prefer [`apply`](Self::apply) otherwise.
    ///
    /// If the name is taken, the error's [`code`](Error::code) is 409. Code that handles it is not
    /// run again, unless it had found that object absent.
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
        let created = match self.insert(request).await? {
            Insertion::Stored(created) => created,
            Insertion::Refused(conflict) => return Err(self.name_taken(&name, conflict).await),
        };
        self.memory().wanted.insert(self.key(&created.name));
        self.parse(&created.name, &created.json)
    }

    /// A taken name is a reason to run again only if it proves one of the code's reads wrong.
    async fn name_taken(&self, name: &ObjectName, conflict: Error) -> Error {
        if !self.has_looked_for(name) {
            return conflict;
        }
        match self.occupant(name).await {
            Ok(Some((facts, _))) if self.is_hidden(&facts) => self.hidden(name),
            Ok(Some((facts, _))) if self.first_sighting(&facts) != Some(Sighting::Absent) => {
                conflict
            }
            Ok(_) => self.run.note_conflict(conflict),
            Err(_) => conflict,
        }
    }

    /// Changes an object by JSON merge patch, unless that would leave it as it is.
    pub async fn patch(&self, object: &K, patch: impl Serialize) -> Result<K, Error> {
        let (mut basis, patch) = (self.basis(object.meta())?, self.to_json(patch)?);
        if !basis.is_whole() || merge_patch::changes(&basis.json, &patch) {
            let mut fields = patch.as_object().into_iter().flat_map(Map::keys);
            let echo = self.echo_of(&basis.name, fields.all(|field| field == "status"));
            basis = self.merge(&basis, "", patch, echo).await?;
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
            let echo = self.echo_of(&basis.name, true);
            self.merge(&basis, "status", json!({"status": status}), echo)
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

    pub(super) async fn merge(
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
    pub(super) fn manifest(&self, name: &ObjectName, object: &K) -> Result<Value, Error> {
        let given = object.meta().clone();
        self.check_owner(name, &given)?;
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
            if self.holds_secrets() {
                fold_string_data(fields);
            }
        }
        Ok(manifest)
    }

    /// The garbage collector would delete an object whose owner it cannot find, and every run would
    /// make it again.
    fn check_owner(&self, name: &ObjectName, metadata: &ObjectMeta) -> Result<(), Error> {
        let shared = &self.run.shared;
        let (Some(primary), Some(primaries)) =
            (shared.primary.get(), &shared.operator.declaration.primary)
        else {
            return Ok(());
        };
        let mut owners = metadata.owner_references.iter().flatten();
        if !owners.any(|it| Some(&it.uid) == primary.uid.as_ref()) {
            return Ok(());
        }
        let is_abroad =
            self.run.remote.is_some() || primaries.type_key.cluster != self.kind.type_key.cluster;
        let place = match &primary.namespace {
            _ if is_abroad => "cluster",
            Some(own) if **own != *name.namespace => "namespace",
            _ => return Ok(()),
        };
        let object = self.describe(name);
        Err(Error::Invalid(format!(
            "{object} cannot be owned by a primary of another {place}"
        )))
    }
}

/// Moves a Secret's `stringData` into `data`. The API server does the same, but leaves the keys in
/// `data` with no manager, so that no apply would ever remove them.
fn fold_string_data(secret: &mut Map<String, Value>) {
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

impl Known {
    /// False for a basis made from a caller's stale copy, which has metadata alone.
    fn is_whole(&self) -> bool {
        self.json.get("kind").is_some()
    }
}
