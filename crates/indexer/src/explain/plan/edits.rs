//! Admitting a caller's edits. Its own dry run proves nothing here, so its rights are reviewed again.

use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;
use knockon_api::plan::{Action, Edit, mask::is_masked_secret};
use knockon_core::{Body, Object, ObjectKey, TypeKey};
use knockon_index::{Absence, Index};
use serde_json::{Value, json};

use crate::explain::{Refusal, Snapshot, User};

const MAX_EDITS: usize = 500;

/// An edit that the caller may make.
pub(super) struct Admitted {
    pub key: ObjectKey,
    pub is_creation: bool,
    pub is_deletion: bool,
    /// For a deletion, those of the object as it is.
    pub facts: Object,
    pub json: Bytes,
    pub masked: bool,
}

impl Admitted {
    /// Whether it brings values of the caller's choice, which can steer what a run does with a secret.
    pub fn can_steer(&self) -> bool {
        let of = &self.key.type_key;
        let is_rotation = (&*of.group, &*of.resource) == ("", "secrets")
            && serde_json::from_slice(&self.json).is_ok_and(|it| is_masked_secret(&it));
        !self.is_deletion && !is_rotation
    }
}

pub(super) async fn admit(user: &mut User, edits: Vec<Edit>) -> Result<Vec<Admitted>, Refusal> {
    if edits.len() > MAX_EDITS {
        return Err(malformed(format!(
            "a plan may change at most {MAX_EDITS} objects"
        )));
    }
    let mut admitted = Vec::new();
    for mut edit in edits {
        let (object, type_) = (&edit.object, &edit.object.type_);
        if !type_.cluster.is_empty() || type_.resource.contains('/') || object.name.is_empty() {
            return Err(malformed(format!("{object} is no object of this cluster")));
        }
        let key = ObjectKey {
            type_key: TypeKey::local(&type_.group, &edit.version, &type_.resource),
            name: object.place(),
        };
        let (stored, may_set_status) = user.ask(|it| review(it, &key, &edit)).await?;
        if !may_set_status {
            keep_status(&mut edit, stored.as_deref());
        }
        let (object, json) = (&edit.object, Bytes::from(edit.result.to_string()));
        let facts = user.shared.index.lock().facts(&key.type_key, &json);
        let facts = facts.filter(|it| it.name == key.name);
        let facts = facts.ok_or_else(|| malformed(format!("the edit is not of {object}")))?;
        let is_consistent = match (&stored, edit.action) {
            (Some(_), Action::Create) => false,
            (None, Action::Create) => !facts.terminating,
            (Some(it), _) => it.uid == facts.uid && it.terminating == facts.terminating,
            (None, _) => true,
        };
        if !is_consistent {
            let message = format!("{object} has just been created or deleted; try again");
            return Err(Refusal::new(StatusCode::CONFLICT, message));
        }
        admitted.push(Admitted {
            key,
            is_creation: edit.action == Action::Create,
            is_deletion: matches!(edit.action, Action::Mark | Action::Delete),
            facts,
            json,
            masked: edit.masked,
        });
    }
    Ok(admitted)
}

pub(super) fn is_sensitive(index: &Index, type_key: &TypeKey) -> bool {
    type_key.is_always_sensitive() || index.sensitive_types().any(|it| it.is_resource(type_key))
}

fn malformed(message: String) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, message)
}

/// Returns the object in the index, and whether the caller may write its status.
fn review(
    snapshot: &Snapshot<'_>,
    key: &ObjectKey,
    edit: &Edit,
) -> Result<(Option<Arc<Object>>, bool), Refusal> {
    let (index, permissions) = (snapshot.index, &snapshot.permissions);
    let stored = index.stored(key);
    let is_absent = || {
        index.operators().any(|operator| {
            let mut views = index.views_of(operator, &key.type_key);
            views.any(|it| index.explain().absence(operator, it.0, &key.name) == Absence::Absent)
        })
    };
    let verbs: &[_] = match edit.action {
        // Only the removal of its finalizers makes a terminating object go.
        Action::Delete if stored.is_some_and(|it| it.terminating) => &["get", "patch"],
        Action::Mark | Action::Delete => &["get", "delete"],
        Action::Update if !is_absent() => &["get", "patch"],
        Action::Update | Action::Create => &["get", "patch", "create"],
    };
    if let Some(verb) = verbs.iter().find(|it| !permissions.may_on(it, key)) {
        return Err(snapshot.forbidden(verb, &edit.object));
    }
    if is_sensitive(index, &key.type_key) && !edit.masked {
        return Err(malformed(format!("{} must be masked", edit.object)));
    }
    let mut status = key.clone();
    status.type_key.resource = format!("{}/status", key.type_key.resource).into();
    Ok((stored.cloned(), permissions.may_on("patch", &status)))
}

/// Puts the index's status in place of the edit's, where the index has it.
fn keep_status(edit: &mut Edit, stored: Option<&Object>) {
    let status = match stored {
        Some(stored) if matches!(stored.body, Body::Full(_)) => stored.status::<Value>(),
        _ if edit.action == Action::Create => Value::Null,
        _ => return,
    };
    if let Some(fields) = edit.result.as_object_mut() {
        fields.remove("status");
        fields.extend((status != json!(null)).then(|| ("status".into(), status)));
    }
}
