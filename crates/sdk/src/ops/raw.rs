//! Requests that the caller wrote out in full, as when it relays another program's.

use http::Method;
use knockon_core::{ObjectName, TypeKey, Version};
use knockon_kube::{ApiError, Call, is_segment};
use serde_json::{Value, json};

use super::request::{self, Request};
use crate::{error::Error, scope::Scope};

const VERSION: &str = "/metadata/resourceVersion";

/// What a [`RawWrite`] does with its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verb {
    /// Creates the object, unless it exists.
    Create,
    /// Replaces the object.
    Update,
    /// Applies the partial object on the server.
    Apply,
    /// Sends the list of operations as a JSON Patch.
    JsonPatch,
    /// Sends a JSON merge patch.
    MergePatch,
    /// Sends a strategic merge patch.
    StrategicMergePatch,
    /// Deletes the object with these `DeleteOptions`, unless it is absent.
    Delete,
}

/// One request for [`Objects::send`](crate::Objects::send).
#[must_use]
pub struct RawWrite {
    verb: Verb,
    name: String,
    body: Value,
    pub(crate) subresource: &'static str,
    pub(crate) version: Option<String>,
    pub(crate) options: Vec<(&'static str, String)>,
}

impl RawWrite {
    /// A request for the object `name`, which is empty if a create is to generate it.
    pub fn new(verb: Verb, name: &str, body: Value) -> Self {
        Self {
            verb,
            name: name.to_owned(),
            body,
            subresource: "",
            version: None,
            options: Vec::new(),
        }
    }

    fn has_option(&self, name: &str) -> bool {
        self.options.iter().any(|(given, _)| *given == name)
    }

    fn is_dry_run(&self) -> bool {
        let in_body = self.body["dryRun"]
            .as_array()
            .is_some_and(|all| !all.is_empty());
        self.has_option("dryRun") || (self.verb == Verb::Delete && in_body)
    }

    /// Where the body holds a precondition, unless it is a JSON Patch.
    fn precondition_parent(&self) -> &'static str {
        match self.verb {
            Verb::Delete => "preconditions",
            _ => "metadata",
        }
    }

    /// The version that the body itself is conditional on.
    fn precondition(&self) -> Option<Version> {
        let stated = self.body[self.precondition_parent()]["resourceVersion"].as_str();
        let stated = stated.filter(|version| self.verb != Verb::Create && !version.is_empty());
        stated.map(Version::from)
    }

    /// The body, made conditional on `version`; `None` if it sets a version itself.
    fn conditional_on(&self, version: &Version) -> Option<Value> {
        let mut body = self.body.clone();
        match self.verb {
            Verb::Create => return None,
            Verb::JsonPatch => {
                let operations = body.as_array_mut()?;
                let sets_version = |it: &Value| {
                    it["op"] != "test"
                        && matches!(it["path"].as_str(), Some("" | "/metadata" | VERSION))
                };
                if operations.iter().any(sets_version) {
                    return None;
                }
                // A failed `test` would be told apart from the caller's own only by its message.
                operations.push(json!({"op": "replace", "path": VERSION, "value": version}));
            }
            _ if self.precondition().is_some() => return None,
            _ => {
                let parent = fields_of(&mut body)?.entry(self.precondition_parent());
                let parent = fields_of(parent.or_insert(Value::Null))?;
                parent.insert("resourceVersion".into(), json!(version));
            }
        }
        Some(body)
    }

    fn call(&self, declared: &TypeKey, name: &ObjectName, body: &Value) -> Option<Call> {
        let mut type_key = declared.clone();
        if let Some(version) = &self.version {
            let valid = !version.is_empty() && is_segment(version);
            type_key.version = valid.then(|| version.as_str().into())?;
        }
        let call = match self.verb {
            Verb::Create => {
                is_segment(&name.namespace).then(|| Call::collection(&type_key, &name.namespace))?
            }
            _ => Call::object(&type_key, name)?.segment(self.subresource),
        };
        let (method, content_type) = match self.verb {
            Verb::Create => (Method::POST, "application/json"),
            Verb::Update => (Method::PUT, "application/json"),
            Verb::Apply => (Method::PATCH, "application/apply-patch+yaml"),
            Verb::JsonPatch => (Method::PATCH, "application/json-patch+json"),
            Verb::MergePatch => (Method::PATCH, "application/merge-patch+json"),
            Verb::StrategicMergePatch => (Method::PATCH, "application/strategic-merge-patch+json"),
            Verb::Delete => (Method::DELETE, "application/json"),
        };
        let call = call.with_body(method, content_type, body);
        Some(
            self.options
                .iter()
                .fold(call, |call, (name, value)| call.parameter(name, value)),
        )
    }
}

/// The fields of a map, which null stands for too.
fn fields_of(value: &mut Value) -> Option<&mut serde_json::Map<String, Value>> {
    if value.is_null() {
        *value = json!({});
    }
    value.as_object_mut()
}

pub(crate) async fn send(scope: &Scope, mut write: RawWrite) -> Result<(), Error> {
    let name = scope.locate(None, &write.name)?;
    if write.verb == Verb::Delete {
        let dry_run = write.is_dry_run();
        // The API server reads no query parameter of a delete that has a body.
        if let Some(options) = fields_of(&mut write.body).filter(|_| dry_run) {
            options.insert("dryRun".into(), json!(["All"]));
        }
    } else if !write.has_option("fieldManager") {
        write
            .options
            .push(("fieldManager", scope.manager().to_owned()));
    }
    let cached = scope
        .cache()
        .objects
        .get(&scope.key(&name))
        .map(|it| it.version.clone());
    if let Some(version) = cached
        && let Some(body) = write.conditional_on(&version)
    {
        let must_hold = matches!(write.verb, Verb::Update | Verb::Delete);
        if attempt(scope, &write, &name, &body, Some(&version), must_hold).await? {
            return Ok(());
        }
    }
    let stated = write.precondition();
    attempt(scope, &write, &name, &write.body, stated.as_ref(), true)
        .await
        .map(drop)
}

/// Returns false if it met a conflict that does not count, because it is not the `last` attempt.
async fn attempt(
    scope: &Scope,
    write: &RawWrite,
    name: &ObjectName,
    body: &Value,
    based_on: Option<&Version>,
    last: bool,
) -> Result<bool, Error> {
    let call = write
        .call(&scope.kind.type_key, name, body)
        .ok_or_else(|| {
            Error::Invalid(format!(
                "{:?} is not a valid name or version",
                scope.describe(name)
            ))
        })?;
    let verb = match write.verb {
        Verb::Create => "create",
        Verb::Update => "update",
        Verb::Apply => "apply",
        Verb::Delete => "delete",
        Verb::JsonPatch | Verb::MergePatch | Verb::StrategicMergePatch => "patch",
    };
    let request = Request {
        verb,
        name,
        based_on,
        call,
    };
    let (permit, answer) = request::send(scope, &request, request.call.clone()).await?;
    let answer = match write.verb {
        Verb::Delete => request::confirmed(scope, answer).await,
        _ => answer,
    };
    match (write.verb, answer) {
        (_, Ok(_)) if write.is_dry_run() => request::report(scope, permit, None),
        (Verb::Delete, Ok((_, json))) => request::deleted(scope, &request, permit, &json),
        (_, answer @ Ok(_)) => {
            let wake = request::wake_for(scope, name, write.subresource == "status");
            request::stored(scope, &request, permit, answer, wake)?;
        }
        (Verb::Create, Err(ApiError::Status(it))) if it.reason == "AlreadyExists" => {
            request::report(scope, permit, None);
        }
        (Verb::Delete, Err(error)) if error.code() == Some(404) => {
            request::report(scope, permit, None);
        }
        (_, Err(error)) if error.code() == Some(409) && !last => {
            request::report(scope, permit, None);
            return Ok(false);
        }
        (_, Err(error)) => return Err(request::failed(scope, &request, permit, error)),
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conditional(verb: Verb, body: Value) -> Option<Value> {
        RawWrite::new(verb, "a", body).conditional_on(&Version::from(7))
    }

    #[test]
    fn a_body_without_a_precondition_gains_one() {
        let version = json!({"resourceVersion": "7"});
        let merged = conditional(Verb::MergePatch, json!({"data": null}));
        assert_eq!(merged, Some(json!({"data": null, "metadata": version})));
        let deleted = conditional(Verb::Delete, Value::Null);
        assert_eq!(deleted, Some(json!({"preconditions": version})));
        let test = json!({"op": "test", "path": VERSION, "value": "6"});
        let replace = json!({"op": "replace", "path": VERSION, "value": "7"});
        assert_eq!(
            conditional(Verb::JsonPatch, json!([test])),
            Some(json!([test, replace]))
        );
    }

    #[test]
    fn a_body_with_its_own_say_is_left_alone() {
        let bodies = [
            (Verb::Create, json!({})),
            (Verb::Update, json!({"metadata": {"resourceVersion": "6"}})),
            (Verb::Apply, json!({"metadata": "odd"})),
            (
                Verb::Delete,
                json!({"preconditions": {"resourceVersion": "6"}}),
            ),
            (
                Verb::JsonPatch,
                json!([{"op": "replace", "path": "/metadata", "value": {}}]),
            ),
        ];
        for (verb, body) in bodies {
            assert_eq!(conditional(verb, body), None, "{verb:?}");
        }
    }
}
