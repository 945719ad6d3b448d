//! Renders the three templated fields of a policy.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::confinement::{self, ConfinedCluster};
use super::fields::{Allowed, GroupRequest, Request, label, string};
use super::invalid::Invalid;
use super::shape::{self, GROUP, SUBSCRIPTION};
use crate::api::{Fields, OperatorPolicy};
use crate::template::{Cluster, NO_VALUE, Provenance, Renderer, parse_bool};
use crate::{compare, names};

const DISABLE_TEMPLATES: &str = "policy.open-cluster-management.io/disable-templates";

/// A policy's templated fields after rendering, not yet validated.
pub struct Rendered {
    pub(super) versions: Vec<String>,
    pub(super) subscription: Result<Fields, Invalid>,
    pub(super) group: Option<Result<Fields, String>>,
    pub(super) is_musthave: bool,
    pub provenance: Provenance,
    /// See [`ConfinedCluster::unconfirmed`].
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
            let mut cluster = ConfinedCluster::new(cluster, policy, secret_namespaces);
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

    pub fn request(&self) -> Result<Request, Invalid> {
        let fields = self.subscription.clone()?;
        self.check_request(fields).map_err(Invalid::Unresolved)
    }

    fn check_request(&self, mut fields: Fields) -> Result<Request, String> {
        self.check_public(
            SUBSCRIPTION,
            &["name", "namespace", "source", "sourceNamespace"],
        )?;
        self.check_steady(SUBSCRIPTION, &["name", "namespace"])?;
        let package = label(&fields, "name")?.ok_or("spec.subscription.name is required")?;
        let namespace = label(&fields, "namespace")?;
        fields.remove("namespace");
        let fields = shape::subscription(fields, &self.provenance)?;
        if !string(&fields, "installPlanApproval").is_empty() {
            return Err("spec.subscription.installPlanApproval must not be set: \
                        it follows from spec.upgradeApproval and spec.versions"
                .into());
        }
        if self.versions.iter().all(|name| name == NO_VALUE) {
            self.check_not_missed("spec.versions", "every version")?;
        }
        let starting_csv = string(&fields, "startingCSV").to_owned();
        Ok(Request {
            package,
            namespace,
            spec: compare::without_unset(fields),
            allowed: Allowed {
                versions: self.versions.clone(),
                starting_csv,
            },
        })
    }

    /// The group for a Subscription in `namespace`, if the policy specifies one.
    pub fn group(&self, namespace: &str) -> Result<Option<GroupRequest>, String> {
        let Some(mut fields) = self.group.clone().transpose()? else {
            return Ok(None);
        };
        self.check_public(GROUP, &["name", "namespace"])?;
        self.check_steady(GROUP, &["name"])?;
        let stated = fields.remove("namespace").unwrap_or_default();
        if !stated.is_null() && stated != "" && stated != namespace {
            return Err(format!(
                "spec.operatorGroup.namespace is {stated}, \
                 but must be the Subscription's namespace, {namespace:?}"
            ));
        }
        let name = match fields.remove("name") {
            None | Some(Value::Null) => return Err("spec.operatorGroup.name is required".into()),
            Some(Value::String(name)) if names::is_subdomain(&name) => name,
            Some(other) => {
                return Err(format!(
                    "spec.operatorGroup.name {other} is not a valid name"
                ));
            }
        };
        let spec = compare::without_unset(shape::group(fields, &self.provenance)?);
        if !["", "Default", "TechPreviewUnsafeFailForward"]
            .contains(&string(&spec, "upgradeStrategy"))
        {
            return Err("spec.operatorGroup.upgradeStrategy must be Default or TechPreviewUnsafeFailForward".into());
        }
        let mut targets = spec
            .get("targetNamespaces")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        if targets.all(|target| matches!(target.as_str().map(str::trim), Some("" | NO_VALUE))) {
            self.check_not_missed("spec.operatorGroup.targetNamespaces", "all namespaces")?;
            if !spec.contains_key("selector") {
                self.check_not_missed("spec.operatorGroup.selector", "all namespaces")?;
            }
        }
        if !spec.contains_key("serviceAccountName") {
            self.check_not_missed("spec.operatorGroup.serviceAccountName", "OLM's own rights")?;
        }
        Ok(Some(GroupRequest { name, spec }))
    }

    /// For a field that came out empty, which is its widest value.
    fn check_not_missed(&self, path: &str, meaning: &str) -> Result<(), String> {
        if self.is_musthave && self.provenance.missed(path) {
            return Err(format!(
                "{path} is empty because its template did not find a key or an object, and empty \
                 means {meaning}; if that is wanted, give the key an empty value"
            ));
        }
        Ok(())
    }

    /// With a new name each time, every evaluation would create another object.
    fn check_steady(&self, root: &str, fields: &[&str]) -> Result<(), String> {
        let mut paths = fields.iter().map(|field| format!("{root}.{field}"));
        match paths.find(|path| self.provenance.is_volatile(path)) {
            Some(path) => Err(format!(
                "{path} cannot depend on the time or on a random value"
            )),
            None => Ok(()),
        }
    }

    fn check_public(&self, root: &str, fields: &[&str]) -> Result<(), String> {
        let mut paths = fields.iter().map(|field| format!("{root}.{field}"));
        match paths.find(|path| self.provenance.secrets.field_holding(path).is_some()) {
            Some(path) => Err(format!(
                "{path} cannot come from a Secret, because the status shows it"
            )),
            None => Ok(()),
        }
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
