//! ServiceAccounts, and the ClusterRoles bound to them.

use k8s_openapi::api::{
    core::v1::ServiceAccount,
    rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, RoleRef, Subject},
};
use knockon_sdk::rbac::Rule;

use super::{
    Planned,
    rules::{self, expand},
};
use crate::{api::AuthType, component::Component, gates, hub::Hub};

pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const EXECUTOR_ROLE: &str = "work-executor-admin:webhook";

/// Each role, with the component that a binding of the same name grants it to.
#[rustfmt::skip]
const ROLES: [(&str, Component, &[Rule]); 7] = [
    ("registration:controller", Component::RegistrationController, rules::REGISTRATION_CONTROLLER),
    ("registration:webhook", Component::RegistrationWebhook, rules::REGISTRATION_WEBHOOK),
    ("work:controller", Component::WorkController, rules::WORK_CONTROLLER),
    ("work:webhook", Component::WorkWebhook, rules::WORK_WEBHOOK),
    ("placement:controller", Component::PlacementController, rules::PLACEMENT_CONTROLLER),
    ("addon-manager:controller", Component::AddonManager, rules::ADDON_MANAGER),
    ("grpc-server", Component::GrpcServer, rules::GRPC_SERVER),
];

fn full_name(hub: &Hub, role: &str) -> String {
    format!("open-cluster-management:{}-{role}", hub.name)
}

pub fn roles(hub: &Hub) -> Vec<Planned<ClusterRole>> {
    let role = |name, rules| ClusterRole {
        metadata: hub.global(full_name(hub, name)),
        rules: Some(rules),
        aggregation_rule: None,
    };
    let mut roles = vec![Planned::On(role(
        EXECUTOR_ROLE,
        expand(rules::WORK_EXECUTOR),
    ))];
    for (name, component, table) in ROLES {
        let mut granted = expand(table);
        if component == Component::RegistrationController {
            granted.extend(optional_registration_rules(hub));
        }
        roles.push(Planned::when(hub.runs(component), role(name, granted)));
    }
    roles
}

fn optional_registration_rules(hub: &Hub) -> Vec<PolicyRule> {
    let secrets = [
        &hub.settings.image_pull_secret_name,
        "cluster-import-config",
    ];
    let mut table = Vec::new();
    if hub.gates.registration.is_on(gates::CLUSTER_IMPORTER) {
        table.push(Rule::new(
            &["cluster.x-k8s.io"],
            "clusters",
            "get list watch",
        ));
        table.push(Rule::new(rules::CORE, "secrets", "get").only(&secrets));
    }
    if hub.gates.registration.is_on(gates::CLUSTER_PROFILE) {
        table.extend(rules::CLUSTER_PROFILES);
    }
    if hub.runs(Component::GrpcServer) {
        table.extend(rules::GRPC_SIGNER);
    }
    expand(&table)
}

pub fn bindings(hub: &Hub) -> Vec<Planned<ClusterRoleBinding>> {
    let binding = |name, role, component: Component| {
        let binding = ClusterRoleBinding {
            metadata: hub.global(full_name(hub, name)),
            role_ref: cluster_role(full_name(hub, role)),
            subjects: Some(vec![Subject {
                kind: "ServiceAccount".into(),
                name: component.service_account(),
                namespace: Some(hub.namespace.clone()),
                api_group: None,
            }]),
        };
        Planned::when(hub.runs(component), binding)
    };
    let mut bindings = Vec::from(ROLES.map(|(name, component, _)| binding(name, name, component)));
    let executor = "addon-manager-work-executor:controller";
    bindings.push(binding(executor, EXECUTOR_ROLE, Component::AddonManager));
    bindings
}

pub fn cluster_role(name: String) -> RoleRef {
    RoleRef {
        api_group: RBAC_GROUP.into(),
        kind: "ClusterRole".into(),
        name,
    }
}

pub const AWS_ROLE: &str = "eks.amazonaws.com/role-arn";

pub fn service_accounts(hub: &Hub) -> Vec<Planned<ServiceAccount>> {
    let account = |component: Component| {
        let mut metadata = hub.namespaced(component.service_account());
        if component == Component::RegistrationController {
            metadata.annotations = aws_role(hub).map(|role| [(AWS_ROLE.into(), role)].into());
        }
        let account = ServiceAccount {
            metadata,
            ..ServiceAccount::default()
        };
        Planned::when(hub.runs(component), account)
    };
    Component::ALL.map(account).into()
}

fn aws_role(hub: &Hub) -> Option<String> {
    let arn = &hub.driver(AuthType::AwsIrsa)?.awsirsa.hub_cluster_arn;
    let (_region, rest) = arn.strip_prefix("arn:aws:eks:")?.split_once(':')?;
    let (account, cluster) = rest.split_once(":cluster/")?;
    Some(format!(
        "arn:aws:iam::{account}:role/{cluster}_managed-cluster-identity-creator"
    ))
}
