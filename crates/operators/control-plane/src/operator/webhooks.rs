//! Admission, served.

use std::sync::Arc;

use knockon_sdk::Result;
use knockon_sdk::admission::{Request, Violation};
use kube::api::DynamicObject;

use crate::admission::{self, Naming};
use crate::cluster::{Query, Reader, decide};
use crate::environment::Environment;
use crate::kinds::Kind;
use crate::problem::Problem;
use crate::sdk_kinds::sdk_kind;

impl Reader for Request {
    /// Admission asks only for all objects of a kind, or for the owned ones, and a list has both.
    async fn read(&self, kind: Kind, _: &Query) -> Result<Vec<DynamicObject>, Problem> {
        Ok(self.list(&sdk_kind(kind)).await?)
    }
}

pub(super) async fn mutate_plane(
    environment: Arc<Environment>,
    request: Request,
) -> Result<DynamicObject> {
    let random = fastrand::u32(..);
    let defaulted = decide(&request, |observed| {
        let naming = if request.old.is_some() {
            Naming::Existing(observed)
        } else {
            Naming::Random(random)
        };
        // Validation reports a plane that is too malformed to default.
        Ok(admission::default_plane(&environment.catalogue, &request.object, naming).ok())
    });
    Ok(defaulted.await?.unwrap_or(request.object))
}

pub(super) async fn validate_plane(
    environment: Arc<Environment>,
    request: Request,
) -> Result<Vec<Violation>> {
    let found = decide(&request, |observed| {
        Ok(admission::validate_plane(
            &environment.catalogue,
            &request.object,
            request.old.as_ref(),
            observed,
        ))
    });
    Ok(found.await?)
}

pub(super) async fn mutate_version(
    environment: Arc<Environment>,
    request: Request,
) -> Result<DynamicObject> {
    Ok(admission::default_version(
        &environment.release,
        &request.object,
    ))
}

pub(super) async fn validate_version(
    environment: Arc<Environment>,
    request: Request,
) -> Result<Vec<Violation>> {
    let found = decide(&request, |observed| {
        admission::validate_version(
            &environment.release,
            &request.object,
            request.old.as_ref(),
            observed,
        )
    });
    Ok(found.await?)
}
