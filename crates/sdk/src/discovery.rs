//! Kinds that a user names, as in a reference or a template.

use knockon_core::TypeKey;
use knockon_kube::{Api, ApiError, Call, list};
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Kind, Run};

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

/// Lists from the API server. A 404 stands for no objects only if no version has the type.
pub(crate) async fn list_if_served(
    api: &Api,
    type_key: &TypeKey,
    call: &Call,
    visit: impl FnMut(&[u8]),
) -> Result<(), Error> {
    let listed = match list::all(api, call, visit).await {
        Ok(()) => Ok(()),
        Err(error) => knockon_kube::discovery::confirm_absence(api, type_key, error)
            .await
            .map(drop),
    };
    listed.map_err(|error| Error::api(format!("list {type_key}"), &error))
}

impl Run {
    /// Asks the API server for a kind's plural and scope; `None` if it serves the kind in no version.
    /// This is not recorded, so use [`requeue_after`](Self::requeue_after) to notice its arrival.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Kind>, Error> {
        self.discover_on("", api_version, kind).await
    }

    /// Like [`discover`](Self::discover), in a [further cluster](Kind::on_cluster).
    pub async fn discover_on(
        &self,
        cluster: &str,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Kind>, Error> {
        let named = Kind::<()>::cluster_scoped(api_version, kind, kind);
        let named = named.on_cluster(cluster).type_key;
        // A subresource is listed with its parent's kind.
        let is_it = |it: &Resource| it.kind == kind && !it.name.contains('/');
        let found = self.find_resource(&named, is_it).await?;
        Ok(found.map(|it| {
            let new = if it.namespaced {
                Kind::namespaced
            } else {
                Kind::cluster_scoped
            };
            new(api_version, kind, &it.name).on_cluster(cluster)
        }))
    }

    /// Asks the API server what `kind` is in the objects of a type that is known only by its plural;
    /// `None` if it serves the type in no version. This is not recorded.
    pub async fn discover_name<K>(&self, kind: &Kind<K>) -> Result<Option<String>, Error> {
        let is_it = |it: &Resource| *it.name == *kind.type_key.resource;
        let found = self.find_resource(&kind.type_key, is_it).await?;
        Ok(found.map(|it| it.kind))
    }

    /// Looks in the group and version of `named`, whose resource may be a plural or a kind.
    async fn find_resource(
        &self,
        named: &TypeKey,
        is_it: impl Fn(&Resource) -> bool,
    ) -> Result<Option<Resource>, Error> {
        let api = self.api(&named.cluster);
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
            let is_served = match knockon_kube::discovery::is_served(&api, named).await {
                Err(ApiError::NotPlural { plural, .. }) => {
                    knockon_kube::discovery::is_served(&api, &with_resource(&plural)).await?
                }
                served => served?,
            };
            if is_served && !answered {
                return Err(ApiError::StrayNotFound);
            }
            Ok(None)
        };
        find.await
            .map_err(|error| Error::api(format!("discover {named}"), &error))
    }

    /// A cluster's aggregated discovery documents, of the core group and of all others. This is not
    /// recorded.
    pub async fn discovery_documents(&self, cluster: &str) -> Result<[Value; 2], Error> {
        let fetch = async |root| {
            let answer = self
                .api(cluster)
                .send(Call::aggregated_discovery(root))
                .await;
            answer
                .and_then(|(_, json)| Ok(serde_json::from_slice(&json)?))
                .map_err(|error| Error::api(format!("discover {root}"), &error))
        };
        Ok([fetch("/api").await?, fetch("/apis").await?])
    }

    /// Whether the operator declares the kind. Any other can be read only when [`polled`](Self::polled).
    pub fn declares<K>(&self, kind: &Kind<K>) -> bool {
        self.shared
            .operator
            .declaration
            .views
            .contains_key(&kind.type_key)
    }
}

impl<K> Kind<K> {
    /// Whether its objects live in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.namespaced
    }
}
