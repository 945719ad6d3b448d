//! The cluster's keys, certificates and tokens, made once per directory.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use knockon_pki::{FOREVER, Identity, new_key};
use serde_json::json;

pub(crate) const CA: &str = "ca.crt";
pub(crate) const SERVING_CERTIFICATE: &str = "serving.crt";
pub(crate) const SERVING_KEY: &str = "serving.key";
pub(crate) const SIGNING_KEY: &str = "service-accounts.key";
pub(crate) const VERIFYING_KEY: &str = "service-accounts.pub";
pub(crate) const PROXY_CA: &str = "front-proxy-ca.crt";
pub(crate) const PROXY_CERTIFICATE: &str = "front-proxy.crt";
pub(crate) const PROXY_KEY: &str = "front-proxy.key";
pub(crate) const TOKENS: &str = "tokens.csv";

/// The users with a fixed token. Both may do anything.
pub(crate) const ADMIN: &str = "admin";
pub(crate) const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
/// The name under which the API server passes requests to an aggregated API.
pub(crate) const PROXY: &str = "front-proxy-client";

/// A directory that holds the files named above.
pub(crate) struct Credentials(PathBuf);

impl Credentials {
    /// Uses the credentials in `dir`, making them if they are not all there.
    pub(crate) fn open(dir: &Path) -> Result<Self> {
        if ![PROXY_KEY, TOKENS].iter().all(|it| dir.join(it).exists()) {
            for (name, content) in generate()? {
                write_private(&dir.join(name), &content)?;
            }
        }
        Ok(Self(dir.to_owned()))
    }

    pub(crate) fn token_of(&self, user: &str) -> Result<String> {
        let tokens = self.read(TOKENS)?;
        let mut rows = tokens.lines().filter_map(|line| line.split_once(','));
        let row = rows.find(|(_, identity)| identity.starts_with(user));
        let (token, _) = row.with_context(|| format!("{TOKENS} has no token for {user}"))?;
        Ok(token.to_owned())
    }

    /// Writes a kubeconfig that needs no other file.
    pub(crate) fn write_kubeconfig(&self, path: &Path, server: &str, token: &str) -> Result<()> {
        const NAME: &str = "knockon-sandbox";
        let ca = BASE64_STANDARD.encode(self.read(CA)?);
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": NAME, "cluster": {"server": server, "certificate-authority-data": ca}}],
            "users": [{"name": NAME, "user": {"token": token}}],
            "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
            "current-context": NAME,
        });
        write_private(path, format!("{kubeconfig:#}\n").as_bytes())
    }

    fn read(&self, name: &str) -> Result<String> {
        let path = self.0.join(name);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}

/// Every file's name and content. The tokens come last, so they mark a complete set.
fn generate() -> Result<[(&'static str, Vec<u8>); 9]> {
    let ca = Identity::new_ca("knockon-sandbox", FOREVER)?;
    let serving = ca.issue(&["127.0.0.1".into(), "localhost".into()], FOREVER)?;
    let proxy_ca = Identity::new_ca("knockon-sandbox-front-proxy", FOREVER)?;
    let proxy = proxy_ca.issue_client(PROXY, FOREVER)?;
    let signing_key = new_key()?;
    let tokens = token_row(ADMIN)? + &token_row(CONTROLLER_MANAGER)?;
    Ok([
        (CA, ca.chain_pem),
        (SERVING_CERTIFICATE, serving.certificate.pem().into()),
        (SERVING_KEY, serving.key_pem),
        (PROXY_CA, proxy_ca.chain_pem),
        (PROXY_CERTIFICATE, proxy.certificate.pem().into()),
        (PROXY_KEY, proxy.key_pem),
        (SIGNING_KEY, signing_key.serialize_pem().into()),
        (VERIFYING_KEY, signing_key.public_key_pem().into()),
        (TOKENS, tokens.into()),
    ])
}

fn token_row(user: &str) -> Result<String> {
    let mut secret = [0; 24];
    std::io::Read::read_exact(&mut File::open("/dev/urandom")?, &mut secret)?;
    let token = BASE64_STANDARD.encode(secret);
    Ok(format!("{token},{user},{user},system:masters\n"))
}

/// Replaces a file in one step with one that only its owner can read.
fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    let draft = path.with_added_extension("new");
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&draft);
    file.and_then(|mut file| file.write_all(content))
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| format!("cannot write {}", path.display()))
}
