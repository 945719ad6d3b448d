//! Having the API server check a write to an object that it holds in another state, or not at all.

use http::Method;
use knockon_core::{ObjectKey, ObjectName};
use serde_json::{Value, json};

use super::{
    Overlay, Written,
    edit::{Edit, Verb},
    fields, has_finalizers, is_marked, mark, now, object_from,
};
use crate::{Api, ApiError, Call, merge_patch};

const NOT_STORED: &str = "not checked by the API server, which lacks the object or what it needs";
const ELSEWHERE: &str = "checked in the namespace default, since its own does not exist yet";
const RENAMED: &str = "checked under another name, since its own is still taken";

/// The fields of metadata that no write sets.
const SERVER_METADATA: [&str; 6] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "resourceVersion",
    "uid",
];

impl Overlay {
    pub(super) async fn work_out(
        &self,
        api: &Api,
        edit: &Edit,
        stored: Option<&Value>,
        old: Option<&Value>,
    ) -> Result<Written, ApiError> {
        edit.check_preconditions(old)?;
        let uid = |object: &Value| object["metadata"]["uid"].clone();
        let same = stored.filter(|stored| old.map(uid) == Some(uid(stored)));
        if edit.verb == Verb::Delete {
            return delete(api, edit, same.is_some(), edit.result(old, None)?).await;
        }
        let owned = match edit.verb {
            Verb::Apply => self.owned_fields(api, edit).await,
            _ => None,
        };
        let wanted = edit.result(old, owned)?;
        if old == Some(&wanted) {
            return Ok((Some(wanted), None));
        }
        let (checked, unchecked) = match same {
            Some(stored) => self.check_update(api, edit, stored, &wanted).await?,
            None if edit.is_status => (None, Some(NOT_STORED)),
            None => {
                self.check_creation(api, edit, stored.is_some(), &wanted)
                    .await?
            }
        };
        let new = match old {
            Some(old) => updated(edit.is_status, old, &wanted, checked),
            None => created(edit, &wanted, checked),
        };
        Ok((Some(new), unchecked))
    }

    /// The API server's entry in `managedFields` for an apply, which tells how each list merges.
    async fn owned_fields(&self, api: &Api, edit: &Edit) -> Option<Value> {
        let mut name = edit.key.name.clone();
        if self.is_homeless(&edit.key) {
            name = ObjectName::new("default", &name.name);
        }
        let body = placed(&edit.body, &name);
        let call = Call::object(&edit.key.type_key, &name)?
            .segment(if edit.is_status { "status" } else { "" })
            .parameter("force", "true");
        let call = like(edit, call, Method::PATCH, edit.call.content_type, &body);
        let applied = object_from(api, call).await.ok()?;
        fields::entry_of(&applied, edit.manager(), edit.is_status).cloned()
    }

    /// Sends all that the plan has changed of a stored object as one patch.
    async fn check_update(
        &self,
        api: &Api,
        edit: &Edit,
        stored: &Value,
        wanted: &Value,
    ) -> Result<Written, ApiError> {
        let part = |object: &Value| {
            if edit.is_status {
                json!({"status": object["status"]})
            } else {
                placed(object, &edit.key.name)
            }
        };
        let patch = merge_patch::between(part(stored), part(wanted)).unwrap_or_else(|| json!({}));
        let call = Call::object(&edit.key.type_key, &edit.key.name).ok_or(ApiError::Malformed)?;
        let call = call.segment(if edit.is_status { "status" } else { "" });
        let media_type = "application/merge-patch+json";
        match object_from(api, like(edit, call, Method::PATCH, media_type, &patch)).await {
            Err(error) if self.explains(&edit.key, &error) => Ok((None, Some(NOT_STORED))),
            Err(error) => Err(error.without_patch()),
            Ok(checked) => Ok((Some(checked), None)),
        }
    }

    /// Sends an object that only the overlay has as a creation, in a place that the API server takes.
    async fn check_creation(
        &self,
        api: &Api,
        edit: &Edit,
        is_taken: bool,
        wanted: &Value,
    ) -> Result<Written, ApiError> {
        let ObjectKey { type_key, name } = &edit.key;
        let create = async |place: &ObjectName| {
            let call = Call::collection(type_key, &place.namespace);
            let body = placed(wanted, place);
            object_from(
                api,
                like(edit, call, Method::POST, "application/json", &body),
            )
            .await
        };
        let mut remark = is_taken.then_some(RENAMED);
        let mut place = name.clone();
        if is_taken {
            let stem = &name.name[..name.name.floor_char_boundary(40)];
            let other = format!("{stem}{:05}", fastrand::u32(..100_000));
            place = ObjectName::new(&name.namespace, &other);
        }
        if self.is_homeless(&edit.key) {
            remark = Some(ELSEWHERE);
            place = ObjectName::new("default", &place.name);
        }
        let answer = create(&place).await;
        let is_as_sent = remark.is_none() && matches!(edit.verb, Verb::Create | Verb::Apply);
        match answer {
            Ok(checked) => Ok((Some(checked), remark)),
            Err(error) if self.explains(&edit.key, &error) => Ok((None, Some(NOT_STORED))),
            // The refusal may be of the other place, or of a creation that the writer never asked for.
            Err(error) => match error.code() {
                Some(400 | 422) if !is_taken => Err(error),
                Some(400..500) if !is_as_sent => Ok((None, Some(NOT_STORED))),
                _ => Err(error),
            },
        }
    }
}

/// A request on behalf of the edit's writer.
fn like(edit: &Edit, call: Call, method: Method, media_type: &'static str, body: &Value) -> Call {
    let validation = edit.call.value_of("fieldValidation").unwrap_or_default();
    call.parameter("fieldManager", edit.manager())
        .parameter("fieldValidation", validation)
        .sensitive(edit.call.sends_secrets())
        .with_body(method, media_type, body)
}

/// The object under this name, without what the API server sets.
fn placed(object: &Value, name: &ObjectName) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| key != "managedFields" && !SERVER_METADATA.contains(&&**key));
        for (field, value) in [("namespace", &name.namespace), ("name", &name.name)] {
            if !value.is_empty() {
                metadata.insert(field.into(), json!(**value));
            }
        }
    }
    object
}

async fn delete(
    api: &Api,
    edit: &Edit,
    is_stored: bool,
    mut object: Value,
) -> Result<Written, ApiError> {
    if is_stored && let Some(call) = Call::object(&edit.key.type_key, &edit.key.name) {
        api.send(call.with_body(Method::DELETE, "application/json", &json!({})))
            .await?;
    }
    let unchecked = (!is_stored).then_some(NOT_STORED);
    if !has_finalizers(&object) && !edit.key.is_container() {
        return Ok((None, unchecked));
    }
    if !is_marked(&object) {
        mark(&mut object);
    }
    Ok((Some(object), unchecked))
}

/// Sets a field of a map, or removes it for null.
fn put(parent: &mut Value, field: &str, value: &Value) {
    match (parent.as_object_mut(), value) {
        (Some(fields), Value::Null) => _ = fields.remove(field),
        (Some(fields), value) => _ = fields.insert(field.into(), value.clone()),
        (None, _) => {}
    }
}

fn created(edit: &Edit, wanted: &Value, checked: Option<Value>) -> Value {
    let name = &edit.key.name;
    let mut new = checked.unwrap_or_else(|| {
        let mut new = placed(wanted, name);
        let uid = format!("00000000-0000-4000-8000-{:012x}", fastrand::u64(..1 << 48));
        let has_generation = !matches!(&*edit.key.type_key.group, "" | "rbac.authorization.k8s.io");
        let set = json!({"uid": uid, "creationTimestamp": now(), "generation": has_generation.then_some(1)});
        new["metadata"] = merge_patch::apply(new["metadata"].take(), set);
        new
    });
    let metadata = &mut new["metadata"];
    if !name.namespace.is_empty() {
        put(metadata, "namespace", &json!(*name.namespace));
    }
    if !name.name.is_empty() {
        put(metadata, "name", &json!(*name.name));
    } else if metadata["name"].is_null() {
        let prefix = metadata["generateName"].as_str().unwrap_or_default();
        let generated = format!("{prefix}{:05}", fastrand::u32(..100_000));
        put(metadata, "name", &json!(generated));
    }
    if edit.verb == Verb::Apply {
        let owners = &wanted["metadata"]["managedFields"];
        put(metadata, "managedFields", owners);
    }
    new
}

/// Joins the API server's answer, which is about another state, with what the write cannot change.
fn updated(is_status: bool, old: &Value, wanted: &Value, checked: Option<Value>) -> Value {
    let checked = checked.unwrap_or_else(|| wanted.clone());
    let (mut new, status) = match is_status {
        true => (old.clone(), checked["status"].clone()),
        // The type has no subresource for it.
        false if checked["status"] == wanted["status"] => (checked, wanted["status"].clone()),
        false => (checked, old["status"].clone()),
    };
    put(&mut new, "status", &status);
    let metadata = &mut new["metadata"];
    for field in SERVER_METADATA.into_iter().chain(["namespace", "name"]) {
        put(metadata, field, &old["metadata"][field]);
    }
    if let Some(owners) = wanted["metadata"].get("managedFields") {
        put(metadata, "managedFields", owners);
    }
    if metadata["finalizers"] == json!([]) {
        put(metadata, "finalizers", &Value::Null);
    }
    if let Some(generation) = old["metadata"]["generation"].as_u64()
        && !content(old).eq(content(&new))
    {
        let next = json!(generation.saturating_add(1));
        put(&mut new["metadata"], "generation", &next);
    }
    new
}

/// What a new generation stands for.
fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let fields = object.as_object().into_iter().flatten();
    fields.filter(|(name, _)| *name != "metadata" && *name != "status")
}
