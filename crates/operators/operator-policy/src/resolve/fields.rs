//! Validates the rendered `subscription` and `operatorGroup`, which the CRD leaves open.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Allowed, Invalid, Rendered};
use crate::api::Fields;
use crate::secrecy::Secrets;
use crate::{compare, names, quantity};

const SUBSCRIPTION: &str = "spec.subscription";
const GROUP: &str = "spec.operatorGroup";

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
        let package = label(&fields, "name")?.ok_or("spec.subscription.name is required")?;
        let namespace = label(&fields, "namespace")?;
        fields.remove("namespace");
        check_shape::<SubscriptionShape>(SUBSCRIPTION, &fields, &self.secrets)?;
        if !string(&fields, "installPlanApproval").is_empty() {
            return Err("spec.subscription.installPlanApproval must not be set: \
                        it follows from spec.upgradeApproval and spec.versions"
                .into());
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
        let stated = string(&fields, "namespace");
        if !stated.is_empty() && stated != namespace {
            return Err(format!(
                "spec.operatorGroup.namespace is {stated:?}, \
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
        check_shape::<GroupShape>(GROUP, &fields, &self.secrets)?;
        if !["", "Default", "TechPreviewUnsafeFailForward"]
            .contains(&string(&fields, "upgradeStrategy"))
        {
            return Err("spec.operatorGroup.upgradeStrategy must be Default or TechPreviewUnsafeFailForward".into());
        }
        fields.remove("namespace");
        Ok(Some(GroupRequest {
            name,
            spec: compare::without_unset(fields),
        }))
    }

    fn check_public(&self, root: &str, fields: &[&str]) -> Result<(), String> {
        let mut paths = fields.iter().map(|field| format!("{root}.{field}"));
        match paths.find(|path| self.secrets.field_holding(path).is_some()) {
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

/// Checks every field at every depth against `T`.
fn check_shape<T>(root: &str, fields: &Fields, secrets: &Secrets) -> Result<(), String>
where
    T: DeserializeOwned + Serialize,
{
    find_fault::<T>(root, fields).map_err(|Fault { path, problem }| {
        match secrets.field_holding(&path) {
            Some(field) => format!("{field} has a value from a Secret that does not fit the field"),
            None => format!("{path} {problem}"),
        }
    })
}

struct Fault {
    path: String,
    problem: String,
}

impl Fault {
    fn at(path: &str, problem: impl Into<String>) -> Self {
        Self {
            path: path.to_owned(),
            problem: problem.into(),
        }
    }
}

fn find_fault<T: DeserializeOwned + Serialize>(root: &str, fields: &Fields) -> Result<(), Fault> {
    let mut given = Value::Object(fields.clone());
    spell_out_quantities(root, "", &mut given)?;
    let typed: T = serde_path_to_error::deserialize(&given).map_err(|error| {
        Fault::at(
            &format!("{root}.{}", error.path()),
            format!("is not valid: {}", error.inner()),
        )
    })?;
    // Kubernetes' types skip what they do not know, so that is what a round trip loses.
    let known = serde_json::to_value(typed).map_err(|error| Fault::at(root, error.to_string()))?;
    find_unknown(root, &given, &known)
}

/// Checks each quantity, and makes it the string that the typed form wants.
fn spell_out_quantities(path: &str, parent: &str, value: &mut Value) -> Result<(), Fault> {
    match value {
        Value::Array(items) => (items.iter_mut().enumerate())
            .try_for_each(|(i, item)| spell_out_quantities(&format!("{path}[{i}]"), "", item)),
        Value::Object(fields) => fields.iter_mut().try_for_each(|(key, value)| {
            let path = format!("{path}.{key}");
            if !quantity::is_field(parent, key) || value.is_null() {
                return spell_out_quantities(&path, key, value);
            }
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            quantity::parse(&text)
                .ok_or_else(|| Fault::at(&path, format!("{value} is not a quantity")))?;
            *value = text.into();
            Ok(())
        }),
        _ => Ok(()),
    }
}

fn find_unknown(path: &str, given: &Value, known: &Value) -> Result<(), Fault> {
    match (given, known) {
        (Value::Array(given), Value::Array(known)) => (given.iter().zip(known).enumerate())
            .try_for_each(|(i, (given, known))| {
                find_unknown(&format!("{path}[{i}]"), given, known)
            }),
        (Value::Object(given), Value::Object(known)) => {
            given.iter().try_for_each(|(key, given)| {
                let path = format!("{path}.{key}");
                match known.get(key) {
                    Some(known) => find_unknown(&path, given, known),
                    None if given.is_null() => Ok(()),
                    None => Err(Fault::at(&path, "is not a known field")),
                }
            })
        }
        // Serde also reads a struct from a list of its fields.
        (Value::Array(_), _) => Err(Fault::at(path, "is a list, but must be a mapping")),
        _ => Ok(()),
    }
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct SubscriptionShape {
    name: String,
    channel: Option<String>,
    source: Option<String>,
    source_namespace: Option<String>,
    #[serde(rename = "startingCSV")]
    starting_csv: Option<String>,
    install_plan_approval: Option<String>,
    config: Option<ConfigShape>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", expecting = "a mapping")]
struct ConfigShape {
    affinity: Option<core::Affinity>,
    annotations: Option<BTreeMap<String, String>>,
    env: Option<Vec<core::EnvVar>>,
    env_from: Option<Vec<core::EnvFromSource>>,
    node_selector: Option<BTreeMap<String, String>>,
    resources: Option<core::ResourceRequirements>,
    selector: Option<LabelSelector>,
    tolerations: Option<Vec<core::Toleration>>,
    volume_mounts: Option<Vec<core::VolumeMount>>,
    volumes: Option<Vec<core::Volume>>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct GroupShape {
    namespace: Option<String>,
    target_namespaces: Option<Vec<String>>,
    selector: Option<LabelSelector>,
    service_account_name: Option<String>,
    #[serde(rename = "staticProvidedAPIs")]
    static_provided_apis: Option<bool>,
    upgrade_strategy: Option<String>,
}
