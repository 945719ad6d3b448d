//! The Secret with every certificate that the plane's services trust.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::authorities::Authorities;
use crate::api::plane::{CA_BUNDLE, Plane};
use crate::api::{Strings, parse, strings};
use crate::cluster::{Observed, Query, Write};
use crate::kinds::{CONFIG_MAP, IMAGE_CONFIG, SECRET};
use crate::path::Path;
use crate::problem::Problem;
use crate::trust::TrustedCertificate;

const INTERNAL: &str = "internal-ca-bundle.pem";
const EVERYTHING: &str = "tls-ca-bundle.pem";
/// An annotation with the fingerprint of the system's trust store at the last pass.
const STORE: &str = "knockon.dev/system-trust";

pub(super) struct Bundle {
    /// The plane's own CAs, as PEM.
    pub internal: String,
    /// When the first of its certificates expires.
    pub expires: Option<Timestamp>,
}

pub(super) fn plan(
    plane: &Plane,
    authorities: &Authorities,
    system: &[TrustedCertificate],
    observed: &Observed,
    now: Timestamp,
) -> Result<(Vec<Write>, Bundle), Problem> {
    let stored = observed.secret(CA_BUNDLE);
    let from_images = image_trust(observed);
    let from_user = users_certificates(plane, observed)?;
    let text = |key| {
        let value = stored.as_ref().and_then(|secret| secret.value(key));
        value.unwrap_or_default()
    };
    let own = || {
        authorities
            .0
            .iter()
            .flat_map(|authority| &authority.certificates)
    };
    let chosen = || own().chain(&from_user).chain(&from_images);

    let internal = extend(text(INTERNAL), own(), now);
    let mut everything = extend(text(EVERYTHING), chosen(), now);
    // A new bundle restarts every service, and that another program made it from another system's
    // store is no reason for that.
    let store = fingerprint(system);
    let earlier = stored
        .as_ref()
        .and_then(|secret| secret.annotations.get(STORE));
    if everything.text != text(EVERYTHING) || earlier.is_some_and(|earlier| *earlier != store) {
        everything = extend(text(EVERYTHING), chosen().chain(system), now);
    }

    let data = json!({INTERNAL: ByteString(internal.text.clone().into()), EVERYTHING: ByteString(everything.text.into())});
    let mut secret = SECRET.object(CA_BUNDLE, json!({"data": data}));
    secret.metadata.labels = Some(strings([(CA_BUNDLE, "")]));
    secret.metadata.annotations = Some(strings([(STORE, &store)]));
    Ok((
        vec![Write::apply(SECRET, secret)],
        Bundle {
            internal: internal.text,
            expires: internal.expires.into_iter().chain(everything.expires).min(),
        },
    ))
}

/// One key of the Secret.
struct Contents {
    text: String,
    expires: Option<Timestamp>,
}

/// What is stored stays until it expires, so that a replaced CA's leaves keep working. The text
/// stays as it is, byte for byte, unless a certificate comes or goes.
fn extend<'t>(
    stored: &str,
    more: impl Iterator<Item = &'t TrustedCertificate>,
    now: Timestamp,
) -> Contents {
    let blocks: Vec<_> = TrustedCertificate::blocks(stored).collect();
    let more: Vec<_> = more.collect();
    let all = distinct(blocks.iter().flatten().chain(more), now);
    let is_same = all
        .iter()
        .copied()
        .map(Some)
        .eq(blocks.iter().map(Option::as_ref));
    Contents {
        text: if is_same {
            stored.into()
        } else {
            all.iter().map(|it| it.entry.as_str()).collect()
        },
        expires: all.iter().map(|it| it.expires).min(),
    }
}

/// The same for the same certificates in any order.
fn fingerprint(store: &[TrustedCertificate]) -> String {
    let hashes = store.iter().map(|it| xxh3_64(it.entry.as_bytes()));
    format!("{:016x}", hashes.fold(0, u64::wrapping_add))
}

fn distinct<'t>(
    certificates: impl Iterator<Item = &'t TrustedCertificate>,
    now: Timestamp,
) -> Vec<&'t TrustedCertificate> {
    let mut seen = BTreeSet::new();
    certificates
        .filter(|certificate| certificate.expires > now && seen.insert(&certificate.entry))
        .collect()
}

fn users_certificates(
    plane: &Plane,
    observed: &Observed,
) -> Result<Vec<TrustedCertificate>, Problem> {
    let (kind, name) = (SECRET.name, &plane.spec.tls.ca_bundle_secret_name);
    if name.is_empty() {
        return Ok(Vec::new());
    }
    let secret = observed.secret(name).ok_or_else(|| Problem::Missing {
        kind,
        name: name.clone(),
    })?;
    let mut certificates = Vec::new();
    for (key, text) in &secret.data {
        let unusable = |fault| Problem::Unusable {
            kind,
            name: name.clone(),
            fault: format!("has a key {key} that {fault}"),
        };
        certificates.extend(TrustedCertificate::parse(text).map_err(unusable)?);
    }
    Ok(certificates)
}

/// The CAs that an OpenShift cluster trusts for image registries.
fn image_trust(observed: &Observed) -> Vec<TrustedCertificate> {
    let config = observed
        .ask(
            IMAGE_CONFIG,
            Query::NamedIn {
                namespace: "",
                name: "cluster".into(),
            },
        )
        .first();
    let name =
        config.and_then(|config| Path::from("spec.additionalTrustedCA.name").text(&config.data));
    let config_map = name.and_then(|name| {
        observed
            .ask(
                CONFIG_MAP,
                Query::NamedIn {
                    namespace: "openshift-config",
                    name: name.into(),
                },
            )
            .first()
    });
    let data: Strings = config_map
        .and_then(|config_map| parse(&config_map.data, "data").ok())
        .unwrap_or_default();
    data.values()
        .filter_map(|text| TrustedCertificate::parse(text).ok())
        .flatten()
        .collect()
}
