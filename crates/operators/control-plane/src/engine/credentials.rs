//! Application credentials.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::json;

use super::planner::Planner;
use super::readiness;
use crate::api::conditions::{self, READY};
use crate::catalogue::{ChildDraft, Credential};
use crate::kinds::CREDENTIAL;
use crate::path::Path;
use crate::problem::Problem;

pub(super) fn plan_credential(
    planner: &mut Planner<'_>,
    draft: &mut ChildDraft,
    credential: &Credential,
    child: Option<&DynamicObject>,
) -> Result<(), Problem> {
    let Some(terms) = draft.terms(planner.service, credential)? else {
        return Ok(());
    };
    let name = format!("ac-{}", credential.name.unwrap_or(&draft.name));
    let mut spec = json!(terms);
    for (field, path) in [
        ("userName", &credential.user),
        ("secret", &credential.secret),
        ("passwordSelector", &credential.selector),
    ] {
        spec[field] = json!(draft.text(path).unwrap_or_default());
    }
    let mut object = CREDENTIAL.object(&name, json!({"spec": spec}));
    object.annotations_mut().insert(
        "keystone.openstack.org/edpm-service".into(),
        credential.data_plane.to_string(),
    );
    let write = planner.own(CREDENTIAL, object)?;

    let live = planner.observed.get(CREDENTIAL, &name);
    match live {
        Some(_) => planner.plan.supports.extend(write),
        // Keystone has no such user until the service has come up.
        None => planner.plan.once_ready.extend(write),
    }
    let ready = live.filter(|live| conditions::is_true(&readiness::conditions(live), READY));
    let secret = ready.and_then(|live| Path::from("status.secretName").text(&live.data));
    planner.plan.is_waiting |= secret.is_none();
    for key in draft.keys_for(&credential.to) {
        let place = credential.to.with_key(key.as_deref());
        match secret {
            Some(secret) => draft.set(place, secret),
            None => draft.keep(&place, child.map(|child| &child.data["spec"])),
        }
    }
    Ok(())
}
