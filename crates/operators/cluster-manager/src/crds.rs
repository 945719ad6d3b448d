//! The hub's CRDs. They stay untyped, so that a user's file reaches the cluster as it is.

mod files;
mod names;

pub use self::names::CLUSTER_PROFILES;
pub use self::names::ORDERED;
pub use self::names::UNORDERED;
pub use self::names::all;
use base64::{Engine, prelude::BASE64_STANDARD};
pub use files::{Definitions, InvalidDirectory};
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry,
};
use knockon_sdk::stored;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use crate::{api::Related, component::Component, gates, hub::Hub, labels, settings::VERSION};

pub const VERSION_ANNOTATION: &str = "operator.open-cluster-management.io/version";
/// The name of the executable of OCM's operator.
const OCM_FIELD_MANAGER: &str = "registration-operator";

pub fn is_needed(hub: &Hub, name: &str) -> bool {
    name != CLUSTER_PROFILES || hub.gates.registration.is_on(gates::CLUSTER_PROFILE)
}

pub fn related(name: &str) -> Related {
    Related {
        name: name.to_owned(),
        ..Related::to(&CustomResourceDefinition::default())
    }
}

#[derive(Debug, PartialEq)]
pub enum Plan {
    /// Make it what the user's file says.
    Install(DynamicObject),
    /// Keep the installed definition, but labelled and with its conversion webhook reachable.
    Maintain(DynamicObject, Option<Protection>),
    Missing,
}

/// Why a file may not replace the installed CRD.
#[derive(Debug, PartialEq)]
pub enum Protection {
    /// A later operator installed it.
    Newer,
    /// Its version annotation is no version.
    Unversioned(String),
}

pub fn plan(
    hub: &Hub,
    bundle: &str,
    file: Option<&DynamicObject>,
    live: Option<&DynamicObject>,
) -> Plan {
    let protection = file.and(live).and_then(protection);
    match (file.filter(|_| protection.is_none()), live) {
        (Some(file), _) => Plan::Install(complete(hub, bundle, from_file(file, live))),
        (None, Some(live)) => Plan::Maintain(complete(hub, bundle, from_live(live)), protection),
        (None, None) => Plan::Missing,
    }
}

fn protection(live: &DynamicObject) -> Option<Protection> {
    let stamp = stamp(live)?;
    match version(stamp) {
        None => Some(Protection::Unversioned(stamp.clone())),
        theirs => (theirs > version(VERSION)).then_some(Protection::Newer),
    }
}

fn stamp(live: &DynamicObject) -> Option<&String> {
    let stamp = live.annotations().get(VERSION_ANNOTATION);
    stamp.filter(|stamp| !stamp.is_empty())
}

/// Whether OCM's operator or Knockon installed it. The annotation alone does not tell: both remove
/// it under `--skip-remove-crds`, and OCM's operator adds it only on its second pass.
pub fn was_installed_by_an_operator(live: &DynamicObject) -> bool {
    let by_ocm = |entry: &ManagedFieldsEntry| {
        entry.manager.as_deref() == Some(OCM_FIELD_MANAGER) && definition_fields(entry).is_some()
    };
    stamp(live).is_some()
        || fields_from_a_file(live).is_some()
        || live.managed_fields().iter().any(by_ocm)
}

pub fn has_own_version(live: &DynamicObject) -> bool {
    stamp(live).is_some_and(|stamp| version(stamp) == version(VERSION))
}

/// The numbers of `v1.2.0-rc1`, without the zeros at the end.
fn version(text: &str) -> Option<Vec<u64>> {
    let dotted = text
        .trim()
        .trim_start_matches('v')
        .split(['-', '+'])
        .next()?;
    let numbers = dotted.split('.').map(|number| number.parse().ok());
    let mut numbers: Vec<u64> = numbers.collect::<Option<_>>()?;
    while numbers.pop_if(|number| *number == 0).is_some() {}
    Some(numbers)
}

fn from_file(file: &DynamicObject, live: Option<&DynamicObject>) -> DynamicObject {
    let mut crd = file.clone();
    crd.annotations_mut()
        .insert(VERSION_ANNOTATION.into(), VERSION.into());
    if let Some(live) = live {
        stored::spell_crd(&mut crd, live);
    }
    crd
}

/// What must be applied to leave `live` as it is.
fn from_live(live: &DynamicObject) -> DynamicObject {
    let mut crd = stored::without_history(live.clone());
    crd.metadata.labels = None;
    if let Some(fields) = fields_from_a_file(live) {
        let owned = &fields["f:metadata"]["f:annotations"];
        crd.annotations_mut()
            .retain(|key, _| owned[format!("f:{key}")].is_object());
    } else {
        crd.metadata.annotations = None;
        let converts = live.data["spec"]["conversion"]["strategy"] == "Webhook";
        let conversion = json!({"spec": {"conversion": live.data["spec"]["conversion"]}});
        crd.data = if converts { conversion } else { json!({}) };
    }
    crd
}

/// What Knockon owns of a CRD that it installed. An apply without these would remove them.
fn fields_from_a_file(live: &DynamicObject) -> Option<&Value> {
    let label = format!("f:{}", labels::CREATED_BY);
    live.managed_fields()
        .iter()
        .filter_map(definition_fields)
        .find(|fields| fields["f:metadata"]["f:labels"][&label].is_object())
}

/// The fields of a manager that wrote the whole definition.
fn definition_fields(entry: &ManagedFieldsEntry) -> Option<&Value> {
    let fields = &entry.fields_v1.as_ref()?.0;
    fields["f:spec"]["f:group"].is_object().then_some(fields)
}

/// Adds the labels, and the address and CA of a conversion webhook that the hub serves.
fn complete(hub: &Hub, bundle: &str, mut crd: DynamicObject) -> DynamicObject {
    crd.labels_mut().extend(hub.labels());
    if let Some(client) = crd
        .data
        .pointer_mut("/spec/conversion/webhook/clientConfig")
        && let Some(webhook) = Component::WEBHOOKS
            .into_iter()
            .find(|&webhook| client["service"]["name"] == hub.service_name(webhook))
    {
        client["service"]["namespace"] = json!(hub.namespace);
        client["service"]["port"] = json!(hub.service_port(webhook));
        client["caBundle"] = json!(BASE64_STANDARD.encode(bundle));
    }
    crd
}

#[cfg(test)]
mod tests;
