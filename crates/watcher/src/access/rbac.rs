//! The roles and bindings behind each right.
//!
//! A review names the binding and the role that allowed it. While neither changes, RBAC would allow
//! it again, so four lists can stand for any number of reviews.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use knockon_core::{ObjectName, TypeKey, describe};
use knockon_kube::{Api, ApiError, Call, access::has_webhook_authorizer, list};
use kube::core::ObjectMeta;
use serde::Deserialize;
use tokio::time::{Instant, timeout};

const KINDS: [(&str, &str); 4] = [
    ("ClusterRoleBinding", "clusterrolebindings"),
    ("RoleBinding", "rolebindings"),
    ("ClusterRole", "clusterroles"),
    ("Role", "roles"),
];

/// A role or a binding, by its kind and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct RbacObject(String, ObjectName);

/// All that a right rests on; `None` if some of it is not known to be in RBAC.
pub(super) type Grounds = Option<BTreeSet<RbacObject>>;

/// Reads the reason of a review, such as
/// `RBAC: allowed by RoleBinding "name/namespace" of Role "name" to ServiceAccount "name/namespace"`.
pub(super) fn grounds_in(reason: &str) -> Grounds {
    let text = reason.strip_prefix("RBAC: allowed by ")?;
    let parts: Vec<_> = text.split('"').collect();
    let [binding_kind, binding, role_kind, role, ..] = parts[..] else {
        return None;
    };
    let role_kind = role_kind.strip_prefix(" of ")?.trim_end();
    let (binding, namespace) = binding.split_once('/').unwrap_or((binding, ""));
    let role_namespace = if role_kind == "Role" { namespace } else { "" };
    // A name with an escape would be read as another.
    (!text.contains('\\')).then(|| {
        BTreeSet::from([
            RbacObject(
                binding_kind.trim_end().into(),
                ObjectName::new(namespace, binding),
            ),
            RbacObject(role_kind.into(), ObjectName::new(role_namespace, role)),
        ])
    })
}

/// The roles and bindings that rights can rest on.
pub(super) struct Listing {
    pub began: Instant,
    pub versions: Vec<(RbacObject, String)>,
}

/// It is empty if a webhook could overrule RBAC, and `None` after a failure.
pub(super) async fn list(api: Api, trust_rbac: bool, limit: Duration) -> Option<Listing> {
    let began = Instant::now();
    let versions = async {
        if !trust_rbac && has_webhook_authorizer(&api).await? {
            return Ok(Vec::new());
        }
        list_versions(&api).await
    };
    match timeout(limit, versions)
        .await
        .map_err(ApiError::from)
        .flatten()
    {
        Ok(versions) => Some(Listing { began, versions }),
        Err(error) => {
            let error = describe(&error);
            tracing::info!(error, "cannot list RBAC, so every right is reviewed");
            None
        }
    }
}

/// The resource version of every role and binding.
async fn list_versions(api: &Api) -> Result<Vec<(RbacObject, String)>, ApiError> {
    #[derive(Deserialize)]
    struct Item {
        metadata: ObjectMeta,
    }

    let mut versions = Vec::new();
    for (kind, resource) in KINDS {
        let type_key = TypeKey::local("rbac.authorization.k8s.io", "v1", resource);
        let read = |json: &[u8]| {
            let Item { metadata } = serde_json::from_slice(json).ok()?;
            let name = ObjectName::new(&metadata.namespace.unwrap_or_default(), &metadata.name?);
            Some((RbacObject(kind.into(), name), metadata.resource_version?))
        };
        let call = Call::collection(&type_key, "").metadata_list();
        list::all(api, &call, |json| versions.extend(read(json))).await?;
    }
    Ok(versions)
}

/// Each object's version in the last list, and when a list first had that version.
#[derive(Default)]
pub(super) struct RbacVersions(HashMap<RbacObject, (String, Instant)>);

impl RbacVersions {
    pub fn update(&mut self, listed: Vec<(RbacObject, String)>, now: Instant) {
        let dated = listed.into_iter().map(|(object, version)| {
            let same = self.0.get(&object).filter(|it| it.0 == version);
            let since = same.map_or(now, |it| it.1);
            (object, (version, since))
        });
        self.0 = dated.collect();
    }

    pub fn lacks(&self, grounds: &Grounds) -> bool {
        grounds.iter().flatten().any(|it| !self.0.contains_key(it))
    }

    /// Whether the objects are still as a review saw them. The authorizer has a cache, so they must
    /// have been so for `lag` before the review.
    pub fn uphold(&self, grounds: &Grounds, reviewed_at: Instant, lag: Duration) -> bool {
        let is_unchanged = |it| {
            self.0
                .get(it)
                .is_some_and(|(_, since)| *since + lag <= reviewed_at)
        };
        grounds
            .as_ref()
            .is_some_and(|it| !it.is_empty() && it.iter().all(is_unchanged))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAG: Duration = Duration::from_secs(10);
    const REASON: &str = r#"RBAC: allowed by RoleBinding "b/n" of Role "r" to Group "g""#;

    fn object(kind: &str, namespace: &str, name: &str) -> RbacObject {
        RbacObject(kind.into(), ObjectName::new(namespace, name))
    }

    #[test]
    fn a_reason_names_its_binding_and_role_or_nothing() {
        let local = [object("RoleBinding", "n", "b"), object("Role", "n", "r")];
        assert_eq!(grounds_in(REASON), Some(local.into()));
        let mixed = [
            object("RoleBinding", "n", "b"),
            object("ClusterRole", "", "r"),
        ];
        assert_eq!(
            grounds_in(&REASON.replace("of ", "of Cluster")),
            Some(mixed.into())
        );
        for unknown in [
            "",
            "allowed by IAM",
            "RBAC: allowed by x",
            &REASON.replace("b/", r#"\"/"#),
        ] {
            assert_eq!(grounds_in(unknown), None, "{unknown}");
        }
    }

    #[test]
    fn a_review_holds_only_for_the_versions_that_the_authorizer_must_have_had() {
        let (start, grounds) = (Instant::now(), grounds_in(REASON));
        let listed = |role: &str| {
            let binding = (object("RoleBinding", "n", "b"), "1".to_owned());
            vec![binding, (object("Role", "n", "r"), role.to_owned())]
        };
        let mut versions = RbacVersions::default();
        versions.update(listed("2"), start);
        versions.update(listed("2"), start + 3 * LAG);
        assert!(versions.uphold(&grounds, start + LAG, LAG));
        assert!(!versions.uphold(&grounds, start + LAG / 2, LAG));
        assert!(!versions.uphold(&None, start + LAG, LAG));

        versions.update(listed("3"), start + 6 * LAG);
        assert!(!versions.uphold(&grounds, start + LAG, LAG));
        assert!(versions.uphold(&grounds, start + 7 * LAG, LAG));
        versions.update(listed("3").split_off(1), start + 9 * LAG);
        assert!(!versions.uphold(&grounds, start + 7 * LAG, LAG));
    }
}
