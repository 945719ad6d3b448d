//! The operators that act on the children.

use crate::kinds::Kind;

/// Upstream's own operator. Knockon takes its place, so it is never deployed.
pub(crate) const UPSTREAM: &str = "openstack";

/// One Deployment, `<name>-operator-controller-manager`.
#[derive(Clone, Debug)]
pub(crate) struct ServiceOperator {
    pub name: &'static str,
    /// The kinds of child without whose CRDs it does not start.
    pub kinds: Vec<Kind>,
    /// Variables that turn a further controller on, each with the kinds that it needs.
    pub switches: Vec<(&'static str, Vec<Kind>)>,
    /// The kinds that it serves admission webhooks for.
    pub admits: &'static [WebhookResource],
    /// Its request and its limit.
    pub memory: [&'static str; 2],
    /// Whether it needs the services' default images in its environment.
    pub takes_images: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct WebhookResource {
    /// The API group, less `.openstack.org`.
    pub group: &'static str,
    pub singular: &'static str,
    pub plural: &'static str,
    pub validates_deletion: bool,
}

pub(super) fn regular(name: &'static str) -> ServiceOperator {
    ServiceOperator {
        name,
        kinds: Vec::new(),
        switches: Vec::new(),
        admits: &[],
        memory: ["256Mi", "512Mi"],
        takes_images: false,
    }
}

/// Those with settings of their own, or with no section in the plane.
pub(super) fn irregular() -> [ServiceOperator; 3] {
    [
        ServiceOperator {
            admits: INFRA,
            memory: ["512Mi", "1Gi"],
            ..regular("infra")
        },
        ServiceOperator {
            admits: BAREMETAL,
            takes_images: true,
            ..regular("openstack-baremetal")
        },
        regular("test"),
    ]
}

const fn admitted(
    group: &'static str,
    singular: &'static str,
    plural: &'static str,
) -> WebhookResource {
    WebhookResource {
        group,
        singular,
        plural,
        validates_deletion: false,
    }
}

const INFRA: &[WebhookResource] = &[
    admitted("network", "dnsmasq", "dnsmasqs"),
    admitted("instanceha", "instanceha", "instancehas"),
    admitted("network", "ipset", "ipsets"),
    admitted("memcached", "memcached", "memcacheds"),
    WebhookResource {
        validates_deletion: true,
        ..admitted("network", "netconfig", "netconfigs")
    },
    admitted("rabbitmq", "rabbitmq", "rabbitmqs"),
    admitted("rabbitmq", "rabbitmqpolicy", "rabbitmqpolicies"),
    admitted("rabbitmq", "rabbitmquser", "rabbitmqusers"),
    admitted("rabbitmq", "rabbitmqvhost", "rabbitmqvhosts"),
    admitted("redis", "redis", "redises"),
    admitted("network", "reservation", "reservations"),
];

#[rustfmt::skip]
const BAREMETAL: &[WebhookResource] = &[
    admitted("baremetal", "openstackbaremetalset", "openstackbaremetalsets"),
    admitted("baremetal", "openstackprovisionserver", "openstackprovisionservers"),
];
