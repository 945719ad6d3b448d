//! A ClusterManager together with the operator's settings: the facts that objects are built from.

use kube::{ResourceExt, api::ObjectMeta};

use crate::{
    api::{
        AuthType, Bind, ClusterManager, ClusterManagerSpec, Endpoint, EndpointType, HostedWebhook,
        Mode, Protocol, RegistrationDriver, Related, WorkDriver,
    },
    component::Component,
    gates::{self, Gates},
    labels::{self, Labels},
    settings::Settings,
};

/// The hub's namespace in Default mode.
pub const NAMESPACE: &str = "open-cluster-management-hub";

pub struct Hub<'a> {
    pub name: String,
    pub namespace: String,
    pub spec: &'a ClusterManagerSpec,
    pub settings: &'a Settings,
    pub gates: Gates<'a>,
    pub synced_labels: Labels,
    /// What the status lists as applied so far.
    pub related: &'a [Related],
}

impl<'a> Hub<'a> {
    pub fn new(manager: &'a ClusterManager, settings: &'a Settings) -> Self {
        Self {
            name: manager.name_any(),
            namespace: match manager.spec.deploy_option.mode {
                Mode::Default => NAMESPACE.to_owned(),
                Mode::Hosted => manager.name_any(),
            },
            spec: &manager.spec,
            settings,
            gates: Gates::of(&manager.spec),
            synced_labels: labels::synced(manager, settings),
            related: manager
                .status
                .as_ref()
                .map_or(&[], |status| &status.related_resources),
        }
    }

    pub fn is_hosted(&self) -> bool {
        self.spec.deploy_option.mode == Mode::Hosted
    }

    /// If so, the Secrets to copy are where they are needed already.
    pub fn shares_operator_namespace(&self) -> bool {
        !self.is_hosted() && self.namespace == self.settings.operator_namespace
    }

    pub fn labels(&self) -> Labels {
        labels::with(&self.synced_labels, labels::CREATED_BY, &self.name)
    }

    /// The metadata of a cluster-scoped object.
    pub fn global(&self, name: impl Into<String>) -> ObjectMeta {
        ObjectMeta {
            name: Some(name.into()),
            labels: Some(self.labels()),
            ..ObjectMeta::default()
        }
    }

    /// The metadata of an object in the hub's namespace.
    pub fn namespaced(&self, name: impl Into<String>) -> ObjectMeta {
        ObjectMeta {
            namespace: Some(self.namespace.clone()),
            ..self.global(name)
        }
    }

    pub fn runs(&self, component: Component) -> bool {
        let Gates {
            work,
            addon_manager,
            ..
        } = self.gates;
        match component {
            Component::AddonManager => addon_manager.is_on(gates::ADDON_MANAGEMENT),
            Component::WorkController => {
                work.is_on(gates::WORK_REPLICA_SET) || work.is_on(gates::CLEAN_UP_WORK)
            }
            Component::GrpcServer => self.driver(AuthType::Grpc).is_some(),
            _ => true,
        }
    }

    pub fn has_debug_server(&self) -> bool {
        self.gates.placement.is_on(gates::DEBUG_SERVER)
    }

    pub fn has_external_work_driver(&self) -> bool {
        self.gates.work.is_on(gates::CLOUD_EVENTS)
            && self.spec.work_configuration.work_driver != WorkDriver::Kube
    }

    pub fn driver(&self, auth_type: AuthType) -> Option<&RegistrationDriver> {
        let drivers = &self.spec.registration_configuration.registration_drivers;
        drivers.iter().find(|driver| driver.auth_type == auth_type)
    }

    pub fn deployment_name(&self, component: Component) -> String {
        format!("{}-{}", self.name, component.name())
    }

    /// The `app` label of the component's pods.
    pub fn app(&self, component: Component) -> String {
        match component {
            Component::RegistrationController
            | Component::PlacementController
            | Component::AddonManager => format!("clustermanager-{}", component.name()),
            _ => self.deployment_name(component),
        }
    }

    pub fn service_name(&self, component: Component) -> String {
        match component {
            Component::PlacementController => format!("{}-placement", self.name),
            Component::GrpcServer => self.deployment_name(component),
            _ => format!("cluster-manager-{}", component.name()),
        }
    }

    pub fn bind(&self, webhook: Component) -> Bind {
        let webhooks = &self.spec.deploy_option.default;
        let configured = match webhook {
            _ if self.is_hosted() => {
                let hosted = self.hosted_webhook(webhook);
                return hosted
                    .and_then(|w| w.bind_configuration)
                    .unwrap_or_default();
            }
            Component::RegistrationWebhook => &webhooks.registration,
            Component::WorkWebhook => &webhooks.work,
            _ => &webhooks.addon,
        };
        configured
            .as_ref()
            .and_then(|w| w.bind_configuration)
            .unwrap_or_default()
    }

    pub fn hosted_webhook(&self, webhook: Component) -> Option<&HostedWebhook> {
        let webhooks = &self.spec.deploy_option.hosted;
        match webhook {
            Component::RegistrationWebhook if self.is_hosted() => webhooks.registration.as_ref(),
            Component::WorkWebhook if self.is_hosted() => webhooks.work.as_ref(),
            _ => None,
        }
    }

    /// Without these a hosted hub's webhooks would lead nowhere, and refuse every request.
    pub fn missing_webhook_addresses(&self) -> Vec<&'static str> {
        let fields = [
            (
                "registrationWebhookConfiguration",
                Component::RegistrationWebhook,
            ),
            ("workWebhookConfiguration", Component::WorkWebhook),
        ];
        let missing = |webhook| self.is_hosted() && self.hosted_webhook(webhook).is_none();
        fields
            .into_iter()
            .filter_map(|(field, webhook)| missing(webhook).then_some(field))
            .collect()
    }

    /// The port of the webhook's Service, which is what the API server calls.
    pub fn service_port(&self, webhook: Component) -> i32 {
        self.hosted_webhook(webhook)
            .map_or(self.bind(webhook).port, |hosted| hosted.port)
    }

    pub fn grpc_endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        let exposures = self.spec.server_configuration.endpoints_exposure.iter();
        exposures
            .filter(|e| e.protocol == Protocol::Grpc)
            .map(|e| &e.grpc)
    }

    pub fn has_load_balancer(&self) -> bool {
        let first = self.grpc_endpoints().next();
        first.is_some_and(|endpoint| endpoint.r#type == EndpointType::LoadBalancer)
    }
}

/// Calls `check` with the hub of a ClusterManager named `hub` that has this spec.
#[cfg(test)]
pub fn with_spec<T>(spec: serde_json::Value, check: impl FnOnce(&Hub) -> T) -> T {
    let manager = ClusterManager::new("hub", serde_json::from_value(spec).unwrap());
    check(&Hub::new(&manager, &Settings::parse(&[]).unwrap()))
}
