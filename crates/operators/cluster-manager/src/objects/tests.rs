use serde_json::{Value, json};

use super::*;
use crate::{component::Component, hub::with_spec};

fn deployment(spec: Value, component: Component, replicas: i32) -> Value {
    let inputs = deployments::DeploymentInputs {
        replicas,
        has_pull_secret: false,
        tls_arguments: vec!["--tls".into()],
    };
    with_spec(spec, |hub| {
        json!(deployments::of(hub, component, &inputs).object().spec)
    })
}

fn container(spec: Value, component: Component) -> Value {
    deployment(spec, component, 1)["template"]["spec"]["containers"][0].take()
}

fn drivers() -> Value {
    json!({"registrationConfiguration": {
        "featureGates": [{"feature": "ClusterImporter", "mode": "Enable"}],
        "importerConfiguration": {"renderers": ["a", "b"]},
        "registrationDrivers": [
            {"authType": "awsirsa", "awsirsa": {
                "hubClusterArn": "arn:aws:eks:eu-west-1:123456789012:cluster/main",
                "autoApprovedIdentities": ["x.*"],
                "tags": ["k=v"],
            }},
            {"authType": "csr", "csr": {"autoApprovedIdentities": ["u1", "u2"]}},
        ],
    }})
}

#[test]
fn the_registration_controller_gets_its_drivers_arguments_in_order() {
    let mut args = container(drivers(), Component::RegistrationController)["args"].take();
    let agent_image = args.as_array_mut().unwrap().remove(3);
    assert!(agent_image.as_str().unwrap().starts_with("--agent-image="));
    let expected = json!([
        "/registration",
        "controller",
        "--feature-gates=ClusterImporter=true",
        "--bootstrap-serviceaccount=open-cluster-management/agent-registration-bootstrap",
        "--image-pull-secret-name=open-cluster-management-image-pull-credentials",
        "--import-renderers=a,b",
        "--hub-cluster-arn=arn:aws:eks:eu-west-1:123456789012:cluster/main",
        "--enabled-registration-drivers=awsirsa,csr",
        "--auto-approved-csr-users=u1,u2",
        "--auto-approved-arn-patterns=x.*",
        "--aws-resource-tags=k=v",
        "--tls",
    ]);
    assert_eq!(args, expected);
}

#[test]
fn the_aws_driver_annotates_the_registration_account() {
    let accounts = with_spec(drivers(), access::service_accounts);
    assert_eq!(
        json!(accounts[0].object().metadata.annotations)[access::AWS_ROLE],
        "arn:aws:iam::123456789012:role/main_managed-cluster-identity-creator"
    );
}

#[test]
fn an_external_work_driver_needs_its_gate() {
    let spec = |mode| {
        json!({"workConfiguration": {
            "workDriver": "mqtt",
            "featureGates": [{"feature": "CloudEventsDrivers", "mode": mode}],
        }})
    };
    let off = container(spec("Disable"), Component::WorkController);
    assert_eq!(off["args"], json!(["/work", "manager", "--tls"]));

    let on = container(spec("Enable"), Component::WorkController);
    let expected = json!([
        "/work",
        "manager",
        "--feature-gates=CloudEventsDrivers=true",
        "--work-driver=mqtt",
        "--cloudevents-client-id=work-controller-$(POD_NAME)",
        "--work-driver-config=/var/run/secrets/work/config.yaml",
        "--tls",
    ]);
    assert_eq!(on["args"], expected);
    let mount =
        json!({"name": "workdriverconfig", "mountPath": "/var/run/secrets/work", "readOnly": true});
    assert_eq!(on["volumeMounts"][1], mount);
}

fn registration_bound(bind: &Value) -> Value {
    json!({"deployOption": {"default": {"registrationWebhookConfiguration": {"bindConfiguration": bind}}}})
}

#[test]
fn a_webhook_on_the_host_network_rolls_without_a_surge() {
    let spec = registration_bound(&json!({"hostNetwork": true, "healthProbePort": 0}));
    for (replicas, unavailable) in [(3, json!(1)), (4, json!("25%"))] {
        let deployment = deployment(spec.clone(), Component::RegistrationWebhook, replicas);
        let update = json!({"maxSurge": 0, "maxUnavailable": unavailable});
        assert_eq!(deployment["strategy"]["rollingUpdate"], update);
        let pod = &deployment["template"]["spec"];
        assert_eq!(pod["dnsPolicy"], "ClusterFirstWithHostNet");
        assert_eq!(pod["containers"][0]["livenessProbe"], Value::Null);
    }
    assert_eq!(
        deployment(spec, Component::WorkWebhook, 1)["strategy"],
        Value::Null
    );
}

#[test]
fn the_first_grpc_exposure_decides_the_type_of_the_service() {
    let spec = json!({"serverConfiguration": {"endpointsExposure": [
        {"protocol": "https", "https": {"type": "hostname"}},
        {"protocol": "grpc", "grpc": {"type": "loadBalancer"}},
        {"protocol": "grpc", "grpc": {"type": "hostname"}},
    ]}});
    let service = json!(with_spec(spec, services::for_pods)[0].object().spec);
    assert_eq!(service["type"], "LoadBalancer");
    assert_eq!(
        service["ports"],
        json!([{"port": 443, "targetPort": 8090, "protocol": "TCP"}])
    );
}
