//! One pass over an OpenStackVersion: its images, and the pace of a minor update.

mod data_plane;
#[cfg(test)]
mod tests;
mod update;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;

use self::update::Update;
use crate::api::conditions::{self, Condition, State};
use crate::api::plane::{Plane, controller_of};
use crate::api::version::{INITIALIZED, Version, VersionStatus};
use crate::cluster::Observed;
use crate::environment::Environment;
use crate::kinds::PLANE;
use crate::problem::Problem;
use crate::release::{self, Release};

pub(crate) struct Outcome {
    pub status: VersionStatus,
    /// Whether it should have its finalizer.
    pub is_held: bool,
    /// Whether this pass records a new deployed version.
    pub has_arrived: bool,
}

pub(crate) fn pass(
    environment: &Environment,
    stored: &DynamicObject,
    observed: &Observed,
    now: Timestamp,
) -> Result<Outcome, Problem> {
    let before = Version::parse(stored)?;
    let plane = observed
        .get(PLANE, &stored.name_any())
        .cloned()
        .map(Plane::parse)
        .transpose()?;
    let mut version = before.clone();
    let is_initialized = resolve_images(environment, &mut version);

    let usable_plane = plane.as_ref().filter(|_| is_initialized);
    let mut stages = Vec::new();
    if version.is_updating() {
        // A pass that has not seen this spec and this release's target starts from the first stage.
        let earlier = if before.is_current() && before.target() == version.target() {
            &before.status.conditions[..]
        } else {
            &[]
        };
        stages = Update {
            catalogue: &environment.catalogue,
            version: &version,
            earlier,
            plane: usable_plane,
            observed,
        }
        .conditions()?;
    }
    if stages.iter().all(Condition::is_true)
        && usable_plane.is_some_and(|plane| update::runs(plane, &version))
    {
        version.status.deployed_version = Some(version.target().into());
        stages.clear();
    }

    let mut all = stages;
    all.push(State::done_if(is_initialized).condition(INITIALIZED, "OpenStackVersion Initialized"));
    let available = &environment.release.version;
    if !version.is_updating()
        && version
            .status
            .deployed_version
            .as_ref()
            .is_some_and(|deployed| deployed != available)
    {
        all.push(
            State::Done
                .condition("MinorUpdateAvailable", "")
                .saying(format!("OpenStackVersion {available} is available")),
        );
    }
    let mut status = version.status;
    status.conditions = conditions::assemble(all, None, &before.status.conditions, now);
    status.observed_generation = stored.metadata.generation;
    Ok(Outcome {
        has_arrived: status.deployed_version != before.status.deployed_version,
        is_held: is_held(stored, plane.as_ref()),
        status,
    })
}

/// Records the release, and picks the target's images. Returns whether the target has any.
fn resolve_images(environment: &Environment, version: &mut Version) -> bool {
    let release = &environment.release;
    version
        .status
        .available_version
        .clone_from(&release.version);
    let target = version.target().to_owned();
    let (status, custom) = (&mut version.status, &version.spec.custom_container_images);
    status
        .container_image_version_defaults
        .insert(release.version.clone(), release.images.clone());
    status
        .available_service_defaults
        .insert(release.version.clone(), Release::service_defaults());
    status.service_defaults = status
        .available_service_defaults
        .get(&target)
        .cloned()
        .unwrap_or_default();
    status
        .tracked_custom_images
        .insert(target.clone(), custom.clone());
    let Some(defaults) = status.container_image_version_defaults.get(&target) else {
        return false;
    };
    status.container_images = release::resolve(&environment.catalogue, custom, defaults);
    true
}

/// A version is held while its plane lives, or while it waits for its first plane.
fn is_held(version: &DynamicObject, plane: Option<&Plane>) -> bool {
    match plane {
        Some(plane) => plane.metadata.deletion_timestamp.is_none(),
        None => {
            version.metadata.deletion_timestamp.is_none()
                && controller_of(version).is_none_or(|owner| owner.kind != PLANE.name)
        }
    }
}
