//! Leaf certificates.

use std::collections::BTreeSet;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::json;

use super::authorities::{BACKUP, issuer_ref};
use super::context::Context;
use super::planner::Planner;
use crate::api::ca::Ca;
use crate::api::lifetime::Lifetime;
use crate::api::{Strings, strings};
use crate::catalogue::{ChildDraft, Leaf, Usage};
use crate::cluster::{Observed, Secret};
use crate::kinds::CERTIFICATE;
use crate::problem::Problem;

const LEAF_LABEL: &str = "service-cert";

/// A certificate to ask cert-manager for.
pub(super) struct Request {
    pub name: String,
    pub ca: Ca,
    pub usages: &'static [Usage],
    pub dns_names: BTreeSet<String>,
    organization: bool,
    common_name: Option<String>,
    pub labels: Strings,
    /// In place of what its CA gives to leaves.
    lifetime: Option<Lifetime>,
}

/// The two DNS names of a Service.
pub(super) fn hosts(service: &str, namespace: &str) -> [String; 2] {
    [
        format!("{service}.{namespace}.svc"),
        format!("{service}.{namespace}.svc.cluster.local"),
    ]
}

impl Request {
    pub fn server(name: String, ca: Ca, dns_names: impl IntoIterator<Item = String>) -> Self {
        let dns_names = dns_names.into_iter().collect();
        Self {
            name,
            ca,
            usages: &[Usage::Server],
            dns_names,
            organization: false,
            common_name: None,
            labels: strings([(LEAF_LABEL, "")]),
            lifetime: None,
        }
    }

    /// Upstream gives some Services a plainer certificate: for one name, for a year, and with the
    /// Service's labels. One that exists keeps that form, since a new one restarts the service.
    pub fn or_plain(self, service: &str, labels: &Strings, planner: &Planner) -> Self {
        let live = planner.observed.get(CERTIFICATE, &self.name);
        if live.is_none_or(|live| live.labels().contains_key(LEAF_LABEL)) {
            return self;
        }
        let [short, _] = hosts(service, &planner.context.plane.namespace);
        Self {
            dns_names: [short].into(),
            labels: labels.clone(),
            lifetime: Some(Lifetime::one_year()),
            ..self
        }
    }

    /// The certificate that `leaf` describes, with its placeholders filled in.
    pub fn of(leaf: &Leaf, draft: &ChildDraft, key: Option<&str>, service: &str) -> Self {
        let fill = |text: &str| {
            text.replace("{child}", &draft.name)
                .replace("{key}", key.unwrap_or_default())
                .replace("{service}", service)
        };
        let hosts = leaf
            .hosts
            .iter()
            .flat_map(|host| hosts(&fill(host), &draft.plane.namespace));
        let names = hosts.chain((leaf.more_names)(draft));
        Self {
            usages: leaf.usages,
            organization: leaf.organization,
            common_name: leaf.common_name.map(fill),
            ..Self::server(fill(leaf.name), leaf.ca, names)
        }
    }

    pub fn secret_name(&self) -> String {
        format!("cert-{}", self.name)
    }

    /// The Certificate, and its Secret once it is issued.
    pub fn render(
        &self,
        context: &Context,
        observed: &Observed,
    ) -> (DynamicObject, Option<Secret>) {
        let authority = context.authorities.get(self.ca);
        let secret = observed.secret(&self.secret_name());
        let usual = [Usage::KeyEncipherment, Usage::DigitalSignature];
        let usages: BTreeSet<_> = usual.iter().chain(self.usages).collect();
        let issuer =
            json!({"group": "cert-manager.io", "kind": "Issuer", "name": authority.issuer});
        let mut spec = json!({
            "secretName": self.secret_name(),
            "secretTemplate": {"labels": secret_labels(&self.labels, secret.as_ref())},
            "issuerRef": issuer_ref(observed, &self.name, issuer),
            "dnsNames": self.dns_names,
            "usages": usages,
        });
        let lifetime = self.lifetime.as_ref().unwrap_or(&authority.leaves);
        lifetime.add_to(&mut spec);
        if self.organization {
            spec["subject"] =
                json!({"organizations": [format!("{}.cluster.local", context.plane.namespace)]});
        }
        if let Some(name) = &self.common_name {
            spec["commonName"] = json!(name);
        }
        let mut certificate = CERTIFICATE.object(&self.name, json!({"spec": spec}));
        certificate.metadata.labels = Some(self.labels.clone());
        (certificate, secret.filter(Secret::has_key_pair))
    }
}

/// A leaf is not restored from a backup, unless its Secret's annotations ask for that.
fn secret_labels(own: &Strings, secret: Option<&Secret>) -> Strings {
    let mut labels = own.clone();
    labels.insert(format!("{BACKUP}/restore"), "false".into());
    for setting in ["backup", "restore", "restore-order"] {
        let key = format!("{BACKUP}/{setting}");
        if let Some(value) = secret.and_then(|secret| secret.annotations.get(&key)) {
            labels.insert(key, value.to_lowercase());
            if setting == "restore-order" {
                labels.insert(format!("{BACKUP}/restore"), "true".into());
            }
        }
    }
    labels
}

/// Plans a Certificate. Until it is issued there is no Secret, and the service waits.
pub(super) fn plan_certificate(
    planner: &mut Planner<'_>,
    request: &Request,
) -> Result<Option<Secret>, Problem> {
    let (certificate, secret) = request.render(planner.context, planner.observed);
    let write = planner.own(CERTIFICATE, certificate)?;
    planner.plan.supports.extend(write);
    planner.plan.is_waiting |= secret.is_none();
    Ok(secret)
}

/// Plans the certificates that a child needs from the start. Returns whether all are issued.
pub(super) fn plan_child_certificates(
    planner: &mut Planner<'_>,
    draft: &mut ChildDraft,
) -> Result<bool, Problem> {
    let (child, at_pod_level) = (draft.child, draft.plane.spec.tls.at_pod_level());
    let mut all_issued = true;
    for leaf in &child.certificates {
        if !(at_pod_level || leaf.always) || !(leaf.applies)(draft) {
            continue;
        }
        let request = Request::of(leaf, draft, None, "");
        all_issued &= plan_certificate(planner, &request)?.is_some();
        for path in &leaf.to {
            draft.set(path, request.secret_name());
        }
        for (path, value) in &leaf.sets {
            draft.set(path, value.clone());
        }
    }
    Ok(all_issued)
}
