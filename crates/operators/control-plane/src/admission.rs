//! Defaulting and validation, as pure functions. The webhooks serve them and the reconciler
//! repeats them, so a plane behaves the same with admission and without.

mod defaults;
mod rules;
mod schedule;
#[cfg(test)]
mod tests;
mod validation;

use knockon_sdk::admission::Violation;
use kube::ResourceExt;
use kube::api::DynamicObject;

pub(crate) use self::defaults::{Naming, default_plane, default_version};
pub(crate) use self::rules::harmful_changes;
pub(crate) use self::validation::service_violations;
use crate::api::plane::Plane;
use crate::api::version::{SKIP_IMAGE_CHECK, Version, without_empty};
use crate::catalogue::Catalogue;
use crate::cluster::Observed;
use crate::kinds::VERSION;
use crate::problem::Problem;
use crate::release::Release;

impl From<Problem> for Violation {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::Malformed { place, cause } => Self::invalid(place, cause),
            other => Self::invalid("spec", other.to_string()),
        }
    }
}

/// What is wrong with a plane, less what was already wrong before an update.
pub(crate) fn validate_plane(
    catalogue: &Catalogue,
    new: &DynamicObject,
    old: Option<&DynamicObject>,
    observed: &Observed,
) -> Vec<Violation> {
    let parse = |stored| {
        default_plane(catalogue, stored, Naming::Existing(observed)).and_then(Plane::parse)
    };
    let violations = |plane: &Result<Plane, Problem>| match plane {
        Ok(plane) => validation::plane_violations(catalogue, plane),
        Err(problem) => vec![problem.clone().into()],
    };
    let (new, old) = (parse(new), old.map(parse));
    let mut found = violations(&new);
    if let Some(old) = old.as_ref().filter(|_| !found.is_empty()) {
        let before = violations(old);
        found.retain(|violation| !before.contains(violation));
    }
    let in_context = match (&new, &old) {
        (Ok(new), None) => validation::newcomer_violations(new, observed),
        (Ok(new), Some(Ok(old))) => validation::update_violations(catalogue, new, old, observed),
        _ => Vec::new(),
    };
    [in_context, found].concat()
}

pub(crate) fn validate_version(
    release: &Release,
    new: &DynamicObject,
    old: Option<&DynamicObject>,
    observed: &Observed,
) -> Result<Vec<Violation>, Problem> {
    let parse = |stored| Version::parse(&default_version(release, stored));
    let (version, available) = (parse(new)?, &release.version);
    let target = version.target();
    let forbid = |message| Violation::forbidden("spec.targetVersion", message);
    let mut found = Vec::new();

    let Some(old) = old.map(parse).transpose()? else {
        let other = observed
            .all(VERSION)
            .iter()
            .map(DynamicObject::name_any)
            .find(|name| *name != new.name_any());
        found.extend(other.map(|name| {
            forbid(format!(
                "a namespace holds one OpenStackVersion, and this one has {name}"
            ))
        }));
        found.extend(
            (target != available)
                .then(|| forbid(format!("must be the available version, {available}"))),
        );
        return Ok(found);
    };
    if target == old.target() {
        return Ok(found);
    }
    if target != available
        && !old
            .status
            .container_image_version_defaults
            .contains_key(target)
    {
        found.push(forbid(format!("must be the available version, {available}, or one whose images are recorded in the status")));
    }
    let custom = without_empty(&version.spec.custom_container_images);
    let is_unchanged = old
        .status
        .tracked_custom_images
        .get(old.target())
        .is_some_and(|tracked| without_empty(tracked) == custom);
    if old.status.deployed_version.is_some()
        && !custom.is_empty()
        && is_unchanged
        && !new.annotations().contains_key(SKIP_IMAGE_CHECK)
    {
        let message = format!(
            "are still those of version {}; change them with the target, or add the annotation {SKIP_IMAGE_CHECK}",
            old.target()
        );
        found.push(Violation::forbidden("spec.customContainerImages", message));
    }
    Ok(found)
}
