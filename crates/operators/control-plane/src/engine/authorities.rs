//! The four certificate authorities.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Map, Value, json};

use super::ownership::own;
use crate::api::Strings;
use crate::api::ca::Ca;
use crate::api::lifetime::Lifetime;
use crate::api::plane::{CaStatus, Plane};
use crate::cluster::{Observed, Query, Write};
use crate::kinds::{CERTIFICATE, ISSUER, SECRET};
use crate::path::{Path, overlay};
use crate::problem::Problem;
use crate::trust::TrustedCertificate;

pub(super) const BACKUP: &str = "backup.openstack.org";
const SELF_SIGNED: &str = "selfsigned-issuer";

pub(super) struct Authority {
    pub issuer: String,
    pub leaves: Lifetime,
    /// The unexpired certificates of its `ca.crt`. There is at least one.
    pub certificates: Vec<TrustedCertificate>,
}

/// All four CAs, ready, in the order of [`Ca::ALL`].
pub(super) struct Authorities(pub [Authority; 4]);

impl Authorities {
    pub fn get(&self, ca: Ca) -> &Authority {
        &self.0[ca as usize]
    }

    pub fn status(&self) -> Vec<CaStatus> {
        let entry = |authority: &Authority| {
            let first = authority.certificates.first()?;
            Some(CaStatus {
                name: authority.issuer.clone(),
                expires: first.expires.to_string(),
            })
        };
        self.0.iter().filter_map(entry).collect()
    }
}

/// The `issuerRef` of a Certificate: `wanted`, unless it has one that means the same. Spelling out
/// a default, or dropping it, makes cert-manager issue the certificate again.
pub(super) fn issuer_ref(observed: &Observed, certificate: &str, wanted: Value) -> Value {
    let spelled_out = |reference: &Value| {
        let mut whole = json!({"group": "cert-manager.io", "kind": "Issuer"});
        overlay(&mut whole, reference);
        whole
    };
    let live = observed.get(CERTIFICATE, certificate);
    match live.map(|live| &live.data["spec"]["issuerRef"]) {
        Some(own) if spelled_out(own) == spelled_out(&wanted) => own.clone(),
        // An apply that left the kind out would leave someone else's in place.
        Some(_) => spelled_out(&wanted),
        None => wanted,
    }
}

/// The writes for every CA that can have them, and the CAs if all are ready.
pub(super) fn plan(
    plane: &Plane,
    observed: &Observed,
    now: Timestamp,
) -> (Vec<Write>, Result<Option<Authorities>, Problem>) {
    let mut plan = Plan {
        plane,
        observed,
        now,
        writes: Vec::new(),
        marks: BTreeMap::new(),
    };
    let signer = plan.apply_issuer(SELF_SIGNED, &json!({"selfSigned": {}}));
    let results = Ca::ALL.map(|ca| plan.authority(ca));
    let ready = signer.and_then(|()| results.into_iter().collect::<Result<Vec<_>, _>>());
    let all = ready.map(|ready| {
        ready
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .try_into()
            .ok()
            .map(Authorities)
    });
    (plan.into_writes(), all)
}

/// Labels and annotations that an Issuer must have or, where the value is `None`, must not.
#[derive(Default)]
struct MetadataChanges {
    labels: BTreeMap<String, Option<String>>,
    annotations: BTreeMap<String, Option<String>>,
}

struct Plan<'a> {
    plane: &'a Plane,
    observed: &'a Observed,
    now: Timestamp,
    writes: Vec<Write>,
    /// By Issuer, because one Issuer may serve several CAs.
    marks: BTreeMap<String, MetadataChanges>,
}

impl Plan<'_> {
    fn authority(&mut self, ca: Ca) -> Result<Option<Authority>, Problem> {
        let [root, leaves] = Lifetime::of(self.plane, ca);
        let (root, leaves) = (root?, leaves?);
        let (issuer, secret) = match self.plane.spec.tls.settings(ca).ca.custom_issuer.as_str() {
            "" => self.generate(ca, &root)?,
            custom => self.borrow(custom)?,
        };
        self.mark(ca, &issuer, &leaves);

        let pem = self
            .observed
            .secret(&secret)
            .and_then(|mut secret| secret.data.remove("ca.crt"))
            .unwrap_or_default();
        let unusable = |fault| Problem::Unusable {
            kind: SECRET.name,
            name: secret,
            fault: format!("has a ca.crt that {fault}"),
        };
        let mut certificates = TrustedCertificate::parse(&pem).map_err(unusable)?;
        certificates.retain(|certificate| certificate.expires > self.now);
        Ok((!certificates.is_empty()).then_some(Authority {
            issuer,
            leaves,
            certificates,
        }))
    }

    /// A self-signed root and its Issuer. Returns the names of the Issuer and of its Secret.
    fn generate(&mut self, ca: Ca, lifetime: &Lifetime) -> Result<(String, String), Problem> {
        let name = format!("rootca-{}", ca.name());
        let mut labels = backup_labels(&[
            ("backup", "true"),
            ("restore", "true"),
            ("restore-order", "10"),
        ]);
        labels.insert("ca-cert".into(), String::new());
        let mut spec = json!({
            "isCA": true,
            "commonName": name,
            "secretName": name,
            "secretTemplate": {"labels": labels},
            "privateKey": {"algorithm": "RSA", "size": 3072},
            "issuerRef": issuer_ref(self.observed, &name, json!({"name": SELF_SIGNED})),
        });
        lifetime.add_to(&mut spec);
        let certificate = own(
            self.plane,
            self.observed,
            CERTIFICATE,
            CERTIFICATE.object(&name, json!({"spec": spec})),
        )?;
        self.apply_issuer(&name, &json!({"ca": {"secretName": name}}))?;
        self.writes.push(certificate);
        Ok((name.clone(), name))
    }

    /// The user's own Issuer. Returns its name and that of its Secret.
    fn borrow(&mut self, name: &str) -> Result<(String, String), Problem> {
        let (kind, name) = (ISSUER.name, name.to_owned());
        let Some(issuer) = self.observed.get(ISSUER, &name) else {
            return Err(Problem::Missing { kind, name });
        };
        let Some(secret) = Path::from("spec.ca.secretName").text(&issuer.data) else {
            return Err(Problem::Unusable {
                kind,
                name,
                fault: "has no spec.ca.secretName".into(),
            });
        };
        let labels = backup_labels(&[("restore", "true"), ("restore-order", "20")]);
        self.marks
            .entry(name.clone())
            .or_default()
            .labels
            .extend(labels.into_iter().map(|(key, value)| (key, Some(value))));
        Ok((name, secret.into()))
    }

    fn apply_issuer(&mut self, name: &str, spec: &Value) -> Result<(), Problem> {
        self.writes.push(own(
            self.plane,
            self.observed,
            ISSUER,
            ISSUER.object(name, json!({"spec": spec})),
        )?);
        Ok(())
    }

    /// Service operators find the Issuer in use by its label, so no other may have it.
    fn mark(&mut self, ca: Ca, issuer: &str, leaves: &Lifetime) {
        let label = format!("osp-rootca-issuer-{}", ca.name());
        for labelled in self.observed.ask(ISSUER, Query::HavingLabel(label.clone())) {
            self.marks
                .entry(labelled.name_any())
                .or_default()
                .labels
                .insert(label.clone(), None);
        }
        let marks = self.marks.entry(issuer.into()).or_default();
        marks.labels.insert(label, Some(String::new()));
        marks
            .annotations
            .insert("cert-duration".into(), Some(leaves.duration.clone()));
        marks
            .annotations
            .insert("cert-renewbefore".into(), leaves.renew_before.clone());
    }

    /// Marks go into the plane's own Issuers as these are applied; what is left needs a patch.
    fn into_writes(mut self) -> Vec<Write> {
        let mut patches = Vec::new();
        for (name, marks) in &self.marks {
            let applied = self
                .writes
                .iter_mut()
                .find(|write| write.kind == ISSUER && write.object.name_any() == *name);
            let is_applied = applied.is_some();
            if let Some(Write { object, .. }) = applied {
                object.metadata.labels = Some(present(&marks.labels));
                object.metadata.annotations = Some(present(&marks.annotations));
            }
            let live = self.observed.get(ISSUER, name);
            patches.extend(live.and_then(|live| patch(live, marks, is_applied)));
        }
        patches.append(&mut self.writes);
        patches
    }
}

fn patch(live: &DynamicObject, marks: &MetadataChanges, removals_only: bool) -> Option<Write> {
    let changes = |wanted: &BTreeMap<String, Option<String>>, live: &Strings| -> Map<_, _> {
        let differing = wanted.iter().filter(|(key, value)| {
            live.get(*key) != value.as_ref() && !(removals_only && value.is_some())
        });
        differing
            .map(|(key, value)| (key.clone(), json!(value)))
            .collect()
    };
    let (labels, annotations) = (
        changes(&marks.labels, live.labels()),
        changes(&marks.annotations, live.annotations()),
    );
    let is_needed = !(labels.is_empty() && annotations.is_empty());
    is_needed.then(|| {
        Write::patch(
            ISSUER,
            live,
            json!({"metadata": {"labels": labels, "annotations": annotations}}),
        )
    })
}

fn present(marks: &BTreeMap<String, Option<String>>) -> Strings {
    marks
        .iter()
        .filter_map(|(key, value)| Some((key.clone(), value.clone()?)))
        .collect()
}

fn backup_labels(settings: &[(&str, &str)]) -> Strings {
    let all = settings.iter().chain(&[("category", "controlplane")]);
    all.map(|(key, value)| (format!("{BACKUP}/{key}"), (*value).to_owned()))
        .collect()
}
