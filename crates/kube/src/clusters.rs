//! The cluster that Knockon runs in, and any others by name.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::runtime::Handle;

use crate::{Api, ConfigError};

/// A connection to each cluster.
#[derive(Clone)]
pub struct Clusters {
    local: Api,
    named: Arc<BTreeMap<String, Api>>,
}

impl Clusters {
    /// From existing connections: to the cluster that Knockon runs in, and to others by name.
    pub fn new(local: Api, others: impl IntoIterator<Item = (String, Api)>) -> Self {
        let named = Arc::new(others.into_iter().collect());
        Self { local, named }
    }

    /// Reads the credentials and connects to nothing, so an unreachable cluster holds up no other.
    pub async fn configure(
        local: Option<&Path>,
        others: &[(String, PathBuf)],
    ) -> Result<Self, ConfigError> {
        let mut named = BTreeMap::new();
        for (name, kubeconfig) in others {
            if named
                .insert(name.clone(), Api::configure(Some(kubeconfig)).await?)
                .is_some()
            {
                return Err(ConfigError::Repeated(name.clone()));
            }
        }
        Ok(Self::new(Api::configure(local).await?, named))
    }

    /// The cluster of this name; the empty name is the one that Knockon runs in. Every request to a
    /// cluster that no flag names fails, and says so.
    pub fn named(&self, name: &str) -> Api {
        match self.named.get(name) {
            Some(api) => api.clone(),
            None if name.is_empty() => self.local.clone(),
            None => Api::unknown(name),
        }
    }

    /// The same connections, for the tasks of another runtime.
    #[must_use]
    pub fn on(&self, runtime: &Handle) -> Self {
        let others = self
            .named
            .iter()
            .map(|(name, api)| (name.clone(), api.on(runtime)));
        Self::new(self.local.on(runtime), others)
    }
}
