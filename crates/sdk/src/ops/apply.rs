//! Server-side apply, on condition that the object is as the run has seen it.

use std::time::Duration;

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use knockon_client::Part;
use knockon_core::{self as model, ObjectName, Query, Version};
use serde_json::{Value, json};

use super::{
    adoption::{OtherOwner, other_owner},
    applied, emptied, merge_patch,
    observations::{self, ReadResult},
    read,
    request::{self, Insertion, Request, Wake},
    write::{self, Encoded},
};
use crate::{cache::CachedObject, error::Error, scope::Scope};

/// No stored object has this version, and the API server ignores it when an apply creates.
const ABSENT: &str = "1";
/// No watch reports the deletion of an object outside the filter.
const RECHECK_HIDDEN: Duration = Duration::from_mins(1);

/// What to do about an object that is someone else's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfForeign {
    Refuse,
    Adopt,
}

pub(crate) async fn apply(
    scope: &Scope,
    if_foreign: IfForeign,
    object: Encoded<'_>,
) -> Result<CachedObject, Error> {
    let metadata = object.metadata;
    let name = scope.name_of(metadata)?;
    scope.cache().wanted.insert(scope.key(&name));
    let query = Query::Get(name.clone());
    let live = read::read(scope, &query, Part::Whole).await?.pop();
    check_visible(scope, &name, metadata)?;
    let wanted = write::manifest(scope, &name, object)?;
    let (current, live): (Value, _) = match live {
        Some(live) => {
            let current = scope.parse(&live)?;
            if applied::is_applied(&wanted, &current, scope.manager()) {
                return Ok(live);
            }
            (current, live)
        }
        // `object` may hold only a few fields, so applying it would create a partial object.
        None if observations::has_found(scope, &name) => {
            return Err(outdated(scope, &name, "it has gone since the run read it"));
        }
        None => {
            let request = apply_request(scope, &name, wanted.clone(), None)?;
            let conflict = match request::insert(scope, request).await? {
                Insertion::Stored(created) => return Ok(created),
                Insertion::Refused(conflict) => conflict,
            };
            match read::get_unfiltered(scope, &name).await? {
                Some((facts, live)) if scope.is_hidden(&facts) => {
                    if if_foreign == IfForeign::Refuse {
                        scope.run.requeue_after(RECHECK_HIDDEN);
                        return Err(scope.hidden(&name));
                    }
                    (scope.parse(&live)?, live)
                }
                _ => return Err(scope.run.note_conflict(conflict)),
            }
        }
    };
    let idle_applies = &scope.run.state.operator.idle_applies;
    let fingerprint = |it: &Value| applied::fingerprint(&wanted, it, scope.manager());
    let before = fingerprint(&current);
    if before.is_some_and(|it| idle_applies.lock().recall(it)) {
        return Ok(live);
    }
    let stored = Box::pin(apply_over(
        scope,
        live,
        current,
        wanted.clone(),
        metadata,
        if_foreign,
    ))
    .await?;
    let after = || fingerprint(&scope.parse(&stored).ok()?);
    if let Some(unchanged) = before.filter(|_| before == after()) {
        idle_applies.lock().remember(unchanged);
    }
    Ok(stored)
}

/// `current` is `live`, parsed.
async fn apply_over(
    scope: &Scope,
    mut live: CachedObject,
    current: Value,
    mut wanted: Value,
    metadata: &ObjectMeta,
    if_foreign: IfForeign,
) -> Result<CachedObject, Error> {
    live.version = version_relied_on(scope, &live)?;
    let mut prepared = current.clone();
    let stored = scope.metadata(&live)?;
    match (other_owner(metadata, &stored, scope.manager()), if_foreign) {
        (Some(other_owner), IfForeign::Refuse) => {
            return Err(held(scope, &live.name, &other_owner));
        }
        (Some(OtherOwner::Controller(old)), IfForeign::Adopt) => {
            let owners = stored.owner_references.iter().flatten();
            prepared["metadata"]["ownerReferences"] =
                json!(owners.filter(|it| it.uid != old.uid).collect::<Vec<_>>());
        }
        _ => {}
    }
    // A group without a dot is built in and reads null as empty, so a workload rolls out once.
    if scope.kind.type_key.group.contains('.') {
        emptied::clear(&wanted, &mut prepared, scope.manager());
    }
    wanted["metadata"]["uid"] = json!(stored.uid);
    if let Some(patch) = merge_patch::between(current, prepared) {
        live = write::merge(scope, &live, "", patch, Wake::IfRead).await?;
    }
    let request = apply_request(scope, &live.name, wanted, Some(&live.version))?;
    request::store(scope, request, Wake::IfRead).await
}

/// The version that the run first read. The applied fields may be computed from it, and must
/// not overwrite a later change.
fn version_relied_on(scope: &Scope, live: &CachedObject) -> Result<Version, Error> {
    match observations::first_read(scope, &read::facts(scope, live)?) {
        Some(ReadResult::At(version)) => Ok(version),
        Some(ReadResult::Absent) => Err(outdated(
            scope,
            &live.name,
            "it has appeared since the run found it absent",
        )),
        None => {
            let changed_by_others = scope
                .cache()
                .changed_by_others
                .get(&scope.key(&live.name))
                .cloned();
            Ok(changed_by_others.unwrap_or_else(|| live.version.clone()))
        }
    }
}

fn outdated(scope: &Scope, name: &ObjectName, reason: &str) -> Error {
    scope.run.note_conflict(Error::Conflict {
        action: format!("apply {}", scope.describe(name)),
        reason: reason.into(),
        source: None,
    })
}

fn apply_request<'a>(
    scope: &Scope,
    name: &'a ObjectName,
    mut wanted: Value,
    based_on: Option<&'a Version>,
) -> Result<Request<'a>, Error> {
    wanted["metadata"]["resourceVersion"] = based_on.map_or(json!(ABSENT), |it| json!(it));
    let call = request::call_for(scope, name)?.parameter("force", "true");
    Ok(Request {
        verb: "apply",
        name,
        based_on,
        call: call.with_body(Method::PATCH, "application/apply-patch+yaml", &wanted),
    })
}

/// An object outside the declared labels would read as absent once it is applied.
fn check_visible(scope: &Scope, name: &ObjectName, metadata: &ObjectMeta) -> Result<(), Error> {
    let facts = model::Object {
        name: name.clone(),
        labels: metadata.labels.iter().flatten().collect(),
        ..Default::default()
    };
    if scope.is_hidden(&facts) {
        let object = scope.describe(name);
        return Err(Error::Invalid(format!(
            "{object} lacks the labels that its input selects"
        )));
    }
    Ok(())
}

fn held(scope: &Scope, name: &ObjectName, other_owner: &OtherOwner<'_>) -> Error {
    Error::Foreign {
        object: scope.describe(name),
        reason: match other_owner {
            OtherOwner::Controller(it) => format!("is controlled by {} {}", it.kind, it.name),
            OtherOwner::Creator => "was made by someone else".into(),
        },
    }
}
