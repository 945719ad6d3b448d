//! The servers' certificates. Each has a CA of its own, which never changes, so that a renewal needs
//! nothing of the clients.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use knockon_pki::{FOREVER, Identity};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    objects::{Objects, Place, metadata},
    plan::{Certificate, Plan},
};

const LIFE_SECONDS: i64 = 365 * 24 * 3600;
/// For a client whose clock is behind.
const BACKDATED_SECONDS: i64 = 3600;

/// A Secret's data.
type Files = BTreeMap<String, ByteString>;

/// The PEM of the CAs behind each server, as far as they are known.
pub(crate) struct Authorities(BTreeMap<String, String>);

impl Authorities {
    /// Makes and renews what is the registrar's to make. Also returns the first failure.
    pub async fn keep(objects: &Objects, plan: &Plan, owner: &Value) -> (Self, Result<()>) {
        let (mut known, mut outcome) = (BTreeMap::new(), Ok(()));
        for (server, certificate) in &plan.certificates {
            match keep(objects, plan, certificate, owner).await {
                Ok(pem) => known.extend([(server.clone(), pem)]),
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        (Self(known), outcome)
    }

    pub fn of(&self, server: &str) -> Option<&str> {
        self.0.get(server).map(String::as_str)
    }
}

async fn keep(
    objects: &Objects,
    plan: &Plan,
    certificate: &Certificate,
    owner: &Value,
) -> Result<String> {
    if certificate.hosts.is_none() && !plan.ca_bundle.is_empty() {
        return Ok(plan.ca_bundle.clone());
    }
    let place = Place::new("", "secrets", &plan.namespace, &certificate.secret);
    let stored = objects.get(&place).await?;
    let files = stored
        .as_ref()
        .and_then(|it| Files::deserialize(&it["data"]).ok());
    let mut files = files.unwrap_or_default();
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs().cast_signed();
    if let Some(hosts) = &certificate.hosts
        && let Some(renewed) = renew(&files, &certificate.secret, hosts, now)?
    {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata(&certificate.secret, owner),
            "type": "kubernetes.io/tls",
            "data": renewed,
        });
        objects.replace(&place, stored.as_ref(), secret).await?;
        files = renewed;
    }
    let ca = files
        .get("ca.crt")
        .with_context(|| format!("{place} holds no ca.crt"))?;
    Ok(String::from_utf8_lossy(&ca.0)
        .trim_start_matches('\u{feff}')
        .to_owned())
}

/// What the Secret should hold instead, if anything.
fn renew(files: &Files, name: &str, hosts: &[String], now: i64) -> Result<Option<Files>> {
    let load = |chain: &str, key: &str| Identity::load(&files.get(chain)?.0, &files.get(key)?.0);
    let ca = match load("ca.crt", "ca.key") {
        Some(ca) => ca,
        None => Identity::new_ca(name, FOREVER)?,
    };
    let is_good = load("tls.crt", "tls.key").is_some_and(|Identity { certificate, .. }| {
        certificate.is_signed_by(&ca.certificate)
            && certificate.names == BTreeSet::from_iter(hosts.to_vec())
            && now < certificate.renewal()
    });
    if is_good {
        return Ok(None);
    }
    let leaf = ca.issue_peer(hosts, now - BACKDATED_SECONDS..now + LIFE_SECONDS)?;
    let files = [
        ("ca.crt", ca.chain_pem),
        ("ca.key", ca.key_pem),
        ("tls.crt", leaf.chain_pem),
        ("tls.key", leaf.key_pem),
    ];
    Ok(Some(
        files
            .map(|(name, pem)| (name.into(), ByteString(pem)))
            .into(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 2_000_000_000;

    fn renewed(files: &Files, host: &str, now: i64) -> Option<Files> {
        renew(files, "a", &[host.into()], now).unwrap()
    }

    #[test]
    fn a_certificate_is_kept_until_it_is_old_or_misnamed_and_its_ca_for_ever() {
        let first = renewed(&Files::new(), "*.a.svc", NOW).unwrap();
        assert!(renewed(&first, "*.a.svc", NOW + LIFE_SECONDS * 3 / 4).is_none());
        for (host, now) in [("*.a.svc", NOW + LIFE_SECONDS * 5 / 6), ("b.svc", NOW)] {
            let second = renewed(&first, host, now).unwrap();
            assert_eq!(second["ca.crt"], first["ca.crt"]);
            assert_ne!(second["tls.key"], first["tls.key"]);
            assert!(renewed(&second, host, now).is_none());
        }
    }

    #[test]
    fn a_damaged_ca_is_replaced_with_its_certificate() {
        let mut files = renewed(&Files::new(), "a.svc", NOW).unwrap();
        files.insert("ca.key".into(), ByteString(b"damaged".into()));
        let second = renewed(&files, "a.svc", NOW).unwrap();
        assert!(second["ca.crt"] != files["ca.crt"] && second["tls.crt"] != files["tls.crt"]);
    }
}
