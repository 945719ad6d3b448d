//! Reading and restoring an operator's own `OperatorInputs`.

use http::Method;
use knockon_api::OperatorInputs;
use knockon_core::{ObjectName, TypeKey, spec::OperatorInputsSpec};
use knockon_kube::{Api, ApiError, Call, access};
use serde_json::json;

/// Whose declaration [`restore`] left in place.
pub(crate) enum StoredDeclaration {
    Own,
    OtherRevision,
}

/// Applies the declaration unless it is there. One of another revision is replaced only with
/// `overwrite`, so that the replicas of a rolling upgrade do not fight over it.
pub(crate) async fn restore(
    api: &Api,
    name: &str,
    mut spec: OperatorInputsSpec,
    overwrite: bool,
) -> Result<StoredDeclaration, ApiError> {
    let stored = fetch(api, name).await?.map(|stored| stored.spec.fields);
    // Only the manifests know the account's namespace, so a replica that runs as it says which it is.
    let stored_account = stored.as_ref().map(|it| it.service_account.clone());
    if let Some(account) = access::own_account(api).await?.or(stored_account) {
        spec.service_account = account;
    }
    match stored {
        Some(it) if it == spec => return Ok(StoredDeclaration::Own),
        Some(it) if it.revision != spec.revision && !overwrite => {
            return Ok(StoredDeclaration::OtherRevision);
        }
        _ => {}
    }
    let body = json!(OperatorInputs::new(name, spec.into()));
    let call = call(name)?
        .parameter("fieldManager", "knockon")
        .parameter("force", "true");
    let apply = call.with_body(Method::PATCH, "application/apply-patch+yaml", &body);
    api.send(apply).await.map(|_| StoredDeclaration::Own)
}

pub(crate) async fn fetch(api: &Api, name: &str) -> Result<Option<OperatorInputs>, ApiError> {
    match api.send(call(name)?).await {
        Ok((_, json)) => Ok(Some(serde_json::from_slice(&json)?)),
        Err(error) if error.code() == Some(404) => Ok(None),
        Err(error) => Err(error),
    }
}

fn call(name: &str) -> Result<Call, ApiError> {
    Call::object(&TypeKey::declarations(), &ObjectName::new("", name)).ok_or(ApiError::Malformed)
}
