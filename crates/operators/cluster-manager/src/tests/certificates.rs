//! The CA, the bundle and the serving certificates.

use std::time::Duration;

use serde_json::{Value, json};

use super::{fixtures::*, hub::*, pki};

/// Runs the operator, and returns the Secret, whose data must no longer be `old`.
#[track_caller]
fn replaced(hub: &Hub, name: &str, old: &Value) -> Value {
    hub.run();
    let new = hub.objects("Secret").get(name);
    assert_ne!(new["data"], *old);
    new
}

#[test]
fn scenario_13_a_deleted_or_ageing_serving_certificate_is_replaced() {
    let hub = Hub::ready();
    let secrets = hub.objects("Secret");
    let old = secrets.get(WORK_CERTIFICATE);
    secrets.delete(WORK_CERTIFICATE);
    let new = replaced(&hub, WORK_CERTIFICATE, &old["data"]);
    pki::verify(&new, &hub.bundle(), WORK_HOST).unwrap();

    let ca = pki::RsaCa::new();
    secrets.patch("signer-secret", json!({"data": ca.signer_data()}));
    hub.run();
    assert!(hub.bundle().starts_with(&ca.pem()), "the CA to be trusted");
    let young = ca.serving_data(&[WORK_HOST.into()], pki::DAY * 23);
    secrets.patch(WORK_CERTIFICATE, json!({"data": young}));
    hub.run();
    assert_eq!(secrets.get(WORK_CERTIFICATE)["data"], young);

    // It is due in a day, when nothing but a timer wakes the hub.
    assert_eq!(hub.due_after(pki::DAY + Duration::from_mins(1)), [NAME]);
    let ageing = ca.serving_data(&[WORK_HOST.into()], pki::DAY * 24 + Duration::from_mins(1));
    secrets.patch(WORK_CERTIFICATE, json!({"data": ageing}));
    let new = replaced(&hub, WORK_CERTIFICATE, &ageing);
    pki::verify(&new, &ca.pem(), WORK_HOST).unwrap();
}

#[test]
fn scenario_14_a_new_ca_joins_the_old_one_everywhere_and_replaces_no_leaf() {
    let hub = Hub::ready();
    let secrets = hub.objects("Secret");
    let unchanged = || {
        let mut objects = secrets.list();
        objects.retain(|secret| name(secret).ends_with("-serving-cert"));
        objects.extend(hub.deployments());
        objects
    };
    let (before, old) = (unchanged(), secrets.get("signer-secret"));

    secrets.delete("signer-secret");
    let new = replaced(&hub, "signer-secret", &old["data"]);
    let both = [new, old]
        .map(|signer| pki::decode(&signer["data"]["tls.crt"]))
        .concat();
    hub.run();
    assert!(hub.bundle().starts_with(&both), "both CAs in the bundle");

    let expected = pki::encode(hub.bundle());
    for crd in CONVERTED {
        let pointer = "/spec/conversion/webhook/clientConfig/caBundle";
        hub.run();
        hub.objects(CRD)
            .assert_field(crd, pointer, expected.clone());
    }
    hub.run();
    assert_eq!(
        {
            let all = [hub.objects(VALIDATING).list(), hub.objects(MUTATING).list()];
            let bundles = all
                .iter()
                .flatten()
                .map(|c| c["webhooks"][0]["clientConfig"]["caBundle"].clone());
            bundles.collect::<Vec<_>>()
        },
        vec![expected; 4],
        "the webhooks' bundles"
    );
    assert_eq!(unchanged(), before);
}

#[test]
fn the_grpc_certificate_is_issued_once_the_load_balancer_has_an_address() {
    let hub = Hub::ready();
    let exposed = |type_: &str| {
        let endpoint = json!({"type": type_, "loadBalancer": {"host": "grpc.example"}});
        json!({
            "registrationConfiguration": {"registrationDrivers": [{"authType": "grpc"}]},
            "serverConfiguration": {"endpointsExposure": [{"protocol": "grpc", "grpc": endpoint}]},
        })
    };
    let (secrets, services) = (hub.objects("Secret"), hub.objects("Service"));
    let (secret, service) = ("grpc-server-serving-cert", "cluster-manager-grpc-server");
    hub.configure(exposed("loadBalancer"));
    assert_eq!(secrets.find(secret), None);

    services.patch_status(
        service,
        json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.9"}]}}),
    );
    hub.run();
    let issued = secrets.get(secret);
    for host in [
        "127.0.0.9",
        "grpc.example",
        &format!("{service}.{NAMESPACE}.svc"),
    ] {
        pki::verify(&issued, &hub.bundle(), host).unwrap();
    }

    hub.configure(exposed("hostname"));
    assert_eq!(services.get(service)["spec"]["type"], "ClusterIP");
    pki::verify(&secrets.get(secret), &hub.bundle(), "127.0.0.9").unwrap_err();
}
