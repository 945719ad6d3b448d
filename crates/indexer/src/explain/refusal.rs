//! Errors, in the API server's own form.

use axum::{
    Json,
    extract::rejection::JsonRejection,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusDetails};
use knockon_api::explain::GROUP;

#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub code: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(code: StatusCode, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, message }
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl From<JsonRejection> for Refusal {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = Status {
            status: Some("Failure".into()),
            code: Some(self.code.as_u16().into()),
            reason: self.code.canonical_reason().map(|it| it.replace(' ', "")),
            message: Some(self.message),
            details: Some(StatusDetails {
                group: Some(GROUP.into()),
                ..StatusDetails::default()
            }),
            ..Status::default()
        };
        (self.code, Json(status)).into_response()
    }
}
