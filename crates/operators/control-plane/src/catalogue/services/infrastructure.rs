//! DNS, the message bus, the database and the caches.

use knockon_sdk::admission::Violation;
use serde_json::json;

use crate::api::ca::Ca;
use crate::api::version::Stage;
use crate::catalogue::certificate::Leaf;
use crate::catalogue::certificate::Usage::{Client, ContentCommitment, DataEncipherment, Server};
use crate::catalogue::child::Inherit::{ClassIfAbsent, PinnedClass};
use crate::catalogue::child::{Child, Naming};
use crate::catalogue::rule::Rule;
use crate::catalogue::service::Service;
use crate::draft::Draft;
use crate::kinds::Kind;

/// One child per key of the section's `templates`.
fn by_key(kind: Kind, longest: usize) -> Child {
    Child::new(
        kind,
        Naming::ByKey {
            longest,
            needed: false,
        },
        "templates.*",
    )
}

pub(super) fn dns() -> Service {
    let child = Child::named(
        "dns",
        Kind::new("network.openstack.org/v1beta1", "DNSMasq", "dnsmasqs"),
    )
    .image("infraDnsmasqImage", "containerImage")
    .requires_text("options[]", &["key"])
    .requires("options[]", &["values"], &json!([]))
    .adjust(answer_for_the_namespace);
    Service::new("dns", "DNS")
        .run_by("infra")
        .condition("OpenStackControlPlaneDNSReadyCondition")
        .infrastructure()
        .child(child)
}

fn answer_for_the_namespace(draft: &mut Draft) {
    let options = draft.get("options").and_then(|options| options.as_array());
    if !options
        .into_iter()
        .flatten()
        .any(|option| option["key"] == "local")
    {
        let zone = format!("/{}.svc/", draft.plane.namespace);
        draft.append("options", &[json!({"key": "local", "values": [zone]})]);
    }
}

pub(super) fn rabbitmq() -> Service {
    let certificate = Leaf::new(
        "{child}-svc",
        Ca::Internal,
        &[Server, Client, DataEncipherment, ContentCommitment],
    )
    .hosts(&["{child}", "{child}-nodes"])
    .more_names(node_names)
    .organization()
    .to("tls.secretName")
    .to("tls.caSecretName")
    .sets("tls.disableNonTLSListeners", true);
    let child = by_key(
        Kind::new("rabbitmq.openstack.org/v1beta1", "RabbitMq", "rabbitmqs"),
        52,
    )
    .inherits_at(ClassIfAbsent, &["persistence.storageClassName"])
    .image("rabbitmqImage", "containerImage")
    .certificate(certificate)
    .default("replicas", 1)
    .always_has(&["persistence"])
    .rules([
        Rule::one_of("queueType", &["Mirrored", "Quorum"]),
        Rule::no_decrease("replicas"),
    ])
    .updated_in(Stage::RabbitMq)
    .adjust(follow_the_release)
    .check(replicas_fit_a_certificate);
    Service::new("rabbitmq", "RabbitMQ")
        .run_by("infra")
        .infrastructure()
        .child(child)
}

/// RabbitMq's own webhook does run. It rewrites two values, which would never look settled.
fn follow_the_release(draft: &mut Draft) {
    const WEEK: i64 = 604_800;
    let version = draft.service_default("rabbitmqVersion").unwrap_or("3.9");
    draft.set("targetVersion", version);
    let major = version.split('.').next().and_then(|it| it.parse().ok());
    if major >= Some(4_u32) && draft.text("queueType") == Some("Mirrored") {
        draft.set("queueType", "Quorum");
    }
    if draft.number("terminationGracePeriodSeconds") == Some(WEEK) {
        draft.set("terminationGracePeriodSeconds", 60);
    }
}

fn node_names(draft: &Draft) -> Vec<String> {
    let (name, namespace) = (&draft.name, &draft.plane.namespace);
    let replicas = 0..draft.number("replicas").unwrap_or_default();
    replicas
        .map(|index| format!("{name}-server-{index}.{name}-nodes.{namespace}"))
        .collect()
}

/// The certificate names every replica, so their number needs a bound.
fn replicas_fit_a_certificate(draft: &Draft) -> Vec<Violation> {
    const MOST: i64 = 1000;
    let too_many = draft
        .number("replicas")
        .is_some_and(|replicas| replicas > MOST);
    Vec::from_iter(
        too_many.then(|| {
            Violation::invalid(draft.field("replicas"), format!("must be at most {MOST}"))
        }),
    )
}

/// It never inherits `secret`: an empty one asks for a generated password.
pub(super) fn galera() -> Service {
    let certificate = Leaf::new("galera-{child}-svc", Ca::Internal, &[Server, Client])
        .hosts(&["{child}", "{child}-galera", "*.{child}-galera"])
        .organization()
        .to("tls.secretName")
        .even_without_pod_level_tls();
    let child = by_key(
        Kind::new("mariadb.openstack.org/v1beta1", "Galera", "galeras"),
        46,
    )
    .inherits(&[PinnedClass])
    .image("mariadbImage", "containerImage")
    .certificate(certificate)
    .trusts_bundle("tls")
    .requires_text("", &["storageClass", "storageRequest"])
    .rules([Rule::probes("")])
    .updated_in(Stage::MariaDb);
    Service::new("galera", "Galera")
        .run_by("mariadb")
        .stem("MariaDB")
        .infrastructure()
        .survives_disabling()
        .child(child)
}

pub(super) fn memcached() -> Service {
    let server = Leaf::new("{child}-svc", Ca::Internal, &[Server])
        .hosts(&["{child}", "*.{child}"])
        .to("tls.secretName");
    let client = Leaf::new("{child}-mtls", Ca::Internal, &[Client])
        .hosts(&["*"])
        .to("tls.mtls.authCertSecret.secretName")
        .only_if(verifies_clients);
    let child = by_key(
        Kind::new("memcached.openstack.org/v1beta1", "Memcached", "memcacheds"),
        52,
    )
    .image("infraMemcachedImage", "containerImage")
    .certificate(server)
    .certificate(client)
    .trusts_bundle("tls")
    .updated_in(Stage::Memcached);
    Service::new("memcached", "Memcached")
        .run_by("infra")
        .infrastructure()
        .child(child)
}

fn verifies_clients(draft: &Draft) -> bool {
    matches!(
        draft.text("tls.mtls.sslVerifyMode"),
        Some("Request" | "Require")
    )
}

pub(super) fn redis() -> Service {
    let certificate = Leaf::new("{child}-svc", Ca::Internal, &[Server, Client])
        .hosts(&["redis-{child}", "*.redis-{child}"])
        .organization()
        .to("tls.secretName");
    let child = by_key(
        Kind::new("redis.openstack.org/v1beta1", "Redis", "redises"),
        52,
    )
    .image("infraRedisImage", "containerImage")
    .certificate(certificate)
    .trusts_bundle("tls");
    Service::new("redis", "Redis")
        .run_by("infra")
        .off_by_default()
        .child(child)
}
