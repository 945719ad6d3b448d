//! Whether a client can have its pod, and what to do about the one that it has.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use super::objects::{BUNDLE_KEY, Configuration, HASH_ANNOTATION, Spec};
use crate::api::conditions::{Condition, State};
use crate::api::plane::{controller_of, is_owned_by};
use crate::kinds::Kind;
use crate::problem::Problem;

pub(super) const CLIENT_READY: &str = "OpenStackClientReady";
pub(super) const TLS_READY: &str = "TLSInputReady";

/// A pod on a lost node terminates for ever, and keeps its name from the next.
const TERMINATION_TIMEOUT: Duration = Duration::from_mins(3);
/// Keeps a node that refuses the pod from being sent one after another.
const MIN_POD_AGE: Duration = Duration::from_mins(1);

/// What a client's spec names, as it was read.
#[derive(Default)]
pub(super) struct Found {
    pub keystones: Vec<DynamicObject>,
    pub config_map: Option<DynamicObject>,
    pub secret: Option<DynamicObject>,
    pub bundle: Option<DynamicObject>,
    pub metric_storage: Option<DynamicObject>,
}

pub(super) fn client_is(state: State) -> Condition {
    state.condition(CLIENT_READY, "OpenStack Client")
}

pub(super) fn waiting_for(what: &str) -> Condition {
    client_is(State::Waiting).saying(format!("OpenStack Client waiting for {what}"))
}

/// The pod's configuration, or the condition that says what it lacks.
pub(super) fn configuration<'a>(
    spec: &Spec,
    found: &'a Found,
) -> Result<Configuration<'a>, Box<Condition>> {
    let error = |cause: &str| Err(client_is(State::Error(cause.into())).into());
    if spec.container_image.is_empty() {
        return error("spec.containerImage is empty, and the release has no client image");
    }
    match &found.keystones[..] {
        [keystone] if is_ready(keystone) => {}
        [] | [_] => return Err(waiting_for("the KeystoneAPI to be ready").into()),
        _ => return error("the namespace has more than one KeystoneAPI"),
    }
    let await_it = |kind, name| waiting_for(&format!("the {kind} {name}"));
    let config_map = found
        .config_map
        .as_ref()
        .ok_or_else(|| await_it("ConfigMap", &spec.open_stack_config_map))?;
    let secret = found
        .secret
        .as_ref()
        .ok_or_else(|| await_it("Secret", &spec.open_stack_config_secret))?;
    let bundle = bundle(&spec.ca_bundle_secret_name, found.bundle.as_ref())
        .map_err(|cause| State::Error(cause).condition(TLS_READY, "TLS input"))?;
    let prometheus_tls = found.metric_storage.as_ref().map(|storage| {
        let secret = storage.data["spec"]["prometheusTls"]["secretName"].as_str();
        secret.is_some_and(|name| !name.is_empty())
    });
    Ok(Configuration {
        config_map,
        secret,
        bundle,
        prometheus_tls,
    })
}

fn bundle<'a>(name: &str, secret: Option<&'a DynamicObject>) -> Result<Option<&'a str>, String> {
    if name.is_empty() {
        return Ok(None);
    }
    let secret = secret.ok_or_else(|| format!("Secret {name} does not exist"))?;
    let bundle = secret.data["data"][BUNDLE_KEY].as_str();
    bundle
        .map(Some)
        .ok_or_else(|| format!("Secret {name} has no {BUNDLE_KEY}"))
}

fn is_ready(object: &DynamicObject) -> bool {
    items(&object.data["status"]["conditions"])
        .any(|it| it["type"] == "Ready" && it["status"] == "True")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Fails if `live` has a controller other than the client.
pub(super) fn refuse_if_taken(
    client: &DynamicObject,
    kind: Kind,
    live: &DynamicObject,
) -> Result<(), Problem> {
    match controller_of(live).filter(|_| !is_owned_by(live, &client.metadata)) {
        None => Ok(()),
        Some(other) => Err(Problem::Taken {
            kind: kind.name,
            name: live.name_any(),
            holder: format!("{} {}", other.kind, other.name),
        }),
    }
}

/// What to do with a pod that exists.
#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Keep,
    /// Look again after this long, unless it changes first.
    Wait(Duration),
    Delete,
    DeleteByForce,
}

pub(super) fn step(
    client: &DynamicObject,
    wanted: &DynamicObject,
    live: &DynamicObject,
    now: Timestamp,
) -> Step {
    let after = |since: Timestamp, delay: Duration, step| {
        let passed = Duration::try_from(now.duration_since(since)).unwrap_or_default();
        match delay.saturating_sub(passed) {
            Duration::ZERO => step,
            left => Step::Wait(left),
        }
    };
    if let Some(deleted) = &live.metadata.deletion_timestamp {
        return match live.metadata.deletion_grace_period_seconds {
            // Only finalizers hold it now.
            Some(0) => Step::Wait(TERMINATION_TIMEOUT),
            _ => after(deleted.0, TERMINATION_TIMEOUT, Step::DeleteByForce),
        };
    }
    // Upstream's operator keeps the hash in the client's status alone.
    let made_from = hash_of(live).or(client.data["status"]["hash"]["podSpec"].as_str());
    if made_from != hash_of(wanted) || !is_owned_by(live, &client.metadata) {
        return Step::Delete;
    }
    match (
        live.data["status"]["phase"].as_str(),
        live.creation_timestamp(),
    ) {
        (Some("Failed" | "Succeeded"), Some(created)) => {
            after(created.0, MIN_POD_AGE, Step::Delete)
        }
        _ => Step::Keep,
    }
}

pub(super) fn hash_of(pod: &DynamicObject) -> Option<&str> {
    pod.annotations().get(HASH_ANNOTATION).map(String::as_str)
}

/// The client's condition, given a pod that is current.
pub(super) fn readiness(pod: &DynamicObject) -> Condition {
    if is_ready(pod) {
        return client_is(State::Done).saying("OpenStack Client created");
    }
    let status = &pod.data["status"];
    let containers = items(&status["containerStatuses"]).map(|it| &it["state"]["waiting"]);
    let unscheduled = items(&status["conditions"]).filter(|it| it["type"] == "PodScheduled");
    match containers
        .chain(unscheduled)
        .find_map(|it| it["reason"].as_str())
    {
        Some(reason) => waiting_for(&format!("its pod: {reason}")),
        None => waiting_for("its pod"),
    }
}
