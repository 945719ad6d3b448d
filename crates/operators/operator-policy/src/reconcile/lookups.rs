//! Renders a policy, and makes the reads that its templates ask for.

use std::net::{IpAddr, ToSocketAddrs};
use std::time::Duration;

use knockon_sdk::{Error, Kind, Result};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::target::Target;
use crate::api::OperatorPolicy;
use crate::resolve::Rendered;
use crate::settings::Settings;
use crate::template::{CLUSTER_CLAIM_API, Cluster, Lookup};

pub fn cluster_claims() -> Kind {
    Kind::cluster_scoped(CLUSTER_CLAIM_API, "ClusterClaim", "clusterclaims")
}

/// Templates run on a thread of their own, so that a costly one holds up no other policy.
pub async fn render(
    target: &Target,
    settings: &Settings,
    policy: &OperatorPolicy,
) -> Result<Rendered> {
    let mut cluster = Live {
        target: target.clone(),
        poll_interval: settings.poll_interval,
        runtime: Handle::current(),
        failure: None,
    };
    let (policy, secret_namespaces) = (policy.clone(), settings.secret_namespaces.clone());
    let rendering = tokio::task::spawn_blocking(move || {
        let rendered = Rendered::of(&policy, &mut cluster, &secret_namespaces);
        cluster.failure.map_or(Ok(rendered), Err)
    });
    Ok(rendering.await??)
}

struct Live {
    target: Target,
    poll_interval: Duration,
    runtime: Handle,
    /// A read failed through no fault of the policy, so the run fails and the policy stays valid.
    failure: Option<Error>,
}

impl Cluster for Live {
    fn read(&mut self, lookup: &Lookup) -> Result<Vec<Value>, String> {
        let error = match self.runtime.block_on(self.find(lookup)) {
            Ok(found) => return Ok(found),
            Err(Error::Invalid(cause)) => return Err(cause),
            Err(error) => error,
        };
        let cause = error.to_string();
        match error.code() {
            // No object changes when someone grants the right.
            Some(400 | 403 | 405) => self.target.run.requeue_after(self.poll_interval),
            _ => self.failure = Some(error),
        }
        Err(cause)
    }

    fn resolve(&mut self, host: &str) -> Result<Vec<IpAddr>, String> {
        self.target.run.requeue_after(self.poll_interval);
        let found = (host, 0).to_socket_addrs();
        let found = found.map_err(|error| format!("{host:?} cannot be resolved: {error}"))?;
        Ok(found.map(|address| address.ip()).collect())
    }
}

impl Live {
    /// A kind that is served only in another version is the policy's fault, so its status says so.
    async fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Kind>, Error> {
        let found = self.target.discover(api_version, kind).await;
        if !matches!(found, Ok(Some(_))) {
            self.target.run.requeue_after(self.poll_interval);
        }
        found.map_err(|error| Error::Invalid(error.to_string()))
    }

    async fn find(&self, lookup: &Lookup) -> Result<Vec<Value>, Error> {
        let api_version = lookup.kind.api_version();
        let kind = match (api_version.as_str(), lookup.kind.kind.as_str()) {
            ("v1", "ConfigMap") => Some(Kind::namespaced("v1", "ConfigMap", "configmaps")),
            ("v1", "Secret") => Some(Kind::namespaced("v1", "Secret", "secrets")),
            ("v1", "Node") => Some(Kind::cluster_scoped("v1", "Node", "nodes")),
            (CLUSTER_CLAIM_API, "ClusterClaim") => Some(cluster_claims()),
            (api_version, kind) => self.discover(api_version, kind).await?,
        };
        let Some(kind) = kind else {
            return Ok(Vec::new());
        };
        let target = if self.target.declares(&kind) {
            self.target.clone()
        } else {
            self.target.polled(self.poll_interval)
        };
        let objects = match lookup.namespace.as_str() {
            "" if kind.is_namespaced() && lookup.name.is_some() => {
                return Err(Error::Invalid("the namespace is empty".into()));
            }
            "" => target.all_namespaces().objects(kind),
            namespace => target.namespace(namespace).objects(kind),
        };
        let found = match &lookup.name {
            Some(name) => objects.get(name).await?.into_iter().collect(),
            None if lookup.metadata_only => {
                let found = objects.list_metadata(&lookup.selector).await?;
                return Ok(found.iter().map(|it| json!({"metadata": it})).collect());
            }
            None => objects.list(&lookup.selector).await?,
        };
        Ok(found.iter().map(|object| json!(object)).collect())
    }
}
