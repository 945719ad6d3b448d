//! What a write asks for, and what it makes of an object before defaults and admission.

use http::Method;
use knockon_core::ObjectKey;
use serde_json::{Value, json};

use super::{ClientSideApply, fields, json_patch};
use crate::{ApiError, Call, merge_patch};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Create,
    Update,
    Apply,
    /// A strategic one too, whose lists are then replaced whole.
    MergePatch,
    JsonPatch,
    Delete,
}

pub(super) struct Edit {
    pub key: ObjectKey,
    pub verb: Verb,
    pub is_status: bool,
    pub body: Value,
    pub call: Call,
    pub client_side: Option<ClientSideApply>,
}

/// A refusal in the API server's own form.
pub(super) fn refusal(code: u16, reason: &str, key: &ObjectKey, message: &str) -> ApiError {
    let (resource, name) = (&*key.type_key.resource, &*key.name.name);
    let status = json!({
        "status": "Failure", "code": code, "reason": reason,
        "message": format!("{resource} {name:?} {message}"),
        "details": {"kind": resource, "name": name},
    });
    serde_json::from_value(status).map_or(ApiError::Malformed, ApiError::Status)
}

impl Edit {
    pub fn new(key: &ObjectKey, call: Call) -> Result<Self, ApiError> {
        let verb = match (&call.method, call.content_type) {
            (&Method::POST, _) => Verb::Create,
            (&Method::PUT, _) => Verb::Update,
            (&Method::DELETE, _) => Verb::Delete,
            (_, "application/apply-patch+yaml") => Verb::Apply,
            (_, "application/json-patch+json") => Verb::JsonPatch,
            _ => Verb::MergePatch,
        };
        // An object may itself be called `status`.
        let suffix = match &*key.name.name {
            "status" => "/status/status",
            _ => "/status",
        };
        Ok(Self {
            key: key.clone(),
            verb,
            is_status: call.path.ends_with(suffix),
            body: serde_json::from_slice(&call.body)?,
            call,
            client_side: None,
        })
    }

    pub fn manager(&self) -> &str {
        self.call.value_of("fieldManager").unwrap_or_default()
    }

    /// Whether kubectl's apply may remove fields on the client's side, which the API server alone
    /// would keep.
    pub fn follows_client_side_apply(&self, old: Option<&Value>) -> bool {
        let withdraws = |old| {
            self.client_side
                .as_ref()
                .is_some_and(|it| it.withdraw(old) != *old)
        };
        self.verb == Verb::Apply
            && old.is_some_and(|it| fields::inherits(it, self.manager()) || withdraws(it))
    }

    /// Fails as the API server would, given what it holds.
    pub fn check_preconditions(&self, old: Option<&Value>) -> Result<(), ApiError> {
        let stated = match self.verb {
            Verb::Delete => &self.body["preconditions"],
            _ => &self.body["metadata"],
        };
        match (self.verb, old) {
            (Verb::Create, Some(_)) => {
                Err(refusal(409, "AlreadyExists", &self.key, "already exists"))
            }
            (_, Some(old)) => self.require(stated, old),
            (Verb::Create | Verb::Apply, None) if !self.is_status => Ok(()),
            (_, None) => Err(refusal(404, "NotFound", &self.key, "not found")),
        }
    }

    fn require(&self, stated: &Value, old: &Value) -> Result<(), ApiError> {
        let holds = |field| {
            let stated = stated[field].as_str();
            stated.is_none_or(|it| it.is_empty() || old["metadata"][field] == it)
        };
        if holds("resourceVersion") && holds("uid") {
            return Ok(());
        }
        Err(refusal(409, "Conflict", &self.key, "has been modified"))
    }

    /// The object as the write leaves it. `owned` is an apply's entry in `managedFields`.
    pub fn result(&self, old: Option<&Value>, owned: Option<Value>) -> Result<Value, ApiError> {
        let start = || old.cloned().unwrap_or_else(|| json!({}));
        let invalid = || refusal(422, "Invalid", &self.key, "cannot be written like that");
        let new = match self.verb {
            Verb::Create | Verb::Update => self.body.clone(),
            Verb::Apply => {
                let owned = owned.unwrap_or_else(|| {
                    fields::guess_entry(&self.body, self.manager(), self.is_status)
                });
                let client_side = self.client_side.as_ref().zip(old);
                let rest = client_side.map_or_else(start, |(it, old)| it.withdraw(old));
                fields::apply(rest, &self.body, owned)
            }
            Verb::MergePatch => merge_patch::apply(start(), self.body.clone()),
            Verb::JsonPatch => json_patch::apply(start(), &self.body).ok_or_else(invalid)?,
            Verb::Delete => start(),
        };
        if !new["metadata"].is_object() {
            return Err(invalid());
        }
        if let Some(old) = old {
            self.require(&new["metadata"], old)?;
        }
        Ok(new)
    }
}
