//! Writes that are only dry runs, and the objects that they would leave.
//!
//! The first write to an object goes to the API server as it is. The API server knows nothing of
//! that when the next one comes, so its result is worked out here, and then sent as a dry run of its
//! own for the sake of defaults and admission.

mod check;
mod client_side;
mod edit;
mod fields;
mod json_patch;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bytes::Bytes;
use http::StatusCode;
use k8s_openapi::jiff::Timestamp;
use knockon_core::{ObjectKey, ObjectName, Query, TypeKey};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::edit::{Edit, Verb, refusal};
pub use self::{client_side::ClientSideApply, fields::KUBECTL};
use crate::{Api, ApiError, Call};

/// An object, or its absence.
pub type State = Option<Arc<Value>>;

/// The changes that dry runs have made so far, in any cluster.
#[derive(Default)]
pub struct Overlay {
    /// By unversioned key.
    objects: Mutex<BTreeMap<ObjectKey, State>>,
    /// The types and namespaces of the writes that the API server allowed, and then refused for want
    /// of the namespace. It takes its time over that, so it is not asked again.
    homeless: Mutex<BTreeSet<(TypeKey, Arc<str>)>>,
    /// Held during a write, so that each builds on the one before.
    changes: tokio::sync::Mutex<Vec<Change>>,
}

/// What one dry run did.
pub struct Change {
    /// The object.
    pub key: ObjectKey,
    /// What the API server holds.
    pub stored: State,
    /// What the overlay held.
    pub before: State,
    /// What it holds now.
    pub after: State,
    /// Why the API server has not checked the write as it stands, if it has not.
    pub unchecked: Option<&'static str>,
}

/// An object after a write, and [`Change::unchecked`].
type Written = (Option<Value>, Option<&'static str>);

impl Overlay {
    /// What has become of an object; `None` if it is as stored.
    pub fn get(&self, key: &ObjectKey) -> Option<State> {
        self.objects.lock().get(&key.unversioned()).cloned()
    }

    /// The changed objects that could be in the answer to a query.
    pub fn concerning(&self, type_key: &TypeKey, query: &Query) -> Vec<(ObjectName, State)> {
        let objects = self.objects.lock();
        let concerned = objects
            .iter()
            .filter(|(key, _)| key.type_key.is_resource(type_key) && query.concerns(&key.name));
        concerned
            .map(|(key, state)| (key.name.clone(), state.clone()))
            .collect()
    }

    /// Takes in a change that was made elsewhere.
    pub fn set(&self, key: &ObjectKey, object: Option<Value>) {
        let state = object.map(Arc::new);
        self.objects.lock().insert(key.unversioned(), state);
    }

    /// The changes since the last call, in order.
    pub async fn take_changes(&self) -> Vec<Change> {
        std::mem::take(&mut *self.changes.lock().await)
    }

    /// Answers a write to `key` as the API server would if it had stored the earlier ones.
    pub async fn send(
        &self,
        api: &Api,
        key: &ObjectKey,
        call: Call,
    ) -> Result<(StatusCode, Bytes), ApiError> {
        self.send_as(api, key, call, None).await
    }

    /// The same, for a server-side apply that may stand for one on the client's side.
    pub async fn send_as(
        &self,
        api: &Api,
        key: &ObjectKey,
        call: Call,
        client_side: Option<ClientSideApply>,
    ) -> Result<(StatusCode, Bytes), ApiError> {
        let api = &api.clone().dry_run();
        if call.is_dry_run() {
            return api.send(call).await;
        }
        let mut changes = self.changes.lock().await;
        let edit = Edit {
            client_side,
            ..Edit::new(key, call)?
        };
        let is_homeless = self.is_homeless(key);
        let stored = if is_homeless {
            Ok(None)
        } else {
            stored(api, key).await
        };
        let stored = match stored {
            // The right to create an object is no right to get it.
            Err(error) if edit.verb == Verb::Create && error.code() == Some(403) => None,
            stored => stored?.map(Arc::new),
        };
        let planned = self.get(key);
        let before = planned.clone().unwrap_or_else(|| stored.clone());
        if before.is_none() {
            self.check_containers(key)?;
        }
        let [stored_object, old] = [stored.as_deref(), before.as_deref()];
        let direct = match planned {
            None if !is_homeless && !edit.follows_client_side_apply(old) => {
                Some(direct(api, &edit).await)
            }
            _ => None,
        };
        if let Some(Err(ApiError::Status(status))) = &direct
            && status.message == format!("namespaces {:?} not found", key.name.namespace)
            && self.holds(&key.namespace())
        {
            let place = (key.type_key.clone(), key.name.namespace.clone());
            self.homeless.lock().insert(place);
        }
        let (mut after, unchecked) = match direct {
            Some(Err(error)) if !self.explains(key, &error) => return Err(error),
            Some(Ok(after)) => (after, None),
            _ => Box::pin(self.work_out(api, &edit, stored_object, old)).await?,
        };

        let code = match old {
            None => StatusCode::CREATED,
            Some(_) => StatusCode::OK,
        };
        let is_released = after.take_if(|it| is_released(key, old, it));
        if let Some(object) = &mut after {
            set_version(object, old);
        }
        let success = json!({"apiVersion": "v1", "kind": "Status", "status": "Success"});
        let answer = after.as_ref().or(is_released.as_ref()).unwrap_or(&success);
        let answer = Bytes::from(answer.to_string());
        if after.as_ref() != old {
            // The name may have been generated.
            let name = after
                .as_ref()
                .and_then(|it| it["metadata"]["name"].as_str());
            let key = ObjectKey {
                type_key: key.type_key.clone(),
                name: ObjectName::new(&key.name.namespace, name.unwrap_or(&key.name.name)),
            };
            let after = after.map(Arc::new);
            self.objects.lock().insert(key.unversioned(), after.clone());
            changes.push(Change {
                key,
                stored,
                before,
                after,
                unchecked,
            });
        }
        Ok((code, answer))
    }

    /// Refuses to create an object in a namespace, or of a type, that is going.
    fn check_containers(&self, key: &ObjectKey) -> Result<(), ApiError> {
        for container in [key.namespace(), key.type_key.crd()] {
            match self.get(&container) {
                Some(None) => return Err(refusal(404, "NotFound", &container, "not found")),
                Some(Some(it)) if is_marked(&it) => {
                    return Err(refusal(403, "Forbidden", &container, "is being deleted"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn is_homeless(&self, key: &ObjectKey) -> bool {
        let place = (key.type_key.clone(), key.name.namespace.clone());
        self.homeless.lock().contains(&place)
    }

    fn holds(&self, key: &ObjectKey) -> bool {
        self.get(key).flatten().is_some()
    }

    /// Whether the API server refuses for want of something that only the overlay has, such as a
    /// namespace, a CRD, a role or a ServiceAccount.
    fn explains(&self, key: &ObjectKey, error: &ApiError) -> bool {
        let ApiError::Status(status) = error else {
            return false;
        };
        let lacks_type = status.code == 404 && !error.is_object_not_found();
        let is_missed = |(key, state): (&ObjectKey, &State)| {
            let complaint = format!("{:?} not found", key.name.name);
            state.is_some() && status.message.contains(&complaint)
        };
        (lacks_type && self.holds(&key.type_key.crd()))
            || (matches!(status.code, 403 | 404) && self.objects.lock().iter().any(is_missed))
    }
}

/// The object that the API server holds.
pub async fn stored(api: &Api, key: &ObjectKey) -> Result<Option<Value>, ApiError> {
    let Some(call) = Call::object(&key.type_key, &key.name) else {
        return Ok(None);
    };
    match api.send(call).await {
        Ok((_, json)) => Ok(Some(serde_json::from_slice(&json)?)),
        // Nothing is written on the strength of this.
        Err(error) if error.code() == Some(404) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Marks an object for deletion, as the API server does while something holds it.
pub fn mark(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return;
    };
    metadata.insert("deletionTimestamp".into(), now());
    metadata.insert("deletionGracePeriodSeconds".into(), json!(0));
    if let Some(generation) = metadata.get("generation").and_then(Value::as_u64) {
        metadata.insert("generation".into(), json!(generation.saturating_add(1)));
    }
}

/// A resource version that no other state of any object has.
pub fn new_version() -> String {
    format!("planned-{:016x}", fastrand::u64(..))
}

fn now() -> Value {
    json!(format!("{:.0}", Timestamp::now()))
}

fn is_marked(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn has_finalizers(object: &Value) -> bool {
    let finalizers = object["metadata"]["finalizers"].as_array();
    finalizers.is_some_and(|it| !it.is_empty())
}

/// Whether the write removes the last thing that held a terminating object.
fn is_released(key: &ObjectKey, old: Option<&Value>, new: &Value) -> bool {
    old.is_some_and(|old| is_marked(old) && has_finalizers(old))
        && !has_finalizers(new)
        && !key.is_container()
}

/// A dry run leaves the version as it was, by which nobody could tell that the object has changed.
fn set_version(object: &mut Value, old: Option<&Value>) {
    if old != Some(object)
        && let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut)
    {
        metadata.insert("resourceVersion".into(), json!(new_version()));
    }
}

async fn direct(api: &Api, edit: &Edit) -> Result<Option<Value>, ApiError> {
    let answer = object_from(api, edit.call.clone()).await?;
    Ok(Some(answer).filter(|it| edit.verb != Verb::Delete || is_marked(it)))
}

async fn object_from(api: &Api, call: Call) -> Result<Value, ApiError> {
    let answer: Value = serde_json::from_slice(&api.send(call).await?.1)?;
    let is_object = answer["metadata"].is_object();
    is_object.then_some(answer).ok_or(ApiError::Malformed)
}
