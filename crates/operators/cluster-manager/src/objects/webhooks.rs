//! The admission webhook configurations, each holding one webhook of its own name.

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{
        MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations, ServiceReference,
        ValidatingWebhook, ValidatingWebhookConfiguration, WebhookClientConfig,
    },
};

use crate::{component::Component, hub::Hub};

pub struct AdmissionWebhook {
    pub name: &'static str,
    server: Component,
    group: &'static str,
    version: &'static str,
    resource: &'static str,
    path: &'static str,
}

pub const VALIDATING: [AdmissionWebhook; 3] = [
    AdmissionWebhook {
        name: "managedclustervalidators.admission.cluster.open-cluster-management.io",
        path: "/validate-cluster-open-cluster-management-io-v1-managedcluster",
        ..MUTATING
    },
    AdmissionWebhook {
        name: "managedclustersetbindingvalidators.admission.cluster.open-cluster-management.io",
        version: "v1beta2",
        resource: "managedclustersetbindings",
        path: "/validate-cluster-open-cluster-management-io-v1beta2-managedclustersetbinding",
        ..MUTATING
    },
    AdmissionWebhook {
        name: "manifestworkvalidators.admission.work.open-cluster-management.io",
        server: Component::WorkWebhook,
        group: "work.open-cluster-management.io",
        version: "*",
        resource: "manifestworks",
        path: "/validate-work-open-cluster-management-io-v1-manifestwork",
    },
];

pub const MUTATING: AdmissionWebhook = AdmissionWebhook {
    name: "managedclustermutators.admission.cluster.open-cluster-management.io",
    server: Component::RegistrationWebhook,
    group: "cluster.open-cluster-management.io",
    version: "*",
    resource: "managedclusters",
    path: "/mutate-cluster-open-cluster-management-io-v1-managedcluster",
};

/// What the validating and the mutating type have in common.
pub trait Configuration {
    fn new(hub: &Hub, admission: &AdmissionWebhook, bundle: &str) -> Self;
}

/// The two types have the same fields, but share no definition.
macro_rules! configuration {
    ($configuration:ident, $webhook:ident) => {
        impl Configuration for $configuration {
            fn new(hub: &Hub, admission: &AdmissionWebhook, bundle: &str) -> Self {
                let webhook = $webhook {
                    name: admission.name.into(),
                    client_config: admission.client_config(hub, bundle),
                    rules: Some(vec![admission.rule()]),
                    failure_policy: Some("Fail".into()),
                    side_effects: "None".into(),
                    timeout_seconds: Some(10),
                    admission_review_versions: vec!["v1beta1".into(), "v1".into()],
                    ..$webhook::default()
                };
                Self {
                    metadata: hub.global(admission.name),
                    webhooks: Some(vec![webhook]),
                }
            }
        }
    };
}

configuration!(ValidatingWebhookConfiguration, ValidatingWebhook);
configuration!(MutatingWebhookConfiguration, MutatingWebhook);

impl AdmissionWebhook {
    fn client_config(&self, hub: &Hub, bundle: &str) -> WebhookClientConfig {
        WebhookClientConfig {
            service: Some(ServiceReference {
                namespace: hub.namespace.clone(),
                name: hub.service_name(self.server),
                path: Some(self.path.into()),
                port: Some(hub.service_port(self.server)),
            }),
            ca_bundle: Some(ByteString(bundle.into())),
            url: None,
        }
    }

    fn rule(&self) -> RuleWithOperations {
        RuleWithOperations {
            operations: Some(vec!["CREATE".into(), "UPDATE".into()]),
            api_groups: Some(vec![self.group.into()]),
            api_versions: Some(vec![self.version.into()]),
            resources: Some(vec![self.resource.into()]),
            scope: Some("*".into()),
        }
    }
}
