//! Something outside the cluster: a directory that a DNS server reads, with one record in each file.

use std::{
    io::{ErrorKind, Result},
    path::PathBuf,
};

use tokio::fs;

/// The zone `apps.example.com`.
pub struct Dns(PathBuf);

impl Dns {
    /// Keeps the records in `directory`.
    pub fn in_directory(directory: impl Into<PathBuf>) -> Self {
        Self(directory.into())
    }

    /// Points `<name>.<namespace>.apps.example.com` at the Service of that name.
    pub(crate) async fn publish(&self, namespace: &str, name: &str) -> Result<()> {
        let record = format!("{name}.{namespace} CNAME {name}.{namespace}.svc.cluster.local.\n");
        fs::create_dir_all(&self.0).await?;
        fs::write(self.file(namespace, name), record).await
    }

    /// Removes the record, if there is one.
    pub(crate) async fn withdraw(&self, namespace: &str, name: &str) -> Result<()> {
        match fs::remove_file(self.file(namespace, name)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    fn file(&self, namespace: &str, name: &str) -> PathBuf {
        self.0.join(format!("{name}.{namespace}"))
    }
}
