//! Credentials with which commands reach the indexers of `up --kubeconfig` directly.
//!
//! An APIService would not do there. The API server may have no way to this machine, and one that
//! was left behind would hold up the deletion of namespaces.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use knockon_pki::{FOREVER, Identity};
use serde_json::json;

use crate::identities::write_private;

/// Two files among the credentials, which are new at each start.
pub(crate) struct FrontProxy {
    /// For the indexers' `--api-proxy-ca-file`.
    pub ca_file: PathBuf,
    /// For the commands' `--indexer-kubeconfig`. Its context is named after the cluster's URL.
    pub kubeconfig: PathBuf,
}

impl FrontProxy {
    pub fn write(
        dir: &Path,
        cluster: &http::Uri,
        indexers: SocketAddr,
        indexers_ca: &Path,
    ) -> Result<Self> {
        let ca = Identity::new_ca("knockon-up-front-proxy", FOREVER)?;
        let client = ca.issue_client("knockon", FOREVER)?;
        let context = cluster.to_string().trim_end_matches('/').to_owned();
        let server =
            json!({"server": format!("https://{indexers}"), "certificate-authority": indexers_ca});
        let user = json!({
            "client-certificate-data": BASE64_STANDARD.encode(client.certificate.pem()),
            "client-key-data": BASE64_STANDARD.encode(&client.key_pem),
        });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "indexers", "cluster": server}],
            "users": [{"name": "front-proxy", "user": user}],
            "contexts": [{"name": context, "context": {"cluster": "indexers", "user": "front-proxy"}}],
        });
        let dir = dir.join("credentials/front-proxy");
        let files = Self {
            ca_file: dir.join("ca.crt"),
            kubeconfig: dir.join("kubeconfig"),
        };
        write_private(&files.ca_file, &ca.certificate.pem())?;
        write_private(&files.kubeconfig, &format!("{kubeconfig:#}\n"))?;
        Ok(files)
    }
}

/// Sends commands back to the API server.
impl Drop for FrontProxy {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.kubeconfig);
    }
}
