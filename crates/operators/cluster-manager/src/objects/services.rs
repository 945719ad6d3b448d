//! Services, and in Hosted mode the Endpoints that lead from the hub to the webhook servers.

use std::net::Ipv4Addr;

use k8s_openapi::{
    api::core::v1::{
        EndpointAddress, EndpointPort, EndpointSubset, Endpoints, Service, ServicePort, ServiceSpec,
    },
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::Planned;
use crate::{api::HostedWebhook, component::Component, hub::Hub, labels};

pub const DEBUG_PORT: i32 = 9443;
pub const GRPC_PORT: i32 = 8090;
pub const LOAD_BALANCER_PORT: i32 = 443;

/// The Services in front of pods, which are on the cluster that runs them.
pub fn for_pods(hub: &Hub) -> Vec<Planned<Service>> {
    let selecting = |component, type_, port| {
        let selector = Some(labels::app(&hub.app(component)));
        service(
            hub,
            component,
            ServiceSpec {
                selector,
                ..spec(type_, port)
            },
        )
    };
    let grpc = if hub.has_load_balancer() {
        let port = port(None, LOAD_BALANCER_PORT, GRPC_PORT);
        selecting(Component::GrpcServer, "LoadBalancer", port)
    } else {
        selecting(
            Component::GrpcServer,
            "ClusterIP",
            port(None, GRPC_PORT, GRPC_PORT),
        )
    };
    let debug_port = port(Some("https"), DEBUG_PORT, DEBUG_PORT);
    let debug = selecting(Component::PlacementController, "ClusterIP", debug_port);
    let mut services = vec![
        Planned::when(hub.runs(Component::GrpcServer), grpc),
        Planned::when(hub.has_debug_server(), debug),
    ];
    if !hub.is_hosted() {
        services.extend(Component::WEBHOOKS.map(|webhook| {
            let number = hub.bind(webhook).port;
            Planned::On(selecting(
                webhook,
                "ClusterIP",
                port(Some("webhook"), number, number),
            ))
        }));
    }
    services
}

/// The Services through which a hub in Hosted mode reaches its webhook servers.
pub fn for_hosted_webhooks(hub: &Hub) -> Vec<Planned<Service>> {
    let service = |(component, webhook): (Component, &HostedWebhook)| {
        let spec = if is_ip(webhook) {
            spec("ClusterIP", port(Some("tls"), webhook.port, webhook.port))
        } else {
            ServiceSpec {
                type_: Some("ExternalName".into()),
                external_name: Some(webhook.address.to_lowercase()),
                ..ServiceSpec::default()
            }
        };
        Planned::On(service(hub, component, spec))
    };
    hosted_webhooks(hub).map(service).collect()
}

pub fn endpoints(hub: &Hub) -> Vec<Planned<Endpoints>> {
    let endpoints = |(component, webhook): (Component, &HostedWebhook)| {
        let subset = EndpointSubset {
            addresses: Some(vec![EndpointAddress {
                ip: webhook.address.clone(),
                ..EndpointAddress::default()
            }]),
            ports: Some(vec![EndpointPort {
                name: Some("tls".into()),
                port: webhook.port,
                protocol: Some("TCP".into()),
                app_protocol: None,
            }]),
            not_ready_addresses: None,
        };
        let endpoints = Endpoints {
            metadata: hub.namespaced(hub.service_name(component)),
            subsets: Some(vec![subset]),
        };
        Planned::when(is_ip(webhook), endpoints)
    };
    hosted_webhooks(hub).map(endpoints).collect()
}

fn hosted_webhooks<'a>(hub: &'a Hub) -> impl Iterator<Item = (Component, &'a HostedWebhook)> {
    let webhooks = Component::WEBHOOKS.into_iter();
    webhooks.filter_map(|component| Some((component, hub.hosted_webhook(component)?)))
}

fn is_ip(webhook: &HostedWebhook) -> bool {
    webhook.address.parse::<Ipv4Addr>().is_ok()
}

fn service(hub: &Hub, component: Component, spec: ServiceSpec) -> Service {
    Service {
        metadata: hub.namespaced(hub.service_name(component)),
        spec: Some(spec),
        status: None,
    }
}

fn spec(type_: &str, port: ServicePort) -> ServiceSpec {
    ServiceSpec {
        type_: Some(type_.into()),
        ports: Some(vec![port]),
        ..ServiceSpec::default()
    }
}

fn port(name: Option<&str>, port: i32, target: i32) -> ServicePort {
    ServicePort {
        name: name.map(String::from),
        protocol: Some("TCP".into()),
        port,
        target_port: Some(IntOrString::Int(target)),
        ..ServicePort::default()
    }
}
