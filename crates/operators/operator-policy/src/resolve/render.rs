//! Renders the three templated fields of a policy.

use kube::ResourceExt;
use serde_json::json;

use super::confinement::{self, Confined};
use super::{Invalid, shape};
use crate::api::{Fields, OperatorPolicy};
use crate::template::{Cluster, Provenance, Renderer, parse_bool};

const DISABLE_TEMPLATES: &str = "policy.open-cluster-management.io/disable-templates";

/// A policy's templated fields after rendering, not yet validated.
pub struct Rendered {
    pub(super) versions: Vec<String>,
    pub(super) subscription: Result<Fields, Invalid>,
    pub(super) group: Option<Result<Fields, String>>,
    pub(super) is_musthave: bool,
    pub provenance: Provenance,
    /// See [`Confined::unconfirmed`].
    unconfirmed: Vec<String>,
}

impl Rendered {
    /// `secret_namespaces` are those whose Secrets every policy may read.
    pub fn of(
        policy: &OperatorPolicy,
        cluster: &mut dyn Cluster,
        secret_namespaces: &[String],
    ) -> Self {
        let spec = &policy.spec;
        let mut this = Self {
            versions: spec
                .versions
                .iter()
                .flat_map(|entry| split(entry))
                .collect(),
            subscription: Ok(spec.subscription.clone()),
            group: spec.operator_group.clone().map(Ok),
            is_musthave: policy.is_musthave(),
            provenance: Provenance::default(),
            unconfirmed: Vec::new(),
        };
        let written = json!([spec.subscription, spec.operator_group, spec.versions]).to_string();
        let disabled = policy.annotations().get(DISABLE_TEMPLATES);
        if written.contains("{{hub") {
            let message = "the policy has unresolved hub templates, which only the hub can resolve";
            this.subscription = Err(Invalid::Halt(message.into()));
        } else if disabled.and_then(|text| parse_bool(text)) != Some(true) {
            let mut cluster = Confined::new(cluster, policy, secret_namespaces);
            this.render(policy, Renderer::new(&mut cluster));
            this.unconfirmed = cluster.unconfirmed;
        }
        this
    }

    fn render(&mut self, policy: &OperatorPolicy, mut renderer: Renderer) {
        let spec = &policy.spec;
        let subscription = versions(&mut renderer, &spec.versions).and_then(|versions| {
            self.versions = versions;
            renderer.mapping(shape::SUBSCRIPTION, &spec.subscription)
        });
        self.group = spec
            .operator_group
            .as_ref()
            .filter(|_| subscription.is_ok())
            .map(|group| renderer.mapping(shape::GROUP, group));
        self.subscription = subscription.map_err(Invalid::Unresolved);
        self.provenance = renderer.provenance;
    }

    /// To be called once the Subscription's namespace is known, before anything rendered is used.
    pub fn check_secret_reads(&self, namespace: &str) -> Result<(), Invalid> {
        if self.unconfirmed.iter().all(|read| read == namespace) {
            return Ok(());
        }
        Err(Invalid::Unresolved(format!(
            "{}; the Subscription's is {namespace}, and a Secret is read elsewhere",
            confinement::RULE
        )))
    }
}

fn versions(renderer: &mut Renderer, entries: &[String]) -> Result<Vec<String>, String> {
    let mut versions = Vec::new();
    for (i, entry) in renderer
        .strings("spec.versions", entries)?
        .iter()
        .enumerate()
    {
        let (path, names) = (format!("spec.versions[{i}]"), split(entry));
        let secrets = &mut renderer.provenance.secrets;
        if secrets.field_holding(&path).is_some() {
            secrets.add(&path, &json!(names));
        }
        versions.extend(names);
    }
    Ok(versions)
}

/// An entry can be a file's content, by way of a ConfigMap, byte-order mark and all.
fn split(entry: &str) -> Vec<String> {
    entry
        .split(',')
        .map(|name| name.trim_start_matches('\u{feff}').trim())
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}
