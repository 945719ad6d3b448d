//! The cluster's keys, certificates and tokens, made once per directory.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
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
            for (name, text) in generate()? {
                write_private(&dir.join(name), &text)?;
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
        write_private(path, &format!("{kubeconfig:#}\n"))
    }

    fn read(&self, name: &str) -> Result<String> {
        let path = self.0.join(name);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}

/// Every file's name and content. The tokens come last, so they mark a complete set.
fn generate() -> Result<[(&'static str, String); 9]> {
    let ca = authority("knockon-sandbox")?;
    let mut serving = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let (serving, serving_key) = issue(serving, "kube-apiserver", &ca)?;

    let proxy_ca = authority("knockon-sandbox-front-proxy")?;
    let mut proxy = CertificateParams::default();
    proxy.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    let (proxy, proxy_key) = issue(proxy, PROXY, &proxy_ca)?;

    let signing_key = new_key()?;
    Ok([
        (CA, ca.pem()),
        (SERVING_CERTIFICATE, serving),
        (SERVING_KEY, serving_key),
        (PROXY_CA, proxy_ca.pem()),
        (PROXY_CERTIFICATE, proxy),
        (PROXY_KEY, proxy_key),
        (SIGNING_KEY, signing_key.serialize_pem()),
        (VERIFYING_KEY, signing_key.public_key_pem()),
        (TOKENS, token_row(ADMIN)? + &token_row(CONTROLLER_MANAGER)?),
    ])
}

/// A handshake costs several times as much with rcgen's default, P-384.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn authority(name: &str) -> Result<CertifiedIssuer<'static, KeyPair>> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, name);
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(CertifiedIssuer::self_signed(ca, new_key()?)?)
}

/// The PEM of a new certificate, and of its key.
fn issue(
    mut params: CertificateParams,
    name: &str,
    ca: &CertifiedIssuer<'_, KeyPair>,
) -> Result<(String, String)> {
    params.distinguished_name.push(DnType::CommonName, name);
    params.use_authority_key_identifier_extension = true;
    let key = new_key()?;
    Ok((params.signed_by(&key, ca)?.pem(), key.serialize_pem()))
}

fn token_row(user: &str) -> Result<String> {
    let mut secret = [0; 24];
    std::io::Read::read_exact(&mut File::open("/dev/urandom")?, &mut secret)?;
    let token = BASE64_STANDARD.encode(secret);
    Ok(format!("{token},{user},{user},system:masters\n"))
}

/// Replaces a file in one step with one that only its owner can read.
fn write_private(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_added_extension("new");
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&draft);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| format!("cannot write {}", path.display()))
}
