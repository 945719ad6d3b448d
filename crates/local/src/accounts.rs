//! Which ServiceAccount each of `up`'s services runs as, and keeping its tokens fresh.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use knockon_core::spec::ServiceAccountName;

use crate::{
    identities::{Environment, Identities},
    manifests::Manifests,
    terminal::note,
};

/// Often enough for a cluster that cuts a token's life to an hour.
const RENEWAL_INTERVAL: Duration = Duration::from_mins(10);

pub(crate) struct Accounts {
    pub identities: Identities,
    admin: PathBuf,
    by_service: BTreeMap<String, ServiceAccountName>,
    cluster_readers: Vec<String>,
}

impl Accounts {
    /// Gives every ServiceAccount of these manifests its NATS user.
    pub fn admit(identities: Identities, admin: &Path, manifests: &[Manifests]) -> Result<Self> {
        let (mut by_service, mut cluster_readers) = (BTreeMap::new(), Vec::new());
        for manifests in manifests {
            for account in manifests.accounts()? {
                identities.admit(&account)?;
                let service = account.name.strip_prefix("knockon-").unwrap_or_default();
                by_service.insert(service.to_owned(), account);
            }
            cluster_readers.extend(manifests.cluster_readers()?);
        }
        Ok(Self {
            identities,
            admin: admin.to_owned(),
            by_service,
            cluster_readers,
        })
    }

    /// The watcher's flags that let the operators read the further clusters that they declare.
    pub fn watcher_flags(&self) -> Vec<String> {
        let readers = self.cluster_readers.iter();
        readers.map(|it| format!("--cluster-reader={it}")).collect()
    }

    /// Gets new tokens for `watcher`, `indexer` or an operator.
    pub async fn issue(&self, service: &str) -> Result<Environment> {
        let account = self.by_service.get(service);
        let account = account.with_context(|| format!("{service} has no ServiceAccount"))?;
        self.identities.issue(&self.admin, account).await
    }

    pub async fn keep_renewed(&self) -> Infallible {
        loop {
            tokio::time::sleep(RENEWAL_INTERVAL).await;
            for service in self.by_service.keys() {
                if let Err(error) = self.issue(service).await {
                    note(format_args!("Cannot renew a token: {error:#}"));
                }
            }
        }
    }
}
