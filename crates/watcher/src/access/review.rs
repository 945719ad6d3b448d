//! Asking the API server about one ServiceAccount's inputs of one type.

use std::{collections::BTreeSet, time::Duration};

use knockon_core::ObjectName;
use knockon_kube::{Api, ApiError, access};
use tokio::time::timeout;

use super::rbac::{Grounds, grounds_in};
use crate::plan::RequiredAccess;

pub(super) const REVIEW_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) enum Verdict {
    Allowed(Grounds),
    /// With the first right that is missing.
    Denied(String),
}

impl Verdict {
    pub fn missing(&self) -> Option<&String> {
        match self {
            Self::Allowed(_) => None,
            Self::Denied(missing) => Some(missing),
        }
    }
}

pub(super) async fn review(api: &Api, wanted: &RequiredAccess) -> Result<Verdict, ApiError> {
    // Whoever may read everywhere needs no review for each place.
    if wanted.scopes.len() > 1 {
        match review_scopes(api, wanted, &[ObjectName::default()].into()).await {
            Ok(Verdict::Denied(_)) | Err(ApiError::NoVerdict(_)) => {}
            decisive => return decisive,
        }
    }
    review_scopes(api, wanted, &wanted.scopes).await
}

async fn review_scopes(
    api: &Api,
    wanted: &RequiredAccess,
    scopes: &BTreeSet<ObjectName>,
) -> Result<Verdict, ApiError> {
    let (account, type_key) = (&wanted.account, &wanted.type_key);
    let (user, mut reasons) = (access::user_of(account), Vec::new());
    for scope in scopes {
        for verb in ["list", "watch"] {
            let review = access::why_allowed(api, &user, verb, type_key, scope);
            let Some(reason) = timeout(REVIEW_TIMEOUT, review).await?? else {
                let place = describe_scope(scope);
                return Ok(Verdict::Denied(format!(
                    "the ServiceAccount {account} may not {verb} {type_key} {place}"
                )));
            };
            reasons.push(reason);
        }
    }
    let grounds: Option<Vec<_>> = reasons.iter().map(|it| grounds_in(it)).collect();
    Ok(Verdict::Allowed(
        grounds.map(|it| it.into_iter().flatten().collect()),
    ))
}

fn describe_scope(scope: &ObjectName) -> String {
    let place = match &*scope.namespace {
        "" => "cluster-wide".to_owned(),
        namespace => format!("in the namespace {namespace}"),
    };
    match &*scope.name {
        "" => place,
        name => format!("named {:?} {place}", &name[..name.floor_char_boundary(253)]),
    }
}
