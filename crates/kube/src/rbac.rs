//! The objects that give a ServiceAccount its rights.

use k8s_openapi::{
    api::{
        core::v1::ServiceAccount,
        rbac::v1::{
            ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject,
        },
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use knockon_core::spec::ServiceAccountName;
use serde_json::{Value, json};

/// The ServiceAccount of the watcher.
pub const WATCHER: &str = "knockon-watcher";
/// The ServiceAccount of the indexer.
pub const INDEXER: &str = "knockon-indexer";

/// The ServiceAccount itself.
pub fn account(account: &ServiceAccountName) -> Value {
    json!(ServiceAccount {
        metadata: metadata(&account.namespace, &account.name),
        ..Default::default()
    })
}

/// A `PolicyRule` that can be written in a constant table.
#[derive(Clone, Copy, Debug)]
pub struct Rule<'a> {
    groups: &'a [&'a str],
    resources: &'a str,
    verbs: &'a str,
    names: &'a [&'a str],
}

impl<'a> Rule<'a> {
    /// Allows `verbs` on `resources`. Both are lists separated by spaces.
    pub const fn new(groups: &'a [&'a str], resources: &'a str, verbs: &'a str) -> Self {
        Self {
            groups,
            resources,
            verbs,
            names: &[],
        }
    }

    /// Limits the rule to the objects with these names.
    #[must_use]
    pub const fn only(self, names: &'a [&'a str]) -> Self {
        Self { names, ..self }
    }
}

impl From<Rule<'_>> for PolicyRule {
    fn from(rule: Rule) -> Self {
        let words = |text: &str| text.split_whitespace().map(String::from).collect();
        let owned = |texts: &[&str]| texts.iter().copied().map(String::from).collect();
        Self {
            api_groups: Some(owned(rule.groups)),
            resources: Some(words(rule.resources)),
            verbs: words(rule.verbs),
            resource_names: (!rule.names.is_empty()).then(|| owned(rule.names)),
            non_resource_urls: None,
        }
    }
}

/// Shorthand for a [`Rule`] on one resource.
pub fn rule(group: &str, resource: &str, verbs: &[&str]) -> PolicyRule {
    Rule::new(&[group], resource, &verbs.join(" ")).into()
}

/// A role and its binding called `name`, in one namespace or for the whole cluster.
pub fn grant(
    account: &ServiceAccountName,
    namespace: &str,
    name: &str,
    rules: Vec<PolicyRule>,
) -> [Value; 2] {
    let metadata = || metadata(namespace, name);
    let rules = Some(rules);
    let subjects = Some(vec![Subject {
        kind: "ServiceAccount".into(),
        namespace: Some(account.namespace.clone()),
        name: account.name.clone(),
        api_group: None,
    }]);
    let role_ref = |kind: &str| RoleRef {
        api_group: "rbac.authorization.k8s.io".into(),
        kind: kind.into(),
        name: name.into(),
    };
    if namespace.is_empty() {
        [
            json!(ClusterRole {
                metadata: metadata(),
                rules,
                aggregation_rule: None
            }),
            json!(ClusterRoleBinding {
                metadata: metadata(),
                role_ref: role_ref("ClusterRole"),
                subjects
            }),
        ]
    } else {
        [
            json!(Role {
                metadata: metadata(),
                rules
            }),
            json!(RoleBinding {
                metadata: metadata(),
                role_ref: role_ref("Role"),
                subjects
            }),
        ]
    }
}

fn metadata(namespace: &str, name: &str) -> ObjectMeta {
    ObjectMeta {
        namespace: Some(namespace.to_owned()).filter(|namespace| !namespace.is_empty()),
        name: Some(name.to_owned()),
        ..Default::default()
    }
}
