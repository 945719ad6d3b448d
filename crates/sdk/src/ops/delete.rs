//! Guarded deletion and pruning.

use bytes::Bytes;
use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use knockon_client::Part;
use knockon_core::{Query, Write};
use kube::core::Selector;
use serde_json::json;

use super::{
    read,
    request::{self, Request, Wake},
};
use crate::{error::Error, scope::Scope};

pub(crate) async fn delete_named(scope: &Scope, name: &str) -> Result<bool, Error> {
    let Some(metadata) = read::get_metadata(scope, name).await? else {
        return Ok(false);
    };
    delete_version(scope, &metadata, Wake::Always).await?;
    Ok(true)
}

pub(crate) async fn prune(scope: &Scope, selector: &Selector) -> Result<(), Error> {
    if selector.selects_all() {
        let kind = &scope.kind.name;
        return Err(Error::Invalid(format!("pruning {kind} needs a selector")));
    }
    let selected = read::read(scope, &read::list_query(scope, selector)?, Part::Metadata).await?;
    delete_unwanted(scope, read::metadata_of_each(scope, &selected)?).await
}

pub(crate) async fn prune_owned(scope: &Scope) -> Result<(), Error> {
    let primary = scope.run.state.primary.get().and_then(|it| it.uid.as_ref());
    let mut referrers = read::read(scope, &read::referrers_query(scope), Part::Metadata).await?;
    if let Some(namespace) = scope.run.narrowed_to().filter(|_| scope.kind.namespaced) {
        referrers.retain(|it| *it.name.namespace == *namespace);
    }
    let mut owned = read::metadata_of_each(scope, &referrers)?;
    owned.retain(|metadata| {
        metadata
            .owner_references
            .iter()
            .flatten()
            .any(|owner| owner.controller == Some(true) && Some(&owner.uid) == primary)
    });
    let mut ours = Vec::new();
    for metadata in owned {
        let name = scope.name_of(&metadata)?;
        if scope.cache().wanted.contains(&scope.key(&name)) {
            continue;
        }
        // The bus carries no `managedFields` of a sensitive kind.
        let whole = read::read(scope, &Query::Get(name), Part::Whole)
            .await?
            .pop();
        let managers = whole
            .map(|whole| scope.metadata(&whole))
            .transpose()?
            .and_then(|it| it.managed_fields);
        let manager = Some(&scope.run.state.operator.manager);
        if managers
            .iter()
            .flatten()
            .any(|entry| entry.manager.as_ref() == manager)
        {
            ours.push(metadata);
        }
    }
    delete_unwanted(scope, ours).await
}

/// Tries them all, and returns the first error.
async fn delete_unwanted(scope: &Scope, candidates: Vec<ObjectMeta>) -> Result<(), Error> {
    let mut result = Ok(());
    for metadata in candidates {
        let key = scope.key(&scope.name_of(&metadata)?);
        if !scope.cache().wanted.contains(&key) {
            result = result.and(delete_version(scope, &metadata, Wake::IfRead).await);
        }
    }
    result
}

pub(crate) async fn delete_version(
    scope: &Scope,
    metadata: &ObjectMeta,
    wake: Wake,
) -> Result<(), Error> {
    let base = scope.base(metadata)?;
    let metadata = scope.metadata(&base)?;
    if metadata.deletion_timestamp.is_some() {
        return Ok(());
    }
    let options = json!({
        "propagationPolicy": "Background",
        "preconditions": {"uid": metadata.uid, "resourceVersion": base.version},
    });
    let request = Request {
        verb: "delete",
        name: &base.name,
        based_on: Some(&base.version),
        call: request::call_for(scope, &base.name)?.with_body(
            Method::DELETE,
            "application/json",
            &options,
        ),
    };
    let (permit, answer) = request::send(scope, &request, request.call.clone()).await?;
    match request::confirmed(scope, answer).await {
        Err(error) if error.code() != Some(404) => {
            return Err(request::failed(scope, &request, permit, error));
        }
        Ok((_, json)) if wake == Wake::IfRead => request::deleted(scope, &request, permit, &json),
        _ => request::report_change(
            scope,
            permit,
            Write::Deleted(base.name, base.version),
            &Bytes::new(),
            wake,
        ),
    }
    Ok(())
}
