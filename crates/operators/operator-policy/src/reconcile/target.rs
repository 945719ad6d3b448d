//! The cluster that OLM runs in. In hosted mode that is not the one that holds the policies.

use std::time::Duration;

use knockon_sdk::{Error, Kind, Object, Objects, Run, Selector, Typed};

/// A run whose reads and writes go to that cluster.
#[derive(Clone)]
pub struct Target {
    pub run: Run,
    cluster: String,
}

impl Target {
    /// The empty name is the policies' own cluster.
    pub fn new(run: &Run, cluster: &str) -> Self {
        Self {
            run: run.clone(),
            cluster: cluster.to_owned(),
        }
    }

    pub fn namespace(&self, namespace: &str) -> Self {
        Self::new(&self.run.namespace(namespace), &self.cluster)
    }

    pub fn all_namespaces(&self) -> Self {
        Self::new(&self.run.all_namespaces(), &self.cluster)
    }

    pub fn polled(&self, every: Duration) -> Self {
        Self::new(&self.run.polled(every), &self.cluster)
    }

    pub fn objects<K: Object>(&self, kind: Kind<K>) -> Objects<K> {
        self.run.objects(&kind.on_cluster(&self.cluster))
    }

    pub fn of<K: Typed>(&self) -> Objects<K> {
        self.objects(Kind::of())
    }

    pub async fn get<K: Typed>(&self, name: &str) -> Result<Option<K>, Error> {
        self.of().get(name).await
    }

    pub async fn list<K: Typed>(&self, selector: &Selector) -> Result<Vec<K>, Error> {
        self.of().list(selector).await
    }

    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Kind>, Error> {
        self.run.discover_on(&self.cluster, api_version, kind).await
    }

    pub fn declares(&self, kind: &Kind) -> bool {
        self.run.declares(&kind.clone().on_cluster(&self.cluster))
    }
}
