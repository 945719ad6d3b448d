//! From what a pass found to the plane's status.

use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;

use super::authorities::Authorities;
use super::bundle::Bundle;
use super::planner::ServicePlan;
use super::readiness;
use crate::api::conditions::{self, Condition, READY, State};
use crate::api::plane::{CA_BUNDLE, Plane, PlaneStatus, TlsStatus};
use crate::api::version::{Stage, Version};
use crate::catalogue::{Catalogue, Service};
use crate::problem::Problem;

const CA_READY: &str = "OpenStackControlPlaneCAReadyCondition";
/// True while there are any, so that it does not hold back `Ready`.
const FIELDS_IGNORED: &str = "OpenStackControlPlaneFieldsIgnored";
const MOST_FIELDS_NAMED: usize = 10;

/// What became of one service.
#[derive(Clone, Debug)]
pub(super) struct Report {
    state: State,
    /// `None` if its Services were not looked at.
    exposure: Option<Exposure>,
    custom_tls: Option<State>,
    /// Every child that may be written holds its latest rendering.
    is_written: bool,
    ignored: Vec<String>,
}

#[derive(Clone, Debug)]
enum Exposure {
    Unrouted,
    Routed(State),
}

impl Report {
    pub fn untouched() -> Self {
        Self {
            state: State::NotStarted,
            exposure: None,
            custom_tls: None,
            is_written: false,
            ignored: Vec::new(),
        }
    }

    pub fn failed(problem: &Problem) -> Self {
        Self {
            state: problem.into(),
            ..Self::untouched()
        }
    }

    /// `children` are as they were after the write, if that succeeded.
    pub fn of(
        plan: &ServicePlan,
        route_failure: Option<&Problem>,
        children: Option<&[DynamicObject]>,
    ) -> Self {
        let state = match children.map_or(State::Waiting, readiness::state) {
            State::Done => State::done_if(plan.is_whole && !plan.is_waiting),
            state => state,
        };
        let exposure = route_failure
            .map(State::from)
            .or_else(|| plan.exposure.clone());
        Self {
            state,
            exposure: Some(exposure.map_or(Exposure::Unrouted, Exposure::Routed)),
            custom_tls: plan.custom_tls.clone(),
            is_written: plan.is_whole && children.is_some(),
            ignored: plan.ignored.clone(),
        }
    }

    pub fn fail(&mut self, problem: &Problem) {
        if !matches!(self.state, State::Error(_)) {
            self.state = problem.into();
        }
    }
}

pub(super) struct StatusInputs {
    version: State,
    backup_config: State,
    authorities: State,
    tls: Option<TlsStatus>,
    topology: State,
    pub test_config: State,
    pub instance_ha_config: State,
    pub instance_ha_tls: State,
    /// In the catalogue's order.
    pub services: Vec<Report>,
}

fn subject(stem: &str) -> String {
    format!("OpenStackControlPlane {stem}")
}

impl StatusInputs {
    /// The findings of a pass that has not got beyond what the services rest on.
    pub fn new(
        catalogue: &Catalogue,
        version: &Result<Option<Version>, Problem>,
        backup_config: State,
        trust: &Result<Option<(Authorities, Bundle)>, Problem>,
        topology: &Result<(), Problem>,
    ) -> Self {
        let tls = |(authorities, _): &(Authorities, Bundle)| TlsStatus {
            ca_bundle_secret_name: CA_BUNDLE.into(),
            ca_list: authorities.status(),
        };
        Self {
            version: version
                .as_ref()
                .map_or_else(State::from, |version| State::done_if(version.is_some())),
            backup_config,
            authorities: trust
                .as_ref()
                .map_or_else(State::from, |trust| State::done_if(trust.is_some())),
            tls: trust.iter().flatten().map(tls).next(),
            topology: topology.as_ref().map_or_else(State::from, |()| State::Done),
            test_config: State::NotStarted,
            instance_ha_config: State::NotStarted,
            instance_ha_tls: State::NotStarted,
            services: vec![Report::untouched(); catalogue.services.len()],
        }
    }

    pub fn into_status(
        self,
        catalogue: &Catalogue,
        plane: &Plane,
        version: Option<&Version>,
        now: Timestamp,
    ) -> PlaneStatus {
        let mut status = plane.status.clone();
        status.observed_generation = plane.metadata.generation;
        status.tls = self.tls.clone().or(status.tls);
        if let Some(version) = version {
            self.record_deployment(catalogue, plane, version, &mut status);
        }

        let mut all = self.own_conditions(plane);
        all.extend(fields_ignored(&self.services));
        for (service, report) in catalogue.services.iter().zip(self.services) {
            if catalogue.is_enabled(service, plane) {
                all.extend(service_conditions(
                    service,
                    report,
                    &plane.status.conditions,
                ));
            }
        }
        let infrastructure = infrastructure(catalogue, &all);
        let paused = (plane.is_infrastructure_only() && infrastructure.is_true())
            .then(|| State::Waiting.condition(READY, "").saying("Infrastructure is ready; deployment is paused until the deployment-stage annotation is removed"));
        all.push(infrastructure);
        status.conditions = conditions::assemble(all, paused, &plane.status.conditions, now);
        status
    }

    fn own_conditions(&self, plane: &Plane) -> Vec<Condition> {
        let mut custom_tls = None;
        for state in self
            .services
            .iter()
            .filter_map(|report| report.custom_tls.clone())
        {
            state.add_to(&mut custom_tls);
        }
        let has_instance_ha_tls = plane.spec.tls.at_pod_level();
        let states = [
            (
                "OpenStackControlPlaneOpenStackVersionInitializationReadyCondition",
                "OpenStackVersion",
                Some(&self.version),
            ),
            (
                "OpenStackControlPlaneBackupConfigReady",
                "BackupConfig",
                Some(&self.backup_config),
            ),
            (CA_READY, "CA", Some(&self.authorities)),
            (
                "OpenStackControlPlaneCustomTLSReadyCondition",
                "CustomTLS",
                custom_tls.as_ref(),
            ),
            (
                "OpenStackControlPlaneTestCMReadyCondition",
                "TestCM",
                Some(&self.test_config),
            ),
            (
                "OpenStackControlPlaneInstanceHaCMReadyCondition",
                "InstanceHaCM",
                Some(&self.instance_ha_config),
            ),
            (
                "OpenStackControlPlaneInstanceHaTLSReadyCondition",
                "InstanceHaTLS",
                has_instance_ha_tls.then_some(&self.instance_ha_tls),
            ),
            (
                "TopologyReady",
                "Topology",
                plane.spec.topology_ref.is_some().then_some(&self.topology),
            ),
        ];
        states
            .into_iter()
            .filter_map(|(type_, stem, state)| {
                Some(state?.clone().condition(type_, &subject(stem)))
            })
            .collect()
    }

    /// Records the images that are running, and the version that has been written.
    fn record_deployment(
        &self,
        catalogue: &Catalogue,
        plane: &Plane,
        version: &Version,
        status: &mut PlaneStatus,
    ) {
        let stage = version.stage();
        let (mut all_written, mut first_stage_written) = (stage >= Stage::ControlPlane, true);
        for (service, report) in catalogue.services.iter().zip(&self.services) {
            let is_enabled = catalogue.is_enabled(service, plane);
            for field in service
                .image_fields(stage)
                .into_iter()
                .filter(|_| report.state == State::Done)
            {
                match version
                    .status
                    .container_images
                    .get(field)
                    .filter(|_| is_enabled)
                {
                    Some(image) => status.container_images.insert(field.into(), image.clone()),
                    None => status.container_images.remove(field),
                };
            }
            let is_behind = is_enabled && !report.is_written;
            all_written &= !is_behind;
            first_stage_written &= !(is_behind
                && service
                    .children
                    .iter()
                    .any(|child| child.stage == Stage::OvnControlPlane));
        }
        if all_written {
            status.deployed_version = Some(version.target().into());
        }
        if first_stage_written && version.is_updating() {
            status.deployed_ovn_version = Some(version.target().into());
        }
    }
}

fn fields_ignored(reports: &[Report]) -> Option<Condition> {
    let all = reports.iter().flat_map(|report| &report.ignored);
    let mut places: Vec<_> = all.cloned().collect();
    if places.len() > MOST_FIELDS_NAMED {
        let rest = places.split_off(MOST_FIELDS_NAMED);
        places.push(format!("and {} more", rest.len()));
    }
    (!places.is_empty()).then(|| Condition {
        reason: "UnknownFields".into(),
        message: format!(
            "These fields are ignored, because their service's CRD does not have them: {}",
            places.join(", ")
        ),
        ..State::Done.condition(FIELDS_IGNORED, "")
    })
}

/// The warning in `after`, unless `before` has it too.
pub(super) fn new_warning(before: &PlaneStatus, after: &PlaneStatus) -> Option<Condition> {
    let warning = conditions::find(&after.conditions, FIELDS_IGNORED)?;
    (!before.conditions.contains(warning)).then(|| warning.clone())
}

fn service_conditions(service: &Service, report: Report, before: &[Condition]) -> Vec<Condition> {
    let exposure_type = service.exposure_condition();
    let exposure = match report.exposure {
        Some(Exposure::Routed(state)) => Some(state),
        Some(Exposure::Unrouted) => None,
        None => conditions::find(before, &exposure_type).map(|_| State::NotStarted),
    };
    let exposure = exposure
        .map(|state| state.condition(&exposure_type, &subject(&format!("Expose{}", service.stem))));
    exposure
        .into_iter()
        .chain([report
            .state
            .condition(&service.condition, &subject(service.stem))])
        .collect()
}

fn infrastructure(catalogue: &Catalogue, all: &[Condition]) -> Condition {
    let services = catalogue
        .services
        .iter()
        .filter(|service| service.infrastructure);
    let parts = [(CA_READY, "CA")]
        .into_iter()
        .chain(services.map(|service| (service.condition.as_str(), service.title)));
    let is_pending =
        |type_| conditions::find(all, type_).is_some_and(|condition| !condition.is_true());
    let pending: Vec<_> = parts
        .filter(|(type_, _)| is_pending(type_))
        .map(|(_, title)| title)
        .collect();
    let condition = State::done_if(pending.is_empty()).condition(
        "OpenStackControlPlaneInfrastructureReady",
        &subject("Infrastructure"),
    );
    if pending.is_empty() {
        return condition;
    }
    let message = format!("{}, waiting for: {}", condition.message, pending.join(", "));
    condition.saying(message)
}
