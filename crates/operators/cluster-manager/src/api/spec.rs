use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ResourceRequirements, Toleration};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::{ClusterManagerStatus, is_default};

/// An Open Cluster Management hub.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "operator.open-cluster-management.io",
    version = "v1",
    kind = "ClusterManager",
    status = "ClusterManagerStatus",
    doc = "An Open Cluster Management hub."
)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterManagerSpec {
    /// Image of the registration controller and webhook.
    pub registration_image_pull_spec: String,
    /// Image of the work controller and webhook.
    pub work_image_pull_spec: String,
    /// Image of the placement controller.
    pub placement_image_pull_spec: String,
    /// Image of the add-on manager and webhook.
    pub add_on_manager_image_pull_spec: String,
    pub deploy_option: DeployOption,
    pub work_configuration: WorkConfiguration,
    #[serde(skip_serializing_if = "is_default")]
    pub registration_configuration: RegistrationConfiguration,
    #[serde(skip_serializing_if = "is_default")]
    pub add_on_manager_configuration: GatedConfiguration,
    #[serde(skip_serializing_if = "is_default")]
    pub placement_configuration: GatedConfiguration,
    #[serde(skip_serializing_if = "is_default")]
    pub server_configuration: ServerConfiguration,
    #[serde(skip_serializing_if = "is_default")]
    pub node_placement: NodePlacement,
    #[serde(skip_serializing_if = "is_default")]
    pub resource_requirement: ResourceRequirement,
}

impl Default for ClusterManagerSpec {
    fn default() -> Self {
        let image = |name| format!("quay.io/open-cluster-management/{name}");
        Self {
            registration_image_pull_spec: image("registration"),
            work_image_pull_spec: image("work"),
            placement_image_pull_spec: image("placement"),
            add_on_manager_image_pull_spec: image("addon-manager"),
            deploy_option: DeployOption::default(),
            work_configuration: WorkConfiguration::default(),
            registration_configuration: RegistrationConfiguration::default(),
            add_on_manager_configuration: GatedConfiguration::default(),
            placement_configuration: GatedConfiguration::default(),
            server_configuration: ServerConfiguration::default(),
            node_placement: NodePlacement::default(),
            resource_requirement: ResourceRequirement::default(),
        }
    }
}

/// Where the hub is, and how its webhooks are reached.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct DeployOption {
    pub mode: Mode,
    #[serde(skip_serializing_if = "is_default")]
    pub default: DefaultWebhooks,
    #[serde(skip_serializing_if = "is_default")]
    pub hosted: HostedWebhooks,
}

/// `Default` makes this cluster the hub. `Hosted` runs the pods here for a hub elsewhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Mode {
    #[default]
    Default,
    Hosted,
}

/// The webhook servers in Default mode.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct DefaultWebhooks {
    #[serde(rename = "registrationWebhookConfiguration")]
    pub registration: Option<DefaultWebhook>,
    #[serde(rename = "workWebhookConfiguration")]
    pub work: Option<DefaultWebhook>,
    #[serde(rename = "addonWebhookConfiguration")]
    pub addon: Option<DefaultWebhook>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DefaultWebhook {
    pub bind_configuration: Option<Bind>,
}

/// The webhook servers in Hosted mode.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct HostedWebhooks {
    #[serde(rename = "registrationWebhookConfiguration")]
    pub registration: Option<HostedWebhook>,
    #[serde(rename = "workWebhookConfiguration")]
    pub work: Option<HostedWebhook>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostedWebhook {
    /// The IPv4 address or host name at which the hub's API server reaches this webhook.
    #[schemars(pattern(r"^[A-Za-z0-9]([-.A-Za-z0-9]*[A-Za-z0-9])?$"))]
    pub address: String,
    /// The port at that address.
    #[serde(default = "https_port")]
    #[schemars(range(max = 65535))]
    pub port: i32,
    pub bind_configuration: Option<Bind>,
}

fn https_port() -> i32 {
    443
}

/// What a webhook server listens on.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Bind {
    #[schemars(range(max = 65535))]
    pub port: i32,
    /// Zero or less turns the probes off.
    #[schemars(range(max = 65535))]
    pub health_probe_port: i32,
    #[schemars(range(max = 65535))]
    pub metrics_port: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub host_network: bool,
}

impl Default for Bind {
    fn default() -> Self {
        Self {
            port: 9443,
            health_probe_port: 8000,
            metrics_port: 8080,
            host_network: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct FeatureGate {
    pub feature: String,
    #[serde(default)]
    pub mode: GateMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum GateMode {
    Enable,
    #[default]
    Disable,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GatedConfiguration {
    #[serde(skip_serializing_if = "is_default")]
    pub feature_gates: Vec<FeatureGate>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkConfiguration {
    #[serde(skip_serializing_if = "is_default")]
    pub feature_gates: Vec<FeatureGate>,
    pub work_driver: WorkDriver,
}

/// How work reaches the clusters. Any driver but `kube` needs the gate `CloudEventsDrivers`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WorkDriver {
    #[default]
    Kube,
    Mqtt,
    Grpc,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistrationConfiguration {
    #[serde(skip_serializing_if = "is_default")]
    pub feature_gates: Vec<FeatureGate>,
    /// Users whose clusters are accepted at once, with the gate `ManagedClusterAutoApproval`.
    #[serde(skip_serializing_if = "is_default")]
    pub auto_approve_users: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub importer_configuration: ImporterConfiguration,
    /// The ways in which a cluster may register.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map"))]
    #[schemars(extend("x-kubernetes-list-map-keys" = ["authType"]))]
    pub registration_drivers: Vec<RegistrationDriver>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ImporterConfiguration {
    #[serde(default, skip_serializing_if = "is_default")]
    pub renderers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistrationDriver {
    pub auth_type: AuthType,
    #[serde(skip_serializing_if = "is_default")]
    pub csr: Approvals,
    #[serde(skip_serializing_if = "is_default")]
    pub awsirsa: AwsIrsa,
    #[serde(skip_serializing_if = "is_default")]
    pub grpc: Approvals,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuthType {
    #[default]
    Csr,
    AwsIrsa,
    Grpc,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Approvals {
    #[serde(skip_serializing_if = "is_default")]
    pub auto_approved_identities: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsIrsa {
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(pattern(r"^arn:aws:eks:[-A-Za-z0-9]+:[0-9]{12}:cluster/[-A-Za-z0-9]+$"))]
    pub hub_cluster_arn: String,
    #[serde(skip_serializing_if = "is_default")]
    pub auto_approved_identities: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
}

/// The gRPC server, which runs when a registration driver has the type `grpc`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerConfiguration {
    /// The registration image if blank.
    #[serde(skip_serializing_if = "is_default")]
    pub image_pull_spec: String,
    /// Accepted and ignored.
    #[serde(skip_serializing_if = "is_default")]
    pub feature_gates: Vec<FeatureGate>,
    #[serde(skip_serializing_if = "is_default")]
    pub endpoints_exposure: Vec<Exposure>,
}

/// One way to reach the server. Only entries with the protocol `grpc` have an effect.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Exposure {
    pub protocol: Protocol,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: String,
    #[serde(skip_serializing_if = "is_default")]
    pub grpc: Endpoint,
    #[serde(skip_serializing_if = "is_default")]
    pub https: Endpoint,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[default]
    Grpc,
    Https,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    pub r#type: EndpointType,
    #[serde(skip_serializing_if = "is_default")]
    pub hostname: Host,
    #[serde(skip_serializing_if = "is_default")]
    pub load_balancer: Host,
    #[serde(skip_serializing_if = "is_default")]
    pub route: Host,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum EndpointType {
    #[default]
    Hostname,
    LoadBalancer,
    Route,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Host {
    #[serde(skip_serializing_if = "is_default")]
    pub host: String,
    #[serde(skip_serializing_if = "is_default")]
    pub ca_bundle: String,
}

/// Copied to every pod.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodePlacement {
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tolerations: Vec<Toleration>,
}

/// The resources of every container.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceRequirement {
    pub r#type: ResourceClass,
    #[serde(skip_serializing_if = "is_default")]
    pub resource_requirements: ResourceRequirements,
}

/// `Default` requests 2m of CPU and 16Mi of memory, `BestEffort` nothing, and
/// `ResourceRequirement` what `resourceRequirements` says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum ResourceClass {
    #[default]
    Default,
    BestEffort,
    ResourceRequirement,
}
