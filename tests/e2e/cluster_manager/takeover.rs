//! Starting on a hub that another operator made.

use serde_json::{Value, json};

use super::{
    hub::*,
    pki::{self, RsaCa},
};
use crate::{
    plan::trial::trial,
    support::{Stack, eventually, eventually_eq},
};

/// Higher than Knockon's version, as every recent release is.
const OCM_RELEASE: &str = "1.1.0";

/// Creates `objects` under another field manager, with RSA certificates in place of theirs.
async fn install_as_predecessor(hub: &Hub, objects: Vec<Value>, ca: &RsaCa) {
    for mut object in objects {
        let service = |name: &str| format!("{NAME}-{name}.{NAMESPACE}.svc");
        let data = match name(&object) {
            "signer-secret" => Some(ca.signer_data()),
            "ca-bundle-configmap" => Some(json!({"ca-bundle.crt": ca.pem()})),
            PULL_SECRET => Some(json!({".dockerconfigjson": pki::encode(r#"{"auths":{}}"#)})),
            "placement-debug-serving-cert" => Some(ca.serving_data(
                &[
                    service("placement"),
                    service("placement") + ".cluster.local",
                ],
                pki::DAY * 10,
            )),
            other => other
                .strip_suffix("-serving-cert")
                .map(|server| ca.serving_data(&[service(server)], pki::DAY * 10)),
        };
        if let Some(data) = data {
            object["data"] = data;
        }
        if object["kind"] == CRD {
            object["metadata"]["annotations"][CRD_VERSION] = json!(OCM_RELEASE);
        }
        for holder in ["/webhooks/0", "/spec/conversion/webhook"] {
            if let Some(bundle) = object.pointer_mut(&format!("{holder}/clientConfig/caBundle")) {
                *bundle = pki::encode(ca.pem());
            }
        }
        let objects = hub.objects(object["kind"].as_str().unwrap());
        objects.create(object).await;
    }
    for deployment in hub.deployments().await {
        hub.report_ready(&deployment).await;
    }
}

/// The ClusterManager must exist, labelled `team`, and `start` must start the operator.
pub async fn take_over(hub: &Hub, objects: Vec<Value>, start: impl AsyncFnOnce()) {
    let ca = RsaCa::new();
    install_as_predecessor(hub, objects, &ca).await;
    let untouched = async || -> Vec<Value> {
        let all = [
            hub.deployments().await,
            hub.objects("Secret").list("").await,
            hub.objects("Service").list("").await,
        ];
        let essence = |o: &Value| {
            json!([
                o["metadata"]["uid"],
                o["metadata"]["generation"],
                o["spec"],
                o["data"]
            ])
        };
        all.iter().flatten().map(essence).collect()
    };
    let before = untouched().await;

    start().await;
    hub.condition("Applied", "True").await;
    hub.pass().await;
    assert_eq!(untouched().await, before);
    assert_eq!(bundle(hub).await, ca.pem());
    hub.condition("Progressing", "False").await;
    let audit = hub.stack.audit();
    hub.pass().await;
    assert_eq!(audit.writes(OPERATOR), []);

    hub.objects("Secret").delete(WORK_CERTIFICATE).await;
    let renewed = hub
        .objects("Secret")
        .wait_until_present(WORK_CERTIFICATE)
        .await;
    pki::verify(&renewed, &ca.pem(), WORK_HOST).unwrap();

    hub.objects("Secret").delete("signer-secret").await;
    let both = eventually("a second CA", async || {
        Some(bundle(hub).await).filter(|bundle| *bundle != ca.pem())
    })
    .await;
    for crd in CONVERTED {
        let pointer = "/spec/conversion/webhook/clientConfig/caBundle";
        hub.objects(CRD)
            .wait_for(crd, pointer, pki::encode(&both))
            .await;
    }

    let foreign = json!({"metadata": {"labels": {"foreign": "yes"}}});
    hub.objects("Namespace").patch(NAMESPACE, foreign).await;
    hub.managers()
        .patch(NAME, json!({"metadata": {"labels": {"team": null}}}))
        .await;
    eventually_eq("what keeps the label", [].into(), async || {
        ids(&labelled(&hub.stack.client(), "team").await)
    })
    .await;
    hub.every_deployment("no label", |spec| {
        spec["template"]["metadata"]["labels"]["team"].is_null()
    })
    .await;
    assert_eq!(
        hub.objects("Namespace").get(NAMESPACE).await["metadata"]["labels"]["foreign"],
        "yes"
    );
}

fn full_spec() -> Value {
    let mut spec = everything();
    spec["nodePlacement"] = json!({"nodeSelector": {"infra": ""}});
    spec
}

/// Turns everything on, and returns the hub's objects without what ties them to their cluster.
pub async fn export(hub: &Hub) -> Vec<Value> {
    hub.set(json!({"team": "a"}), full_spec()).await;
    hub.roll_out().await;
    let mut objects = hub.inventory().await;
    for object in &mut objects {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| {
            ["name", "namespace", "labels", "annotations"].contains(&field.as_str())
        });
        if let Some(Value::Object(spec)) = object.get_mut("spec") {
            spec.retain(|field, _| !field.starts_with("clusterIP"));
        }
    }
    objects
}

pub async fn a_takeover_rolls_nothing_keeps_the_certificates_and_owns_what_was_there(
    objects: Vec<Value>,
) {
    let hub = Hub::on(Stack::start().await);
    let flags = ["--enable-sync-labels"];
    hub.stack.install_operator(OPERATOR, &flags).await;
    hub.set(json!({"team": "a"}), full_spec()).await;
    take_over(&hub, objects, async || {
        let tried = trial(&hub.stack, OPERATOR, &[flags[0], "-o", "json"]).await;
        let plan = tried.plan();
        let written: Vec<_> = plan.changes().map(|it| &it.object.type_.resource).collect();
        assert!(
            plan.complete && written == ["clustermanagers"],
            "{tried:#?}"
        );
        hub.stack.start_operator(OPERATOR, &flags).await;
    })
    .await;

    hub.configure(json!({})).await;
    hub.every_deployment("the predecessor's fields to go", |spec| {
        let pod = &spec["template"]["spec"];
        pod["nodeSelector"].is_null()
            && items(&pod["containers"]).len() == 1
            && items(&pod["volumes"]).len() == 1
    })
    .await;
}
