//! What children's conditions say about their service.

use kube::api::DynamicObject;

use crate::api::conditions::{self, Condition, READY, State};
use crate::api::parse;

/// An object's conditions. Malformed ones count as none, which is never ready.
pub(crate) fn conditions(object: &DynamicObject) -> Vec<Condition> {
    parse(&object.data, "status.conditions").unwrap_or_default()
}

/// Whether the object's status describes its present spec.
pub(crate) fn is_current(object: &DynamicObject) -> bool {
    object.data["status"]["observedGeneration"].as_i64() == object.metadata.generation
        && object.metadata.deletion_timestamp.is_none()
}

pub(crate) fn is_ready(object: &DynamicObject) -> bool {
    is_current(object) && conditions::is_true(&conditions(object), READY)
}

/// The state of children that hold their latest rendering. One that has not observed it counts
/// only with its errors, since some operators set `observedGeneration` only once they succeed.
pub(super) fn state(children: &[DynamicObject]) -> State {
    let unready = children.iter().filter(|child| !is_ready(child));
    let complaints = unready.flat_map(|child| {
        conditions(child)
            .into_iter()
            .filter(|own| own.is_error() || (is_current(child) && !own.is_true()))
            .map(move |own| (child, own))
    });
    match complaints
        .min_by_key(|(child, own)| (own.rank(), child.metadata.name.clone(), own.type_.clone()))
    {
        Some((child, own)) => {
            let kind = child.types.as_ref().map_or("", |types| &types.kind);
            let message = format!("{kind}: {}", own.message);
            State::Mirror(own.saying(message))
        }
        None => State::done_if(children.iter().all(is_ready)),
    }
}
