//! The stages of a minor update.

use super::data_plane::DataPlane;
use crate::api::conditions::{self, Condition, INIT, READY, REQUESTED, State};
use crate::api::plane::Plane;
use crate::api::version::{Stage, Version};
use crate::catalogue::{Catalogue, Service};
use crate::cluster::Observed;
use crate::problem::Problem;

const OVN_IMAGE: &str = "ovnControllerImage";

pub(super) struct Update<'a> {
    pub catalogue: &'a Catalogue,
    /// With the images of its present spec.
    pub version: &'a Version,
    /// The conditions written so far for that spec.
    pub earlier: &'a [Condition],
    /// The plane, if there is one and the target has images.
    pub plane: Option<&'a Plane>,
    pub observed: &'a Observed,
}

impl Update<'_> {
    /// One condition per stage: the passed ones True, the next waiting, the rest Unknown.
    pub fn conditions(&self) -> Result<Vec<Condition>, Problem> {
        let mut all: Vec<Condition> = Vec::new();
        for stage in Stage::ALL {
            all.push(match self.plane {
                _ if !all.iter().all(Condition::is_true) => condition(stage, State::NotStarted),
                _ if conditions::is_true(self.earlier, stage.condition()) => {
                    condition(stage, State::Done)
                }
                None => condition(stage, State::Waiting),
                Some(plane) => self.judge(stage, plane)?,
            });
        }
        Ok(all)
    }

    fn judge(&self, stage: Stage, plane: &Plane) -> Result<Condition, Problem> {
        let passes = match stage {
            Stage::OvnDataPlane => return self.ovn_data_plane(plane),
            Stage::DataPlane => DataPlane::read(self.observed)?.has_version(self.version.target()),
            Stage::ControlPlane => {
                runs(plane, self.version)
                    && self
                        .enabled(plane)
                        .all(|service| self.is_updated(service, stage, plane))
            }
            _ => self
                .written_in(stage, plane)
                .all(|service| self.is_updated(service, stage, plane)),
        };
        Ok(condition(stage, State::done_if(passes)))
    }

    fn enabled(&self, plane: &Plane) -> impl Iterator<Item = &Service> {
        self.catalogue
            .services
            .iter()
            .filter(|service| self.catalogue.is_enabled(service, plane))
    }

    fn written_in(&self, stage: Stage, plane: &Plane) -> impl Iterator<Item = &Service> {
        self.enabled(plane)
            .filter(move |service| service.children.iter().any(|child| child.stage == stage))
    }

    fn is_updated(&self, service: &Service, stage: Stage, plane: &Plane) -> bool {
        // Where an image has not changed, a status from before the update would pass for proof.
        let knows_the_update = plane.status.deployed_ovn_version.as_deref()
            == Some(self.version.target())
            && is_current(plane);
        let has_image = |field: &str| {
            plane.status.container_images.get(field)
                == self.version.status.container_images.get(field)
        };
        knows_the_update
            && conditions::is_true(&plane.status.conditions, &service.condition)
            && service.image_fields(stage).into_iter().all(has_image)
    }

    fn ovn_data_plane(&self, plane: &Plane) -> Result<Condition, Problem> {
        let stage = Stage::OvnDataPlane;
        if self
            .written_in(Stage::OvnControlPlane, plane)
            .next()
            .is_none()
        {
            return Ok(condition(stage, State::Done));
        }
        let status = &self.version.status;
        let data_plane = DataPlane::read(self.observed)?;
        let image = status.container_images.get(OVN_IMAGE);
        let has_image = data_plane.has_ovn_image(image.and_then(|image| image.url(None)));
        let deployed = status
            .deployed_version
            .as_ref()
            .and_then(|deployed| status.container_image_version_defaults.get(deployed));
        if image != deployed.and_then(|defaults| defaults.get(OVN_IMAGE)) || !data_plane.has_nodes()
        {
            return Ok(condition(stage, State::done_if(has_image)));
        }

        // The same image proves nothing, so the reason records that a deployment was seen to run.
        let has_run = conditions::find(self.earlier, stage.condition())
            .is_some_and(|earlier| earlier.reason == REQUESTED);
        Ok(match (data_plane.is_deploying_ovn()?, has_run) {
            (true, _) => condition(stage, State::Waiting),
            (false, true) => condition(stage, State::done_if(has_image)),
            (false, false) => Condition {
                reason: INIT.into(),
                ..condition(stage, State::Waiting)
            }
            .saying(format!(
                "OpenStackVersion {} is waiting for a data plane deployment that runs OVN",
                stage.condition()
            )),
        })
    }
}

fn condition(stage: Stage, progress: State) -> Condition {
    progress.condition(
        stage.condition(),
        &format!("OpenStackVersion {}", stage.condition()),
    )
}

fn is_current(plane: &Plane) -> bool {
    plane.status.observed_generation == plane.metadata.generation
}

/// Whether the plane is Ready, and that at the version's target.
pub(super) fn runs(plane: &Plane, version: &Version) -> bool {
    is_current(plane)
        && conditions::is_true(&plane.status.conditions, READY)
        && plane.status.deployed_version.as_deref() == Some(version.target())
}
