//! Validates the rendered `subscription` and `operatorGroup`, which the CRD leaves open.

use serde_json::Value;

use super::shape::{self, GROUP, SUBSCRIPTION};
use super::{Allowed, Invalid, Rendered};
use crate::api::Fields;
use crate::template::NO_VALUE;
use crate::{compare, names};

/// What a policy itself says about its Subscription.
#[derive(Clone, Debug)]
pub struct Request {
    pub package: String,
    pub namespace: Option<String>,
    pub spec: Fields,
    pub allowed: Allowed,
}

/// What a policy says about its OperatorGroup.
#[derive(Clone, Debug)]
pub struct GroupRequest {
    pub name: String,
    pub spec: Fields,
}

impl Rendered {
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

pub(super) fn string<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).and_then(Value::as_str).unwrap_or_default()
}

fn label(fields: &Fields, field: &str) -> Result<Option<String>, String> {
    match fields.get(field) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(name)) if names::is_label(name) => Ok(Some(name.clone())),
        Some(other) => Err(format!(
            "{SUBSCRIPTION}.{field} {other} is not a DNS-1123 label \
             (at most 63 lower-case letters, digits and inner hyphens)"
        )),
    }
}
