//! Setting a status, in a way that edits to a primary's metadata cannot starve.

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{
    merge_patch,
    request::{self, Request, Wake},
    write,
};
use crate::{cache::CachedObject, error::Error, scope::Scope};

/// Like `Scope::base`, but also finds a version that the run has since seen superseded.
pub(crate) fn base(scope: &Scope, metadata: &ObjectMeta) -> Result<CachedObject, Error> {
    let base = scope.base(metadata)?;
    let cache = scope.cache();
    let superseded = cache.superseded.get(&scope.key(&base.name));
    let superseded = superseded.filter(|it| !base.is_whole && it.stands_for(&base.version));
    Ok(superseded.cloned().unwrap_or(base))
}

/// Sends the difference between `status` and the status in the object `current`.
pub(crate) async fn set(
    scope: &Scope,
    base: &CachedObject,
    mut current: Value,
    status: Value,
) -> Result<(), Error> {
    let current = current.get_mut("status").map(Value::take);
    let Some(change) = merge_patch::between(current.unwrap_or_default(), status) else {
        return Ok(());
    };
    let wake = request::wake_for(scope, &base.name, true);
    let conflict = match write::merge(scope, base, "status", json!({"status": change}), wake).await
    {
        Err(conflict @ Error::Conflict { .. }) if base.is_whole && wake == Wake::Never => conflict,
        result => return result.map(drop),
    };
    match set_despite_metadata(scope, base, change).await {
        // A failed `test` blames no field, unlike a failed validation.
        Err(Error::Api {
            code: Some(404 | 422),
            fields,
            ..
        }) if fields.is_empty() => Err(conflict),
        result => {
            scope.run.forget_conflict(&conflict);
            result
        }
    }
}

/// The write is reported as based on no version, so the edits that it passed over still wake the
/// primary.
async fn set_despite_metadata(
    scope: &Scope,
    base: &CachedObject,
    change: Value,
) -> Result<(), Error> {
    let call = request::call_for(scope, &base.name)?.segment("status");
    let mut read: Value = scope.parse(base)?;
    let patch = guarded_patch(&read, change);
    let request = Request {
        verb: "set the status of",
        name: &base.name,
        based_on: None,
        call: call.with_body(Method::PATCH, "application/json-patch+json", &patch),
    };
    let stored = request::store(scope, request, Wake::Never).await?;

    // The code has not seen those edits, so its later writes stay conditional on what it read.
    read["status"] = scope.parse::<Value>(&stored)?["status"].take();
    let seen = CachedObject {
        json: read.to_string().into(),
        ..base.clone()
    };
    let (key, mut cache) = (scope.key(&base.name), scope.cache());
    let first_read = cache.changed_by_others.entry(key.clone());
    first_read.or_insert_with(|| base.version.clone());
    cache.superseded.insert(key, seen);
    Ok(())
}

/// A JSON Patch that merges `change` into the status, if only metadata has changed since `read`.
fn guarded_patch(read: &Value, change: Value) -> Value {
    let mut paths = vec!["/metadata/uid".to_owned(), "/status".to_owned()];
    if read["metadata"]["generation"].is_null() {
        // Some built-in kinds, such as Service, count no generations.
        paths.extend(["/spec", "/metadata/deletionTimestamp"].map(String::from));
    } else {
        paths.push("/metadata/generation".into());
    }
    // The API server lets a test for null pass if the field is absent.
    let test = |path: String| json!({"op": "test", "path": path, "value": read.pointer(&path)});
    let status = merge_patch::apply(read["status"].clone(), change);
    let set = json!({"op": "add", "path": "/status", "value": status});
    paths.into_iter().map(test).chain([set]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_patch_holds_identity_generation_and_status_and_keeps_unknown_fields() {
        let status = json!({"ours": 1, "gone": 1, "theirs": 1});
        let read = json!({"metadata": {"uid": "u", "generation": 2}, "status": status});
        let expected = json!([
            {"op": "test", "path": "/metadata/uid", "value": "u"},
            {"op": "test", "path": "/status", "value": status},
            {"op": "test", "path": "/metadata/generation", "value": 2},
            {"op": "add", "path": "/status", "value": {"ours": 2, "theirs": 1}},
        ]);
        assert_eq!(
            guarded_patch(&read, json!({"ours": 2, "gone": null})),
            expected
        );
    }

    #[test]
    fn without_a_generation_the_patch_holds_the_spec() {
        let read = json!({"metadata": {"uid": "u"}, "spec": {"a": 1}});
        let test = json!({"op": "test", "path": "/spec", "value": {"a": 1}});
        assert_eq!(guarded_patch(&read, json!({}))[2], test);
    }
}
