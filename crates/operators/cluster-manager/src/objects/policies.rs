//! NetworkPolicies that confine the hub's pods.

use k8s_openapi::{
    api::networking::v1::{
        NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicyPeer,
        NetworkPolicyPort, NetworkPolicySpec,
    },
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::{
    Planned, non_empty,
    pods::any_app,
    services::{DEBUG_PORT, GRPC_PORT, LOAD_BALANCER_PORT},
};
use crate::{component::Component, gates, hub::Hub};

pub const NAMES: [&str; 5] = [
    "default-deny-all",
    "allow-egress",
    "allow-intra-namespace",
    "allow-hub-ingress",
    "allow-prometheus-ingress",
];

const SERVERS: [Component; 5] = [
    Component::RegistrationWebhook,
    Component::WorkWebhook,
    Component::AddonWebhook,
    Component::GrpcServer,
    Component::PlacementController,
];

pub fn all(hub: &Hub) -> Vec<Planned<NetworkPolicy>> {
    let everyone = any_app(Component::ALL.map(|component| hub.app(component)));
    let servers = any_app(SERVERS.map(|component| hub.app(component)));
    let each_other = Some(vec![NetworkPolicyPeer {
        pod_selector: Some(everyone.clone()),
        ..NetworkPolicyPeer::default()
    }]);
    let dns = [("UDP", 53), ("TCP", 53), ("UDP", 5353), ("TCP", 5353)];
    let webhook_ports = Component::WEBHOOKS.map(|webhook| hub.bind(webhook).port);
    let server_ports = [webhook_ports, [GRPC_PORT, LOAD_BALANCER_PORT, DEBUG_PORT]].concat();

    let from = |from, ports| NetworkPolicyIngressRule { from, ports };
    let to = |to, ports| NetworkPolicyEgressRule { to, ports };
    let spec = |pods, types: &[&str], ingress, egress| NetworkPolicySpec {
        pod_selector: Some(Clone::clone(pods)),
        policy_types: Some(types.iter().copied().map(String::from).collect()),
        ingress: non_empty(ingress),
        egress: non_empty(egress),
    };
    let outbound = vec![
        to(None, Some(dns.map(port).into())),
        to(None, Some(tcp(&[443, 6443]))),
    ];
    let both = &["Ingress", "Egress"];
    let specs = [
        spec(&everyone, both, vec![], vec![]),
        spec(&everyone, &["Egress"], vec![], outbound),
        spec(
            &everyone,
            both,
            vec![from(each_other.clone(), None)],
            vec![to(each_other, None)],
        ),
        spec(
            &servers,
            &["Ingress"],
            vec![from(None, Some(tcp(&server_ports)))],
            vec![],
        ),
        spec(
            &everyone,
            &["Ingress"],
            vec![from(None, Some(tcp(&[8080, 8443])))],
            vec![],
        ),
    ];

    let on = hub.gates.registration.is_on(gates::NETWORK_POLICIES);
    let policy = |(name, spec)| {
        let metadata = hub.namespaced(name);
        Planned::when(
            on,
            NetworkPolicy {
                metadata,
                spec: Some(spec),
            },
        )
    };
    NAMES.into_iter().zip(specs).map(policy).collect()
}

fn tcp(numbers: &[i32]) -> Vec<NetworkPolicyPort> {
    numbers
        .iter()
        .map(|&number| port(("TCP", number)))
        .collect()
}

fn port((protocol, number): (&str, i32)) -> NetworkPolicyPort {
    NetworkPolicyPort {
        protocol: Some(protocol.into()),
        port: Some(IntOrString::Int(number)),
        end_port: None,
    }
}
