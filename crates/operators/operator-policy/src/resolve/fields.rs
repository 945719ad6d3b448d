//! Validates the rendered `subscription` and `operatorGroup`, which the CRD leaves open.

use serde_json::Value;

use super::shape::SUBSCRIPTION;
use crate::api::Fields;
use crate::names;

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

pub(super) fn string<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn label(fields: &Fields, field: &str) -> Result<Option<String>, String> {
    match fields.get(field) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(name)) if names::is_label(name) => Ok(Some(name.clone())),
        Some(other) => Err(format!(
            "{SUBSCRIPTION}.{field} {other} is not a DNS-1123 label \
             (at most 63 lower-case letters, digits and inner hyphens)"
        )),
    }
}

/// The ClusterServiceVersion names that a policy allows.
#[derive(Clone, Debug, Default)]
pub struct Allowed {
    pub versions: Vec<String>,
    /// The policy's own, never the live Subscription's.
    pub starting_csv: String,
}

impl Allowed {
    pub fn allows(&self, csv: &str) -> bool {
        self.versions.is_empty()
            || self.starting_csv == csv
            || self.versions.iter().any(|v| v == csv)
    }
}
