//! The control-plane operator, under its generated rights and with its webhooks. The tests play
//! cert-manager, the router and the service operators. What needs no real API server is tested in
//! the operator's crate.

mod admission;
mod children;
mod conformance;
pub mod deployment;
mod endpoints;
mod lifecycle;
pub mod plane;
mod takeover;
mod up;
mod updates;

use serde_json::{Value, json};

/// Galera, RabbitMQ, Memcached, Keystone and Placement, with `more` merged in.
pub fn base(more: &Value) -> Value {
    let mut spec = json!({
        "secret": "s1",
        "storageClass": "local",
        "galera": {"templates": {"openstack": {"storageRequest": "1Gi"}}},
        "rabbitmq": {"templates": {"rabbitmq": {}}},
        "memcached": {"templates": {"memcached": {}}},
        "keystone": {},
        "placement": {},
    });
    json_patch::merge(&mut spec, more);
    spec
}

/// [`base`] with Cyborg.
pub fn with_cyborg(more: &Value) -> Value {
    let mut spec = base(&json!({"cyborg": {"enabled": true}}));
    json_patch::merge(&mut spec, more);
    spec
}

/// Every service, with a template only where it could not be Ready without one.
fn everything(more: &Value) -> Value {
    let mut spec = with_cyborg(&json!({
        "redis": {"templates": {"redis": {}}},
        "ovn": ovn(),
        "telemetry": {"template": {"metricStorage": {"enabled": true}}},
    }));
    let sections = "dns redis glance cinder neutron nova heat ironic manila horizon barbican octavia designate swift watcher";
    for section in sections.split(' ') {
        spec[section]["enabled"] = json!(true);
    }
    json_patch::merge(&mut spec, more);
    spec
}

fn ovn() -> Value {
    json!({"template": {
        "ovnDBCluster": {"nb": {"storageRequest": "1Gi"}, "sb": {"dbType": "SB", "storageRequest": "1Gi"}},
        "ovnController": {"nicMappings": {"datacentre": "eth1"}},
    }})
}

fn image(name: &str, version: &str) -> Value {
    json!(format!("registry.invalid/{name}:{version}"))
}

/// Every string in `value` that sits under a key which `wanted` picks.
fn strings_under(value: &Value, wanted: &impl Fn(&str) -> bool) -> Vec<String> {
    let within = |(key, inner): (&String, &Value)| match inner {
        Value::String(text) => Vec::from_iter(wanted(key).then(|| text.clone())),
        _ => strings_under(inner, wanted),
    };
    value
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(within)
        .collect()
}
