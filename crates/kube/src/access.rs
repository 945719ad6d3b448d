//! Asking the API server who someone is, and what they may do.

use http::Method;
use k8s_openapi::api::{
    authentication::v1::{SelfSubjectReview, TokenReview, UserInfo},
    authorization::v1::{SelfSubjectRulesReview, SubjectAccessReview},
};
use knockon_core::{ObjectName, TypeKey, spec::ServiceAccountName};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Api, ApiError, Call, list};

/// The audience of the tokens that reconcilers show. The API server does not take them, so an
/// indexer cannot act as its callers.
pub const AUDIENCE: &str = "knockon.dev";

/// The ConfigMap that leads the operators of a namespace to the platform.
pub const CONNECTION: &str = "knockon-connection";

const ACCOUNT_PREFIX: &str = "system:serviceaccount:";
const AUTHENTICATION: &str = "authentication.k8s.io";

/// The user that a ServiceAccount's tokens stand for.
pub fn user_of(account: &ServiceAccountName) -> UserInfo {
    let ServiceAccountName { namespace, name } = account;
    UserInfo {
        username: Some(format!("{ACCOUNT_PREFIX}{namespace}:{name}")),
        groups: Some(vec![
            "system:serviceaccounts".into(),
            format!("system:serviceaccounts:{namespace}"),
            "system:authenticated".into(),
        ]),
        ..Default::default()
    }
}

fn account_of(user: UserInfo) -> Option<ServiceAccountName> {
    let username = user.username?;
    let (namespace, name) = username.strip_prefix(ACCOUNT_PREFIX)?.split_once(':')?;
    let (namespace, name) = (namespace.to_owned(), name.to_owned());
    Some(ServiceAccountName { namespace, name })
}

/// Whether `user` may do `verb` to the objects in `scope`, where an empty part stands for all. The
/// resource may end in a subresource, as in RBAC.
pub async fn allows(
    api: &Api,
    user: &UserInfo,
    verb: &str,
    type_key: &TypeKey,
    scope: &ObjectName,
) -> Result<bool, ApiError> {
    Ok(why_allowed(api, user, verb, type_key, scope)
        .await?
        .is_some())
}

/// Like [`allows`], with the authorizer's reason if it does. That may be empty.
pub async fn why_allowed(
    api: &Api,
    user: &UserInfo,
    verb: &str,
    type_key: &TypeKey,
    scope: &ObjectName,
) -> Result<Option<String>, ApiError> {
    let resource = &*type_key.resource;
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let spec = json!({
        "user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra,
        "resourceAttributes": {
            "verb": verb,
            "group": *type_key.group, "version": *type_key.version, "resource": resource, "subresource": subresource,
            "namespace": *scope.namespace, "name": *scope.name,
        },
    });
    let call = reviews("authorization.k8s.io", "subjectaccessreviews");
    let review: SubjectAccessReview = ask(api, call, json!({"spec": spec})).await?;
    let status = review.status.ok_or(ApiError::Malformed)?;
    match status.evaluation_error.filter(|error| !error.is_empty()) {
        // The authorizer that failed might have allowed it.
        Some(error) if !status.allowed => Err(ApiError::NoVerdict(error)),
        _ => Ok(status.allowed.then(|| status.reason.unwrap_or_default())),
    }
}

/// Whether an authorization webhook has a say. Of the API server's authorizers, only a webhook can
/// deny, and only a webhook cannot list a ServiceAccount's rules.
pub async fn has_webhook_authorizer(api: &Api) -> Result<bool, ApiError> {
    let call = reviews("authorization.k8s.io", "selfsubjectrulesreviews");
    let body = json!({"spec": {"namespace": "default"}});
    let review: SelfSubjectRulesReview = ask(api, call, body).await?;
    Ok(review.status.ok_or(ApiError::Malformed)?.incomplete)
}

/// The ServiceAccount of a token, if it is valid and for [`AUDIENCE`].
pub async fn authenticate(api: &Api, token: &str) -> Result<Option<ServiceAccountName>, ApiError> {
    let body = json!({"spec": {"token": token, "audiences": [AUDIENCE]}});
    let review: TokenReview = ask(api, reviews(AUTHENTICATION, "tokenreviews"), body).await?;
    let status = review.status.unwrap_or_default();
    let is_for_knockon = status.audiences.iter().flatten().any(|it| it == AUDIENCE);
    let is_valid = is_for_knockon && status.authenticated == Some(true);
    Ok(status.user.filter(|_| is_valid).and_then(account_of))
}

/// The ServiceAccount of each `OperatorInputs`.
pub async fn declared_accounts(api: &Api) -> Result<Vec<ServiceAccountName>, ApiError> {
    let mut accounts = Vec::new();
    let add = |json: &[u8]| {
        let declaration: Value = serde_json::from_slice(json).unwrap_or_default();
        accounts.extend(ServiceAccountName::deserialize(
            &declaration["spec"]["serviceAccount"],
        ));
    };
    list::all(api, &Call::collection(&TypeKey::declarations(), ""), add).await?;
    Ok(accounts)
}

/// The ServiceAccount that this connection speaks as, if it is one.
pub async fn own_account(api: &Api) -> Result<Option<ServiceAccountName>, ApiError> {
    let call = reviews(AUTHENTICATION, "selfsubjectreviews");
    let review: SelfSubjectReview = ask(api, call, json!({})).await?;
    Ok(review
        .status
        .and_then(|status| status.user_info)
        .and_then(account_of))
}

/// A token of `account` that is good for `seconds`: for `audiences`, or else for the API server.
pub async fn request_token(
    api: &Api,
    account: &ServiceAccountName,
    audiences: &[&str],
    seconds: u64,
) -> Result<String, ApiError> {
    let accounts = TypeKey::local("", "v1", "serviceaccounts");
    let call = Call::object(
        &accounts,
        &ObjectName::new(&account.namespace, &account.name),
    );
    let call = call.ok_or(ApiError::Malformed)?.segment("token");
    let body = json!({"spec": {"audiences": audiences, "expirationSeconds": seconds}});
    let granted: Value = ask(api, call, body).await?;
    let token = granted["status"]["token"].as_str();
    token.map(str::to_owned).ok_or(ApiError::Malformed)
}

async fn ask<T: DeserializeOwned>(api: &Api, call: Call, body: Value) -> Result<T, ApiError> {
    let call = call.with_body(Method::POST, "application/json", &body);
    Ok(serde_json::from_slice(&api.send(call).await?.1)?)
}

fn reviews(group: &str, resource: &str) -> Call {
    Call::collection(&TypeKey::local(group, "v1", resource), "")
}
