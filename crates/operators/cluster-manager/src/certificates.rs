//! The hub's CA, the bundle of CAs that are trusted, and the serving certificates: which of those
//! that exist are kept, and what replaces the others. Times are Unix seconds.

use std::{collections::BTreeSet, net::IpAddr};

use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret, Service},
};
use knockon_sdk::pki::{self, Certificate, Identity};

use crate::{api::EndpointType, component::Component, hub::Hub};

pub const SIGNER: &str = "signer-secret";
pub const BUNDLE: &str = "ca-bundle-configmap";
const BUNDLE_KEY: &str = "ca-bundle.crt";

pub const SERVERS: [Component; 5] = [
    Component::RegistrationWebhook,
    Component::WorkWebhook,
    Component::AddonWebhook,
    Component::PlacementController,
    Component::GrpcServer,
];

const DAY: i64 = 24 * 60 * 60;
const CA_LIFE: i64 = 365 * DAY;
const SERVING_LIFE: i64 = 30 * DAY;

/// The CA that signs now, and all that are trusted.
pub struct Authority {
    signer: Identity,
    trusted: Vec<Certificate>,
    now: i64,
    /// The earliest time at which something seen so far is to be renewed or dropped.
    next_change: i64,
}

impl Authority {
    pub fn new(
        signer: Option<&Secret>,
        bundle: Option<&ConfigMap>,
        now: i64,
    ) -> Result<Self, pki::Error> {
        let usable = |ca: &Identity| ca.certificate.is_ca && now < ca.certificate.renewal();
        let signer = match signer.and_then(load).filter(usable) {
            Some(signer) => signer,
            None => Identity::new_ca(
                &format!("cluster-manager-webhook@{now}"),
                now - 1..now + CA_LIFE,
            )?,
        };
        let earlier = bundle.and_then(|bundle| bundle.data.as_ref()?.get(BUNDLE_KEY));
        let mut trusted = vec![signer.certificate.clone()];
        for ca in Certificate::all_in(earlier.map_or(&[], |text| text.as_bytes())) {
            if now < ca.not_after && !trusted.contains(&ca) {
                trusted.push(ca);
            }
        }
        let expiries = trusted.iter().map(|ca| ca.not_after);
        let next_change = expiries.fold(signer.certificate.renewal(), i64::min);
        Ok(Self {
            signer,
            trusted,
            now,
            next_change,
        })
    }

    pub fn signer_secret(&self, hub: &Hub) -> Secret {
        store(hub, SIGNER, &self.signer)
    }

    pub fn bundle(&self) -> String {
        self.trusted.iter().map(Certificate::pem).collect()
    }

    pub fn bundle_config_map(&self, hub: &Hub) -> ConfigMap {
        ConfigMap {
            metadata: hub.namespaced(BUNDLE),
            data: Some([(BUNDLE_KEY.into(), self.bundle())].into()),
            ..ConfigMap::default()
        }
    }

    /// The Secret `name` for a server with these host names: `live` if that still serves.
    pub fn serving_secret(
        &mut self,
        hub: &Hub,
        name: &str,
        hosts: &[String],
        live: Option<&Secret>,
    ) -> Result<Secret, pki::Error> {
        let wanted: BTreeSet<_> = hosts.iter().cloned().collect();
        let serves = |Identity { certificate, .. }: &Identity| {
            self.now < certificate.renewal()
                && certificate.names == wanted
                && self.trusted.iter().any(|ca| certificate.is_signed_by(ca))
        };
        let leaf = match live.and_then(load).filter(serves) {
            Some(leaf) => leaf,
            None => self
                .signer
                .issue(hosts, self.now - 1..self.now + SERVING_LIFE)?,
        };
        self.next_change = self.next_change.min(leaf.certificate.renewal());
        Ok(store(hub, name, &leaf))
    }

    pub fn seconds_to_next_change(&self) -> u64 {
        u64::try_from(self.next_change - self.now)
            .unwrap_or(0)
            .max(1)
    }
}

/// What one of the [`SERVERS`] needs.
#[derive(Debug, PartialEq)]
pub enum CertificateAction {
    Nothing,
    /// A certificate, but not before its load balancer has an address.
    Address,
    Certificate(Vec<String>),
}

pub fn need(hub: &Hub, server: Component, load_balancer: Option<&Service>) -> CertificateAction {
    let service = format!("{}.{}.svc", hub.service_name(server), hub.namespace);
    let mut hosts = vec![service.clone()];
    match server {
        Component::PlacementController if !hub.has_debug_server() => {
            return CertificateAction::Nothing;
        }
        Component::PlacementController => hosts.push(format!("{service}.cluster.local")),
        Component::GrpcServer if !hub.runs(server) => return CertificateAction::Nothing,
        Component::GrpcServer => {
            hosts.extend(
                hub.grpc_endpoints()
                    .filter_map(|endpoint| match endpoint.r#type {
                        EndpointType::Hostname => as_certified(&endpoint.hostname.host),
                        EndpointType::LoadBalancer => as_certified(&endpoint.load_balancer.host),
                        EndpointType::Route => None,
                    }),
            );
            if hub.has_load_balancer() {
                let addresses = load_balancer.and_then(addresses).unwrap_or_default();
                if addresses.is_empty() {
                    return CertificateAction::Address;
                }
                hosts.extend(addresses);
            }
        }
        _ => {}
    }
    let mut seen = BTreeSet::new();
    hosts.retain(|host| seen.insert(host.clone()));
    CertificateAction::Certificate(hosts)
}

fn addresses(service: &Service) -> Option<Vec<String>> {
    let ingress = service
        .status
        .as_ref()?
        .load_balancer
        .as_ref()?
        .ingress
        .as_ref()?
        .first()?;
    let addresses = ingress.ip.iter().chain(&ingress.hostname);
    Some(
        addresses
            .filter_map(|address| as_certified(address))
            .collect(),
    )
}

/// The host as it reads back from a certificate, where an IP address has one spelling.
fn as_certified(host: &str) -> Option<String> {
    let host = host.trim();
    let ip = host.parse::<IpAddr>();
    (!host.is_empty()).then(|| ip.map_or_else(|_| host.to_owned(), |ip| ip.to_string()))
}

fn load(secret: &Secret) -> Option<Identity> {
    let data = secret.data.as_ref()?;
    Identity::load(&data.get("tls.crt")?.0, &data.get("tls.key")?.0)
}

fn store(hub: &Hub, name: &str, identity: &Identity) -> Secret {
    let data = [
        ("tls.crt", &identity.chain_pem),
        ("tls.key", &identity.key_pem),
    ];
    Secret {
        metadata: hub.namespaced(name),
        type_: Some("kubernetes.io/tls".into()),
        data: Some(
            data.map(|(key, pem)| (key.to_owned(), ByteString(pem.clone())))
                .into(),
        ),
        ..Secret::default()
    }
}

#[cfg(test)]
mod tests;
