//! The AdmissionReview and ConversionReview exchanges.

use axum::body::Bytes;
use http::{StatusCode, header};
use k8s_openapi::ByteString;
use knockon_kube::Api;
use kube::core::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    admission::{Hook, Request, Violation},
    conversion::Conversion,
    error::Result,
};

#[derive(Deserialize)]
struct Review {
    request: ReviewRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewRequest {
    uid: String,
    #[serde(default)]
    namespace: String,
    object: DynamicObject,
    old_object: Option<DynamicObject>,
}

type Reply = Result<([(header::HeaderName, &'static str); 1], String), (StatusCode, &'static str)>;

/// Turns a hook's result for an object into the fields of a response.
pub(super) type ToResponse<T> = fn(&DynamicObject, T) -> Value;

pub(super) async fn answer<T>(
    hook: Hook<T>,
    to_response: ToResponse<T>,
    api: Api,
    body: Bytes,
) -> Reply {
    let not_a_review = (
        StatusCode::BAD_REQUEST,
        "expected an AdmissionReview of a create or an update\n",
    );
    let Review { request } = serde_json::from_slice(&body).map_err(|_| not_a_review)?;
    let ReviewRequest {
        uid,
        namespace,
        object,
        old_object: old,
    } = request;
    let mut response = match hook(Request {
        object: object.clone(),
        old,
        namespace,
        api,
    })
    .await
    {
        Ok(result) => to_response(&object, result),
        Err(error) => {
            let error = knockon_core::describe(&*error);
            tracing::warn!(error, "admission failed");
            json!({"allowed": false, "status": {"code": 500, "reason": "InternalError", "message": error}})
        }
    };
    response["uid"] = json!(uid);
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok((
        [(header::CONTENT_TYPE, "application/json")],
        review.to_string(),
    ))
}

/// Converts on a thread of its own, since a long list must not hold up the renewal of claims.
pub(super) async fn convert(conversion: Conversion, body: Bytes) -> Reply {
    let answer = move || serde_json::from_slice(&body).map(|it| conversion.answer(it).to_string());
    match tokio::task::spawn_blocking(answer).await {
        Ok(Ok(review)) => Ok(([(header::CONTENT_TYPE, "application/json")], review)),
        Ok(Err(_)) => Err((StatusCode::BAD_REQUEST, "expected a ConversionReview\n")),
        Err(_) => Err((
            StatusCode::INTERNAL_SERVER_ERROR,
            "the conversion panicked\n",
        )),
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is a `ToResponse`")]
pub(super) fn patch(before: &DynamicObject, after: DynamicObject) -> Value {
    let patch = json_patch::diff(&json!(before), &json!(after));
    if patch.is_empty() {
        return json!({"allowed": true});
    }
    json!({"allowed": true, "patchType": "JSONPatch", "patch": ByteString(json!(patch).to_string().into())})
}

#[expect(clippy::needless_pass_by_value, reason = "it is a `ToResponse`")]
pub(super) fn allow_or_deny(object: &DynamicObject, violations: Vec<Violation>) -> Value {
    if violations.is_empty() {
        return json!({"allowed": true});
    }
    let (code, reason) = if violations.iter().any(|violation| violation.forbidden) {
        (403, "Forbidden")
    } else {
        (422, "Invalid")
    };
    let cause = |violation: &Violation| {
        let reason = if violation.forbidden {
            "FieldValueForbidden"
        } else {
            "FieldValueInvalid"
        };
        json!({"reason": reason, "field": violation.field, "message": violation.message})
    };
    let details = json!({
        "kind": object.types.as_ref().map(|types| &types.kind),
        "name": object.metadata.name,
        "causes": violations.iter().map(cause).collect::<Vec<_>>(),
    });
    json!({"allowed": false, "status": {"code": code, "reason": reason, "message": Violation::describe(&violations), "details": details}})
}
