//! Kinds that a user names, as in a reference or a template.

use knockon_core::TypeKey;
use knockon_kube::{ApiError, Call, discovery};
use serde::Deserialize;
use serde_json::Value;

use crate::{context::Context, error::Error, kind::Kind};

#[derive(Deserialize)]
struct Document {
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
}

pub(crate) async fn find_kind(
    run: &Context,
    cluster: &str,
    api_version: &str,
    kind: &str,
) -> Result<Option<Kind>, Error> {
    let named = Kind::<()>::cluster_scoped(api_version, kind, kind);
    let named = named.on_cluster(cluster).type_key;
    // A subresource is listed with its parent's kind.
    let is_it = |it: &Resource| it.kind == kind && !it.name.contains('/');
    let found = find_resource(run, &named, is_it).await?;
    Ok(found.map(|it| {
        let new = if it.namespaced {
            Kind::namespaced
        } else {
            Kind::cluster_scoped
        };
        new(api_version, kind, &it.name).on_cluster(cluster)
    }))
}

pub(crate) async fn kind_name(run: &Context, type_key: &TypeKey) -> Result<Option<String>, Error> {
    let is_it = |it: &Resource| *it.name == *type_key.resource;
    let found = find_resource(run, type_key, is_it).await?;
    Ok(found.map(|it| it.kind))
}

pub(crate) async fn documents(run: &Context, cluster: &str) -> Result<[Value; 2], Error> {
    let fetch = async |root| {
        let answer = run
            .api(cluster)
            .send(Call::aggregated_discovery(root))
            .await;
        answer
            .and_then(|(_, json)| Ok(serde_json::from_slice(&json)?))
            .map_err(|error| Error::api(format!("discover {root}"), error))
    };
    Ok([fetch("/api").await?, fetch("/apis").await?])
}

/// Looks in the group and version of `named`, whose resource may be a plural or a kind.
async fn find_resource(
    run: &Context,
    named: &TypeKey,
    is_it: impl Fn(&Resource) -> bool,
) -> Result<Option<Resource>, Error> {
    let api = run.api(&named.cluster);
    let with_resource = |resource: &str| {
        let mut type_key = named.clone();
        type_key.resource = resource.into();
        type_key
    };
    let find = async {
        let answered = match api.send(Call::collection(&with_resource(""), "")).await {
            Ok((_, json)) => {
                let Document { resources } = serde_json::from_slice(&json)?;
                if let Some(found) = resources.into_iter().flatten().find(&is_it) {
                    return Ok(Some(found));
                }
                true
            }
            Err(error) if error.code() == Some(404) => false,
            Err(error) => return Err(error),
        };
        // This fails if another version has the resource.
        let is_served = match discovery::is_served(&api, named).await {
            Err(ApiError::NotPlural { plural, .. }) => {
                discovery::is_served(&api, &with_resource(&plural)).await?
            }
            served => served?,
        };
        if is_served && !answered {
            return Err(ApiError::StrayNotFound);
        }
        Ok(None)
    };
    find.await
        .map_err(|error| Error::api(format!("discover {named}"), error))
}
