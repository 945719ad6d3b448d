//! Reading and writing single objects.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use http::Method;
use k8s_openapi::api::core::v1::Namespace;
use knockon_core::{ObjectName, TypeKey};
use knockon_kube::{Api, Call};
use knockon_runtime::Retry;
use kube::api::{WatchEvent, WatchParams};
use serde_json::{Value, json};

use crate::NAME;

/// Where an object is. It displays as its resource and name.
#[derive(Clone)]
pub(crate) struct Place {
    type_key: TypeKey,
    name: ObjectName,
}

impl Place {
    /// Every type that the registrar touches is served as `v1`.
    pub fn new(group: &str, resource: &str, namespace: &str, name: &str) -> Self {
        Self {
            type_key: TypeKey::local(group, "v1", resource),
            name: ObjectName::new(namespace, name),
        }
    }

    pub fn call(&self) -> Result<Call> {
        Call::object(&self.type_key, &self.name).with_context(|| format!("{self} is no name"))
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", &*self.type_key.resource, self.name)
    }
}

pub(crate) struct Objects(pub Api);

impl Objects {
    pub async fn get(&self, place: &Place) -> Result<Option<Value>> {
        match self.0.send(place.call()?).await {
            Ok((_, body)) => Ok(Some(serde_json::from_slice(&body)?)),
            Err(error) if error.is_object_not_found() => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {place}")),
        }
    }

    pub async fn apply(&self, place: &Place, object: &Value) -> Result<()> {
        let call = place
            .call()?
            .parameter("fieldManager", NAME)
            .parameter("force", "true");
        let call = call.with_body(Method::PATCH, "application/apply-patch+yaml", object);
        let applied = self.0.send(call).await;
        applied.with_context(|| format!("cannot write {place}"))?;
        tracing::info!("wrote {place}");
        Ok(())
    }

    /// Applies `object` only if what is there is still `seen`.
    pub async fn replace(
        &self,
        place: &Place,
        seen: Option<&Value>,
        mut object: Value,
    ) -> Result<()> {
        // An apply at version 1 creates, and conflicts with any object that exists.
        let version = seen.map_or(json!("1"), |it| it["metadata"]["resourceVersion"].clone());
        object["metadata"]["resourceVersion"] = version;
        self.apply(place, &object).await
    }

    /// Writes nothing if all of `object` is there already.
    pub async fn ensure(&self, place: &Place, object: &Value) -> Result<()> {
        match self.get(place).await? {
            Some(live) if contains(&live, object) => Ok(()),
            _ => self.apply(place, object).await,
        }
    }

    pub async fn delete(&self, place: &Place) -> Result<()> {
        let call = place
            .call()?
            .with_body(Method::DELETE, "application/json", &json!({}));
        match self.0.send(call).await {
            Ok(_) => tracing::info!("deleted {place}"),
            Err(error) if error.is_object_not_found() => {}
            Err(error) => return Err(error).with_context(|| format!("cannot delete {place}")),
        }
        Ok(())
    }

    /// An owner reference to a ClusterRole.
    pub async fn owner(&self, role: &str) -> Result<Value> {
        let place = Place::new("rbac.authorization.k8s.io", "clusterroles", "", role);
        let found = self.get(&place).await?;
        let found = found.with_context(|| format!("{place} does not exist"))?;
        let uid = &found["metadata"]["uid"];
        Ok(
            json!({"apiVersion": found["apiVersion"], "kind": found["kind"], "name": role, "uid": uid}),
        )
    }

    /// Returns once a namespace is being deleted. Kubernetes leaves its content alone for only 5 s
    /// more, and the registrar's ServiceAccount is among that, so this watches and does not poll.
    pub async fn namespace_deletion(&self, name: &str) {
        let mut retry = Retry::default();
        loop {
            match self.watch_namespace(name).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => tracing::debug!("cannot watch the namespace: {error:#}"),
            }
            retry.pause().await;
        }
    }

    /// Whether the watch saw the deletion before it ended.
    async fn watch_namespace(&self, name: &str) -> Result<bool> {
        let namespaces = kube::Api::<Namespace>::all(self.0.client()?.clone());
        let only = WatchParams::default()
            .fields(&format!("metadata.name={name}"))
            .timeout(60);
        let mut events = namespaces.watch(&only, "0").await?.boxed();
        while let Some(event) = events.try_next().await? {
            if let WatchEvent::Added(it) | WatchEvent::Modified(it) = event
                && it.metadata.deletion_timestamp.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The metadata of what the registrar makes. It leaves out the label `app.kubernetes.io/instance`,
/// by which Argo CD would take the object for one to prune.
pub(crate) fn metadata(name: &str, owner: &Value) -> Value {
    json!({"name": name, "labels": {"app.kubernetes.io/name": "knockon"}, "ownerReferences": [owner]})
}

/// Whether `live` has every field of `wanted`. It may have more, such as defaults.
pub(crate) fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, it)| contains(&live[key], it)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| contains(a, b))
        }
        _ => live == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_no_difference_but_a_changed_or_further_item_is() {
        let wanted = json!({"hooks": [{"name": "a"}]});
        assert!(contains(
            &json!({"hooks": [{"name": "a", "port": 443}], "uid": 1}),
            &wanted
        ));
        for live in [
            json!({}),
            json!({"hooks": [{"name": "b"}]}),
            json!({"hooks": [{"name": "a"}, {}]}),
        ] {
            assert!(!contains(&live, &wanted), "{live}");
        }
    }
}
