//! Kinds that a user names, as in a reference or a template.

use knockon_service::kubernetes::Call;
use serde::Deserialize;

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
        let api = self.api("");
        let answer = api.send(Call::collection(&group_version, "")).await;
        let resources = match answer.and_then(|(_, json)| Ok(serde_json::from_slice(&json)?)) {
            Ok(Document { resources }) => resources.unwrap_or_default(),
            Err(error) if error.code() == Some(404) => return Ok(None),
            Err(error) => return Err(Error::api(format!("discover {api_version}"), &error)),
        };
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
