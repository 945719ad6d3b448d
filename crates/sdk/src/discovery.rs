//! Kinds that a user names, as in a reference or a template.

use knockon_model::TypeKey;
use knockon_service::kubernetes::Call;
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

impl Run {
    /// Asks the API server for a kind's plural and scope; `None` if it does not serve the kind.
    /// This is not recorded, so use [`requeue_after`](Self::requeue_after) to notice its arrival.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Kind>, Error> {
        let group_version = Kind::<()>::cluster_scoped(api_version, kind, "").type_key;
        let resources = self.resources_of(&group_version).await?;
        // A subresource is listed with its parent's kind.
        let found = resources
            .iter()
            .find(|it| it.kind == kind && !it.name.contains('/'));
        Ok(found.map(|it| {
            let new = if it.namespaced {
                Kind::namespaced
            } else {
                Kind::cluster_scoped
            };
            new(api_version, kind, &it.name)
        }))
    }

    /// Asks the API server what `kind` is in the objects of a type that is known only by its plural;
    /// `None` if it does not serve the type. This is not recorded.
    pub async fn discover_name<K>(&self, kind: &Kind<K>) -> Result<Option<String>, Error> {
        let mut group_version = kind.type_key.clone();
        group_version.resource = "".into();
        let mut resources = self.resources_of(&group_version).await?.into_iter();
        Ok(resources
            .find(|it| *it.name == *kind.type_key.resource)
            .map(|it| it.kind))
    }

    async fn resources_of(&self, group_version: &TypeKey) -> Result<Vec<Resource>, Error> {
        let api = self.api(&group_version.cluster);
        let answer = api.send(Call::collection(group_version, "")).await;
        match answer.and_then(|(_, json)| Ok(serde_json::from_slice(&json)?)) {
            Ok(Document { resources }) => Ok(resources.unwrap_or_default()),
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            Err(error) => {
                let api_version = format!("{}/{}", group_version.group, group_version.version);
                let action = format!("discover {}", api_version.trim_start_matches('/'));
                Err(Error::api(action, &error))
            }
        }
    }

    /// A cluster's aggregated discovery documents, of the core group and of all others. This is not
    /// recorded.
    pub async fn discovery_documents(&self, cluster: &str) -> Result<[Value; 2], Error> {
        let fetch = async |root| {
            let answer = self
                .api(cluster)
                .send(Call::aggregated_discovery(root))
                .await;
            (answer.and_then(|(_, json)| Ok(serde_json::from_slice(&json)?)))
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
