//! Creating and changing objects.

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use knockon_core::ObjectName;
use knockon_kube::{Call, fold_string_data, is_segment};
use serde_json::{Map, Value, json};

use super::{
    merge_patch,
    observations::{self, ReadResult},
    read,
    request::{self, Insertion, Request, Wake},
};
use crate::{cache::CachedObject, error::Error, scope::Scope};

/// An object to write. An error from encoding it is returned only after the object is marked as
/// wanted, so that pruning spares it.
pub(crate) struct Encoded<'a> {
    pub metadata: &'a ObjectMeta,
    pub json: Result<Value, Error>,
}

pub(crate) async fn create(scope: &Scope, object: Encoded<'_>) -> Result<CachedObject, Error> {
    let name = scope.name_of(object.metadata)?;
    if !is_segment(&name.namespace) {
        let namespace = &name.namespace;
        return Err(Error::Invalid(format!(
            "{namespace:?} is not a valid namespace"
        )));
    }
    scope.cache().wanted.insert(scope.key(&name));
    let call = Call::collection(&scope.kind.type_key, &name.namespace);
    let request = Request {
        verb: "create",
        name: &name,
        based_on: None,
        call: call.with_body(
            Method::POST,
            "application/json",
            &manifest(scope, &name, object)?,
        ),
    };
    let created = match request::insert(scope, request).await? {
        Insertion::Stored(created) => created,
        Insertion::Refused(conflict) => return Err(name_taken(scope, &name, conflict).await),
    };
    scope.cache().wanted.insert(scope.key(&created.name));
    Ok(created)
}

/// A taken name is a reason to run again only if it proves one of the code's reads wrong.
async fn name_taken(scope: &Scope, name: &ObjectName, conflict: Error) -> Error {
    if !observations::has_looked_for(scope, name) {
        return conflict;
    }
    match read::get_unfiltered(scope, name).await {
        Ok(Some((facts, _))) if scope.is_hidden(&facts) => scope.hidden(name),
        Ok(Some((facts, _)))
            if observations::first_read(scope, &facts) != Some(ReadResult::Absent) =>
        {
            conflict
        }
        Ok(_) => scope.run.note_conflict(conflict),
        Err(_) => conflict,
    }
}

pub(crate) async fn patch(
    scope: &Scope,
    metadata: &ObjectMeta,
    patch: Value,
) -> Result<CachedObject, Error> {
    let mut base = scope.base(metadata)?;
    if !base.is_whole || merge_patch::changes(&scope.parse(&base)?, &patch) {
        let mut fields = patch.as_object().into_iter().flat_map(Map::keys);
        let wake = request::wake_for(scope, &base.name, fields.all(|field| field == "status"));
        base = merge(scope, &base, "", patch, wake).await?;
    }
    Ok(base)
}

pub(crate) async fn edit_finalizer(
    scope: &Scope,
    metadata: &ObjectMeta,
    name: &str,
    wanted: bool,
) -> Result<(), Error> {
    let base = scope.base(metadata)?;
    let metadata = scope.metadata(&base)?;
    let mut finalizers = metadata.finalizers.unwrap_or_default();
    match (finalizers.iter().any(|held| held == name), wanted) {
        (false, true) if metadata.deletion_timestamp.is_none() => finalizers.push(name.into()),
        (true, false) => finalizers.retain(|held| held != name),
        _ => return Ok(()),
    }
    let patch = json!({"metadata": {"finalizers": finalizers}});
    merge(scope, &base, "", patch, Wake::Always).await.map(drop)
}

pub(super) async fn merge(
    scope: &Scope,
    base: &CachedObject,
    subresource: &str,
    patch: Value,
    wake: Wake,
) -> Result<CachedObject, Error> {
    let patch = merge_patch::conditional(patch, &base.version.to_string()).ok_or_else(|| {
        Error::Invalid(format!(
            "a patch of {} must be an object",
            scope.describe(&base.name)
        ))
    })?;
    let call = request::call_for(scope, &base.name)?.segment(subresource);
    let request = Request {
        verb: if subresource.is_empty() {
            "patch"
        } else {
            "set the status of"
        },
        name: &base.name,
        based_on: Some(&base.version),
        call: call.with_body(Method::PATCH, "application/merge-patch+json", &patch),
    };
    request::store(scope, request, wake).await
}

/// The object as a request's body: with its namespace and kind, and without what the API server sets.
pub(super) fn manifest(
    scope: &Scope,
    name: &ObjectName,
    object: Encoded<'_>,
) -> Result<Value, Error> {
    let given = object.metadata.clone();
    check_owner(scope, name, &given)?;
    let metadata = ObjectMeta {
        namespace: Some(name.namespace.to_string()).filter(|_| scope.kind.namespaced),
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
    let mut manifest = merge_patch::without_nulls(object.json?);
    if let Some(fields) = manifest.as_object_mut() {
        fields.remove("status");
        fields.insert("apiVersion".into(), json!(scope.kind.api_version()));
        fields.insert("kind".into(), json!(scope.kind.name));
        fields.insert("metadata".into(), json!(metadata));
        if scope.holds_secrets() {
            fold_string_data(fields);
        }
    }
    Ok(manifest)
}

/// The garbage collector would delete an object whose owner it cannot find, and every run would
/// make it again.
fn check_owner(scope: &Scope, name: &ObjectName, metadata: &ObjectMeta) -> Result<(), Error> {
    let state = &scope.run.state;
    let (Some(primary), Some(primaries)) =
        (state.primary.get(), &state.operator.declaration.primary)
    else {
        return Ok(());
    };
    let mut owners = metadata.owner_references.iter().flatten();
    if !owners.any(|it| Some(&it.uid) == primary.uid.as_ref()) {
        return Ok(());
    }
    let is_other_cluster =
        scope.run.remote.is_some() || primaries.type_key.cluster != scope.kind.type_key.cluster;
    let place = match &primary.namespace {
        _ if is_other_cluster => "cluster",
        Some(own) if **own != *name.namespace => "namespace",
        _ => return Ok(()),
    };
    let object = scope.describe(name);
    Err(Error::Invalid(format!(
        "{object} cannot be owned by a primary of another {place}"
    )))
}
