//! Serving on the loopback interface.

use std::{fs, os::unix::fs::DirBuilderExt, path::Path};

use anyhow::{Context, Result};
use knockon_pki::{FOREVER, Identity};

use crate::explain;

/// Writes a new self-signed `tls.crt` and its `tls.key` for 127.0.0.1, and for the Service through
/// which a sandbox reaches the indexers.
pub fn write_loopback_certificate(dir: &Path) -> Result<()> {
    let hosts = ["127.0.0.1".to_owned(), explain::host_name()];
    let issued = Identity::self_signed("knockon", &hosts, FOREVER)?;
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .and_then(|()| fs::write(dir.join("tls.key"), &issued.key_pem))
        .and_then(|()| fs::write(dir.join("tls.crt"), &issued.chain_pem))
        .with_context(|| format!("cannot write a certificate to {}", dir.display()))
}
