use std::time::Duration;

use serde_json::{Value, json};

use super::{hub::*, pki};
use crate::support::{eventually, eventually_eq};

pub const WORK_CERTIFICATE: &str = "work-webhook-serving-cert";
pub const WORK_HOST: &str = "cluster-manager-work-webhook.open-cluster-management-hub.svc";

pub async fn bundle(hub: &Hub) -> String {
    let config_map = hub.objects("ConfigMap").get("ca-bundle-configmap").await;
    config_map["data"]["ca-bundle.crt"]
        .as_str()
        .unwrap()
        .to_owned()
}

async fn wait_until_replaced(hub: &Hub, name: &str, old: &Value) -> Value {
    eventually(&format!("a new {name}"), async || {
        hub.objects("Secret")
            .find(name)
            .await
            .filter(|new| new["data"] != *old)
    })
    .await
}

#[tokio::test]
async fn scenario_13_a_deleted_or_ageing_serving_certificate_is_replaced() {
    let hub = Hub::ready().await;
    let secrets = hub.objects("Secret");
    let old = secrets.get(WORK_CERTIFICATE).await;
    secrets.delete(WORK_CERTIFICATE).await;
    let new = wait_until_replaced(&hub, WORK_CERTIFICATE, &old["data"]).await;
    pki::verify(&new, &bundle(&hub).await, WORK_HOST).unwrap();

    let ca = pki::RsaCa::new();
    secrets
        .patch("signer-secret", json!({"data": ca.signer_data()}))
        .await;
    eventually("the CA to be trusted", async || {
        bundle(&hub).await.starts_with(&ca.pem())
    })
    .await;
    let young = ca.serving_data(&[WORK_HOST.into()], pki::DAY * 23);
    secrets
        .patch(WORK_CERTIFICATE, json!({"data": young}))
        .await;
    hub.pass().await;
    assert_eq!(secrets.get(WORK_CERTIFICATE).await["data"], young);

    // Not due yet when it is written, so only the timer can replace it.
    let almost_due = (pki::DAY * 24).saturating_sub(Duration::from_secs(5));
    let ageing = ca.serving_data(&[WORK_HOST.into()], almost_due);
    secrets
        .patch(WORK_CERTIFICATE, json!({"data": ageing}))
        .await;
    let new = wait_until_replaced(&hub, WORK_CERTIFICATE, &ageing).await;
    pki::verify(&new, &ca.pem(), WORK_HOST).unwrap();
}

#[tokio::test]
async fn scenario_14_a_new_ca_joins_the_old_one_everywhere_and_replaces_no_leaf() {
    let hub = Hub::ready().await;
    let secrets = hub.objects("Secret");
    let unchanged = async || {
        let mut objects = secrets.list("").await;
        objects.retain(|secret| name(secret).ends_with("-serving-cert"));
        objects.extend(hub.deployments().await);
        objects
    };
    let (before, old) = (unchanged().await, secrets.get("signer-secret").await);

    secrets.delete("signer-secret").await;
    let new = wait_until_replaced(&hub, "signer-secret", &old["data"]).await;
    let both = [new, old]
        .map(|signer| pki::decode(&signer["data"]["tls.crt"]))
        .concat();
    eventually("both CAs in the bundle", async || {
        bundle(&hub).await.starts_with(&both)
    })
    .await;

    let expected = pki::encode(bundle(&hub).await);
    for crd in CONVERTED {
        let pointer = "/spec/conversion/webhook/clientConfig/caBundle";
        hub.objects(CRD)
            .wait_for(crd, pointer, expected.clone())
            .await;
    }
    eventually_eq("the webhooks' bundles", vec![expected; 4], async || {
        let all = [
            hub.objects(VALIDATING).list("").await,
            hub.objects(MUTATING).list("").await,
        ];
        let bundles = all
            .iter()
            .flatten()
            .map(|c| c["webhooks"][0]["clientConfig"]["caBundle"].clone());
        bundles.collect::<Vec<_>>()
    })
    .await;
    assert_eq!(unchanged().await, before);
}

#[tokio::test]
async fn the_grpc_certificate_is_issued_once_the_load_balancer_has_an_address() {
    let hub = Hub::ready().await;
    let exposed = |type_: &str| {
        let endpoint = json!({"type": type_, "loadBalancer": {"host": "grpc.example"}});
        json!({
            "registrationConfiguration": {"registrationDrivers": [{"authType": "grpc"}]},
            "serverConfiguration": {"endpointsExposure": [{"protocol": "grpc", "grpc": endpoint}]},
        })
    };
    let (secrets, services) = (hub.objects("Secret"), hub.objects("Service"));
    let (secret, service) = ("grpc-server-serving-cert", "cluster-manager-grpc-server");
    hub.configure(exposed("loadBalancer")).await;
    assert_eq!(secrets.find(secret).await, None);

    services
        .patch_status(
            service,
            json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.9"}]}}),
        )
        .await;
    let issued = secrets.wait_until_present(secret).await;
    for host in [
        "127.0.0.9",
        "grpc.example",
        &format!("{service}.{NAMESPACE}.svc"),
    ] {
        pki::verify(&issued, &bundle(&hub).await, host).unwrap();
    }

    hub.configure(exposed("hostname")).await;
    assert_eq!(services.get(service).await["spec"]["type"], "ClusterIP");
    pki::verify(&secrets.get(secret).await, &bundle(&hub).await, "127.0.0.9").unwrap_err();
}
