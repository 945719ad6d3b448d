//! What a ManagedCluster's agents are given. A running registration controller writes the same
//! objects, so their content equals its content, rule order included.

use k8s_openapi::api::{
    core::v1::Namespace,
    rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding, Subject},
};
use knockon_sdk::rbac::Rule;
use kube::api::ObjectMeta;

use crate::{
    labels::{self, Labels},
    objects::{
        access::{RBAC_GROUP, cluster_role},
        rules::{self, expand},
    },
};

/// Keeps the work agent's rights until it has removed what it deployed.
pub const WORK_FINALIZER: &str = "cluster.open-cluster-management.io/manifest-work-cleanup";

pub const REGISTRATION: &str = "registration";
pub const WORK: &str = "work";

#[rustfmt::skip]
const SHARED_ROLES: [(&str, &[Rule]); 2] = [
    (REGISTRATION, &[
        Rule::new(rules::COORDINATION, "leases", "get list watch update"),
        Rule::new(rules::ADDON, "managedclusteraddons", "get list watch"),
        Rule::new(rules::ADDON, "managedclusteraddons/status", "patch update"),
        Rule::new(&["events.k8s.io"], "events", "create"),
    ]),
    (WORK, &[
        Rule::new(rules::EVENTS, "events", "create patch update"),
        Rule::new(rules::WORK, "manifestworks", "get list watch update patch"),
        Rule::new(rules::WORK, "manifestworks/status", "patch update"),
    ]),
];

pub fn role_name(suffix: &str) -> String {
    format!("open-cluster-management:managedcluster:{suffix}")
}

pub fn shared_roles(synced: &Labels) -> [ClusterRole; 2] {
    SHARED_ROLES.map(|(name, table)| role(metadata(role_name(name), "", synced), table))
}

fn role(metadata: ObjectMeta, table: &[Rule]) -> ClusterRole {
    ClusterRole {
        metadata,
        rules: Some(expand(table)),
        aggregation_rule: None,
    }
}

fn metadata(name: String, cluster: &str, synced: &Labels) -> ObjectMeta {
    ObjectMeta {
        name: Some(name),
        labels: Some(labels::with(synced, labels::CLUSTER_NAME, cluster)),
        ..ObjectMeta::default()
    }
}

/// The objects of one cluster.
pub struct Access<'a> {
    pub cluster: &'a str,
    pub synced: &'a Labels,
}

impl Access<'_> {
    /// Whether this cluster's ClusterRole would have the name of a shared one.
    pub fn collides(&self) -> bool {
        [REGISTRATION, WORK].contains(&self.cluster)
    }

    pub fn namespace(&self) -> Namespace {
        Namespace {
            metadata: metadata(self.cluster.to_owned(), self.cluster, self.synced),
            ..Namespace::default()
        }
    }

    pub fn role(&self, accepted: bool) -> ClusterRole {
        let itself = [self.cluster];
        let own = |resource, verbs| Rule::new(rules::CLUSTER, resource, verbs).only(&itself);
        let table: &[Rule] = if accepted {
            &[
                Rule::new(
                    rules::CERTIFICATES,
                    "certificatesigningrequests",
                    "create get list watch",
                ),
                Rule::new(
                    rules::REGISTER,
                    "managedclusters/clientcertificates",
                    "renew",
                ),
                own("managedclusters", "get list update watch"),
                own("managedclusters/status", "patch update"),
            ]
        } else {
            &[own("managedclusters", "get list watch")]
        };
        role(
            metadata(role_name(self.cluster), self.cluster, self.synced),
            table,
        )
    }

    pub fn role_binding(&self) -> ClusterRoleBinding {
        ClusterRoleBinding {
            metadata: metadata(role_name(self.cluster), self.cluster, self.synced),
            role_ref: cluster_role(role_name(self.cluster)),
            subjects: Some(self.agents()),
        }
    }

    /// Grants the shared role [`REGISTRATION`] or [`WORK`] in the cluster's namespace.
    pub fn shared_binding(&self, role: &str) -> RoleBinding {
        let name = role_name(&format!("{}:{role}", self.cluster));
        RoleBinding {
            metadata: ObjectMeta {
                namespace: Some(self.cluster.to_owned()),
                finalizers: (role == WORK).then(|| vec![WORK_FINALIZER.into()]),
                ..metadata(name, self.cluster, self.synced)
            },
            role_ref: cluster_role(role_name(role)),
            subjects: Some(self.agents()),
        }
    }

    fn agents(&self) -> Vec<Subject> {
        let group = |prefix| Subject {
            api_group: Some(RBAC_GROUP.into()),
            kind: "Group".into(),
            name: format!("{prefix}open-cluster-management:{}", self.cluster),
            namespace: None,
        };
        vec![group("system:"), group("")]
    }
}
