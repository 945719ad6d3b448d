//! Which objects are the plane's to write.

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::succession;
use crate::api::plane::{Plane, controller_of, is_owned_by};
use crate::cluster::{Observed, Verb, Write};
use crate::kinds::Kind;
use crate::problem::Problem;

/// Says which section a Certificate, Route or credential belongs to, so that each service can
/// prune its own without knowing the others'.
pub(super) const SECTION_LABEL: &str = "knockon.dev/section";

/// The write that makes `wanted` the plane's. An object with no controller is adopted.
pub(super) fn own(
    plane: &Plane,
    observed: &Observed,
    kind: Kind,
    mut wanted: DynamicObject,
) -> Result<Write, Problem> {
    let mut verb = Verb::Apply;
    if let Some(live) = observed.get(kind, &wanted.name_any()) {
        refuse_if_taken(plane, kind, live)?;
        let section = |object: &DynamicObject| object.labels().get(SECTION_LABEL).cloned();
        if let Some(holder) = section(live).filter(|holder| {
            is_owned_by(live, &plane.metadata) && Some(holder) != section(&wanted).as_ref()
        }) {
            return Err(Problem::Taken {
                kind: kind.name,
                name: live.name_any(),
                holder: format!("the section {holder}"),
            });
        }
        if let Some(handover) = succession::handover(plane, kind, live, &wanted) {
            verb = Verb::Succeed(Box::new(handover));
        }
    }
    wanted
        .owner_references_mut()
        .insert(0, plane.as_controller());
    Ok(Write {
        kind,
        verb,
        object: wanted,
    })
}

pub(super) fn refuse_if_taken(
    plane: &Plane,
    kind: Kind,
    live: &DynamicObject,
) -> Result<(), Problem> {
    match controller_of(live) {
        Some(other) if !is_owned_by(live, &plane.metadata) => Err(Problem::Taken {
            kind: kind.name,
            name: live.name_any(),
            holder: format!("another controller, {} {}", other.kind, other.name),
        }),
        _ => Ok(()),
    }
}

/// The deletion of `live`, if it is the plane's and not already on its way out.
pub(super) fn delete(plane: &Plane, kind: Kind, live: &DynamicObject) -> Option<Write> {
    (is_owned_by(live, &plane.metadata) && live.metadata.deletion_timestamp.is_none())
        .then(|| Write::delete(kind, live))
}
