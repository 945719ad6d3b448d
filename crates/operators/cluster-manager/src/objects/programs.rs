//! What each component runs: its containers, their arguments and their mounts.

use super::{
    WORK_DRIVER_SECRET,
    pods::{Program, config_map, optional, secret},
    services::DEBUG_PORT,
};
use crate::{
    api::{AuthType, WorkDriver},
    certificates,
    component::Component,
    gates,
    hub::Hub,
};

pub fn of(hub: &Hub, component: Component) -> Vec<Program> {
    match component {
        Component::RegistrationController => vec![registration_controller(hub)],
        Component::RegistrationWebhook => vec![registration_webhook(hub)],
        Component::WorkController => vec![work_controller(hub)],
        Component::WorkWebhook => vec![work_webhook(hub)],
        Component::PlacementController if hub.has_debug_server() => {
            vec![placement_controller(hub), placement_debug_server(hub)]
        }
        Component::PlacementController => vec![placement_controller(hub)],
        Component::AddonManager => vec![addon_manager(hub)],
        Component::AddonWebhook => vec![addon_webhook(hub)],
        Component::GrpcServer => vec![grpc_server(hub)],
    }
}

fn registration_controller(hub: &Hub) -> Program {
    let image = &hub.spec.registration_image_pull_spec;
    let configuration = &hub.spec.registration_configuration;
    let driver = |auth_type| hub.driver(auth_type).cloned().unwrap_or_default();
    let aws = driver(AuthType::AwsIrsa).awsirsa;
    let drivers = configuration.registration_drivers.iter();
    let drivers: Vec<_> = drivers
        .map(|driver| auth_type_name(driver.auth_type).to_owned())
        .collect();
    let labels = hub.synced_labels.iter();
    let labels: Vec<_> = labels
        .map(|(key, value)| format!("{key}={value}"))
        .collect();

    let mut program = Program::controller(
        "hub-registration-controller",
        image,
        ["/registration", "controller"],
    )
    .args(hub.gates.registration.arguments())
    .list(
        "cluster-auto-approval-users",
        &configuration.auto_approve_users,
    );
    if hub.gates.registration.is_on(gates::CLUSTER_IMPORTER) {
        let settings = hub.settings;
        let namespace = &settings.operator_namespace;
        program = program
            .args([
                format!("--agent-image={}", settings.agent_image),
                format!("--bootstrap-serviceaccount={namespace}/agent-registration-bootstrap"),
                format!(
                    "--image-pull-secret-name={}",
                    settings.image_pull_secret_name
                ),
            ])
            .list(
                "import-renderers",
                &configuration.importer_configuration.renderers,
            );
    }
    program = reaching(hub, Component::RegistrationController, program)
        .list("hub-cluster-arn", &[aws.hub_cluster_arn])
        .list("enabled-registration-drivers", &drivers)
        .list(
            "auto-approved-csr-users",
            &driver(AuthType::Csr).csr.auto_approved_identities,
        )
        .list("auto-approved-arn-patterns", &aws.auto_approved_identities)
        .list("labels", &labels)
        .list("aws-resource-tags", &aws.tags);
    let Some(grpc) = hub.driver(AuthType::Grpc) else {
        return program;
    };
    let certs = "/var/run/secrets/hub/grpc/certs";
    program
        .args([
            format!("--grpc-ca-file={certs}/tls.crt"),
            format!("--grpc-key-file={certs}/tls.key"),
        ])
        .list(
            "auto-approved-grpc-users",
            &grpc.grpc.auto_approved_identities,
        )
        // Correcting the spelling would restart the pods of every hub that is taken over.
        .mount(certs, secret("grpc-server-singer", certificates::SIGNER))
}

fn auth_type_name(auth_type: AuthType) -> &'static str {
    match auth_type {
        AuthType::Csr => "csr",
        AuthType::AwsIrsa => "awsirsa",
        AuthType::Grpc => "grpc",
    }
}

fn registration_webhook(hub: &Hub) -> Program {
    let mut gates = hub.gates.registration.arguments();
    if gates.is_empty() {
        gates.push("--feature-gates=DefaultClusterSet=true".into());
    }
    let image = &hub.spec.registration_image_pull_spec;
    webhook(
        hub,
        Component::RegistrationWebhook,
        image,
        "/registration",
        gates,
    )
}

fn work_webhook(hub: &Hub) -> Program {
    let image = &hub.spec.work_image_pull_spec;
    webhook(
        hub,
        Component::WorkWebhook,
        image,
        "/work",
        hub.gates.work.arguments(),
    )
}

fn addon_webhook(hub: &Hub) -> Program {
    let image = &hub.spec.add_on_manager_image_pull_spec;
    webhook(hub, Component::AddonWebhook, image, "/addon", Vec::new())
}

fn webhook(
    hub: &Hub,
    component: Component,
    image: &str,
    binary: &str,
    gates: Vec<String>,
) -> Program {
    let (name, readiness) = match component {
        Component::AddonWebhook => (hub.deployment_name(component), "/readyz"),
        Component::WorkWebhook => (format!("{}-webhook", hub.name), "/healthz"),
        _ => (format!("{}-webhook", hub.name), "/readyz"),
    };
    let certificate = secret("webhook-secret", &component.serving_secret());
    let program = Program::webhook(&name, image, binary, hub.bind(component), readiness)
        .args(gates)
        .mount("/tmp/k8s-webhook-server/serving-certs", certificate);
    reaching(hub, component, program)
}

fn work_controller(hub: &Hub) -> Program {
    let name = hub.deployment_name(Component::WorkController);
    let mut program =
        Program::controller(&name, &hub.spec.work_image_pull_spec, ["/work", "manager"])
            .args(hub.gates.work.arguments());
    program.container.image_pull_policy = Some("IfNotPresent".into());
    if hub.gates.work.is_on(gates::CLOUD_EVENTS) {
        program = program.args([match hub.spec.work_configuration.work_driver {
            WorkDriver::Kube => "--work-driver=kube",
            WorkDriver::Mqtt => "--work-driver=mqtt",
            WorkDriver::Grpc => "--work-driver=grpc",
        }]);
    }
    if !hub.has_external_work_driver() {
        return reaching(hub, Component::WorkController, program);
    }
    program = program.args([
        "--cloudevents-client-id=work-controller-$(POD_NAME)",
        "--work-driver-config=/var/run/secrets/work/config.yaml",
    ]);
    reaching(hub, Component::WorkController, program).mount(
        "/var/run/secrets/work",
        secret("workdriverconfig", WORK_DRIVER_SECRET),
    )
}

fn placement_controller(hub: &Hub) -> Program {
    let image = &hub.spec.placement_image_pull_spec;
    let program = Program::controller("placement-controller", image, ["/placement", "controller"]);
    reaching(hub, Component::PlacementController, program)
}

fn placement_debug_server(hub: &Hub) -> Program {
    let image = &hub.spec.placement_image_pull_spec;
    let certificate = secret(
        "serving-cert",
        &Component::PlacementController.serving_secret(),
    );
    let program = Program::controller("debug-server", image, ["/placement", "debug"])
        .args([
            &format!("--listen=0.0.0.0:{DEBUG_PORT}"),
            "--disable-leader-election",
        ])
        .probes("HTTPS", DEBUG_PORT, "/healthz")
        .mount("/var/run/secrets/serving-cert", optional(certificate));
    reaching(hub, Component::PlacementController, program)
}

fn addon_manager(hub: &Hub) -> Program {
    let image = &hub.spec.add_on_manager_image_pull_spec;
    let program = Program::controller("addon-manager-controller", image, ["/addon", "manager"])
        .env_first("POD_NAMESPACE", "metadata.namespace");
    reaching(hub, Component::AddonManager, program)
}

fn grpc_server(hub: &Hub) -> Program {
    let image = match &hub.spec.server_configuration.image_pull_spec {
        blank if blank.trim().is_empty() => &hub.spec.registration_image_pull_spec,
        image => image,
    };
    let certificate = Component::GrpcServer.serving_secret();
    let config = optional(config_map("grpc-server-config", "grpc-server-config"));
    let program = Program::controller("grpc-server", image, ["/server", "grpc"])
        .env_first("POD_NAMESPACE", "metadata.namespace")
        .args(["--server-config=/var/run/secrets/hub/grpc/config/config.yaml"])
        .mount("/var/run/secrets/hub/grpc/config", config)
        .mount(
            "/var/run/secrets/hub/grpc/ca",
            config_map("grpc-server-ca", certificates::BUNDLE),
        )
        .mount(
            "/var/run/secrets/hub/grpc/serving-cert",
            secret(&certificate, &certificate),
        );
    reaching(hub, Component::GrpcServer, program)
}

/// In Hosted mode, gives the program its kubeconfig for the hub.
fn reaching(hub: &Hub, component: Component, program: Program) -> Program {
    match component.kubeconfig_secret() {
        Some(name) if hub.is_hosted() => program
            .args(["--kubeconfig=/var/run/secrets/hub/kubeconfig"])
            .mount("/var/run/secrets/hub", secret("kubeconfig", &name)),
        _ => program,
    }
}
