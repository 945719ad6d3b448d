//! Which OpenStack counts, what is left of upstream, when an operator can start, and the status.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::deployment::{self, OPERATOR_LABEL};
use super::settings::image_variable;
use crate::api::conditions::{self, State};
use crate::api::parse;
use crate::catalogue::{ServiceOperator, UPSTREAM};
use crate::kinds::Kind;
use crate::problem::Problem;

/// Why `openstack` installs nothing, if it does not. `all` are those of the operators' namespace.
///
/// The operators' roles are bound in that namespace only. Otherwise anyone who may create an
/// OpenStack in a namespace of their own could have those rights.
pub(super) fn objection(
    openstack: &DynamicObject,
    all: &[DynamicObject],
    namespace: &str,
) -> Option<String> {
    if openstack.namespace().as_deref() != Some(namespace) {
        return Some(format!(
            "only an OpenStack in the namespace {namespace} installs anything"
        ));
    }
    let oldest = all
        .iter()
        .min_by_key(|it| (it.creation_timestamp(), it.name_any()))?;
    (oldest.uid() != openstack.uid()).then(|| {
        format!(
            "the OpenStack {} is older, and installs the operators",
            oldest.name_any()
        )
    })
}

/// The Deployment of upstream's plane controller, if `openstack` made it and so may remove it.
/// Fails while a program of upstream's runs that is not ours to stop.
pub(super) fn predecessor<'a>(
    openstack: &DynamicObject,
    deployments: &'a [Deployment],
) -> Result<Option<&'a Deployment>, Problem> {
    let runs = |it: &&Deployment| {
        let wanted = it.spec.as_ref().and_then(|spec| spec.replicas);
        let present = it.status.as_ref().and_then(|status| status.replicas);
        wanted != Some(0) || present.unwrap_or(0) > 0
    };
    let is_installer = |it: &&Deployment| {
        it.labels()
            .get(OPERATOR_LABEL)
            .is_some_and(|it| it == "openstack-init")
    };
    let is_owned = |it: &&Deployment| {
        it.owner_references()
            .iter()
            .any(|owner| Some(&owner.uid) == openstack.uid().as_ref())
    };
    let name = deployment::name(UPSTREAM);
    let plane_controller = deployments.iter().find(|it| it.name_any() == name);
    let strangers = plane_controller.filter(|it| !is_owned(it));
    match deployments
        .iter()
        .filter(is_installer)
        .chain(strangers)
        .find(runs)
    {
        None => Ok(plane_controller.filter(is_owned)),
        Some(rival) => Err(Problem::Invalid(format!(
            "upstream's Deployment {} is running; stop it first",
            rival.name_any()
        ))),
    }
}

/// The kind and name of the role that a binding grants.
pub(super) fn role_of(binding: &DynamicObject) -> [&Value; 2] {
    ["kind", "name"].map(|field| &binding.data["roleRef"][field])
}

/// The state of a CRD that exists.
pub(super) fn establishment(crd: &DynamicObject) -> State {
    let conditions = crd.data["status"]["conditions"].as_array();
    let find = |type_: &str, status: &str| {
        conditions
            .into_iter()
            .flatten()
            .find(|it| it["type"] == type_ && it["status"] == status)
    };
    match find("NamesAccepted", "False") {
        Some(refusal) => State::Error(format!("CRD {}: {}", crd.name_any(), refusal["message"])),
        None => State::done_if(find("Established", "True").is_some()),
    }
}

/// The variables to turn on in an operator that can start, or else what it is held up by. `crds`
/// has the state of each CRD that exists.
///
/// A controller whose CRD is missing ends its whole process, and so its switch stays off.
pub(super) fn switches(
    operator: &ServiceOperator,
    crds: &BTreeMap<Kind, State>,
    has_account: bool,
) -> Result<Vec<&'static str>, Box<State>> {
    let missing = |what: String| {
        Box::new(State::Error(format!(
            "{what} is neither installed nor in --openstack-manifests"
        )))
    };
    let on = || {
        let all = operator.switches.iter();
        all.filter(|(_, kinds)| kinds.iter().all(|kind| crds.contains_key(kind)))
    };
    for kind in operator
        .kinds
        .iter()
        .chain(on().flat_map(|(_, kinds)| kinds))
    {
        match crds.get(kind) {
            Some(State::Done) => {}
            Some(state) => return Err(state.clone().into()),
            None => return Err(missing(format!("the CRD {}", kind.crd_name()))),
        }
    }
    if !has_account {
        let account = deployment::name(operator.name);
        return Err(missing(format!("the ServiceAccount {account}")));
    }
    Ok(on().map(|(variable, _)| *variable).collect())
}

/// How far one run got.
#[derive(Default)]
pub(super) struct Progress {
    /// The state of the CRDs and RBAC, or of whatever stopped the run.
    pub shared: Option<State>,
    pub enabled: BTreeMap<&'static str, State>,
    pub disabled: usize,
    pub without_image: Vec<&'static str>,
}

impl Progress {
    fn deployments(&self) -> conditions::Condition {
        let mut total = None;
        for (name, state) in &self.enabled {
            match state {
                State::Error(cause) => State::Error(format!("{name}: {cause}")),
                other => other.clone(),
            }
            .add_to(&mut total);
        }
        let state = match total {
            Some(state) => state,
            None if self.disabled > 0 => State::Done,
            None if self.without_image.is_empty() => State::NotStarted,
            None => State::Error(format!("no {} is set", image_variable("<name>"))),
        };
        let pending = self.enabled.iter().filter(|(_, it)| **it != State::Done);
        let pending: Vec<_> = pending.map(|(name, _)| *name).collect();
        let detail = match state {
            State::Waiting => format!(": {}", pending.join(", ")),
            State::Done if !self.without_image.is_empty() => {
                format!(
                    "; left out for lack of an image: {}",
                    self.without_image.join(", ")
                )
            }
            _ => String::new(),
        };
        let type_ = "OpenStackOperatorDeploymentsReadyCondition";
        let mut condition = state.condition(type_, "OpenStackOperatorDeployments");
        condition.message.push_str(&detail);
        condition
    }

    pub fn status(&self, openstack: &DynamicObject, release: &str, now: Timestamp) -> Value {
        let (stored, deployments) = (&openstack.data["status"], self.deployments());
        let shared = self.shared.clone().unwrap_or(State::Done);
        let is_ready = shared == State::Done && deployments.is_true();
        let all = vec![
            shared.condition("OpenStackOperatorReadyCondition", "OpenStackOperator"),
            deployments,
        ];
        let before: Vec<_> = parse(stored, "conditions").unwrap_or_default();
        let deployed = self.enabled.values().filter(|it| **it == State::Done);
        let mut status = json!({
            "observedGeneration": openstack.metadata.generation,
            "conditions": conditions::assemble(all, None, &before, now),
            "totalOperatorCount": self.enabled.len() + self.disabled + self.without_image.len(),
            "enabledOperatorCount": self.enabled.len(),
            "disabledOperatorCount": self.disabled,
            "deployedOperatorCount": deployed.count(),
        });
        if let Some(release) = is_ready
            .then_some(release)
            .or(stored["releaseVersion"].as_str())
        {
            status["releaseVersion"] = json!(release);
        }
        status
    }
}
