//! Hosted mode, with a second API server as the hub. Nothing here writes an object that the
//! webhooks cover, so their addresses are never called.

use knockon_sandbox::{Cluster, ScratchDir};
use serde_json::{Value, json};

use super::{hub::*, pki};
use crate::support::{Stack, eventually, eventually_eq};

const HOSTED: &str = "hosted-hub";

fn spec(work_address: &str) -> Value {
    json!({"deployOption": {"mode": "Hosted", "hosted": {
        "registrationWebhookConfiguration": {"address": "localhost"},
        "workWebhookConfiguration": {"address": work_address, "port": 31443},
    }}})
}

/// Who the hub takes a pod for that mounts this Secret.
async fn identity(hub: &Hub, secret: &Value) -> String {
    let (kubeconfig, token) = (
        hub.stack.dir().join("pod-kubeconfig"),
        hub.stack.dir().join("pod-token"),
    );
    std::fs::write(&token, pki::decode(&secret["data"]["token"])).unwrap();
    let text = pki::decode(&secret["data"]["kubeconfig"]);
    std::fs::write(
        &kubeconfig,
        text.replace("/var/run/secrets/hub/token", token.to_str().unwrap()),
    )
    .unwrap();
    let whoami = [
        "auth",
        "whoami",
        "-o=jsonpath={.status.userInfo.username}",
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
    ];
    hub.stack.kubectl(&whoami).await
}

#[tokio::test]
#[expect(clippy::too_many_lines, reason = "one hub's whole life")]
async fn a_hosted_hub_is_installed_repaired_and_removed_across_two_clusters() {
    let dir = ScratchDir::new().unwrap();
    let (stack, second) = tokio::join!(Stack::start(), Cluster::start(dir.path()));
    let (mut hub, second) = (Hub::on(stack), second.unwrap());
    (hub.name, hub.namespace) = (HOSTED, HOSTED);
    let client = second.client().await.unwrap();
    let remote = |kind| objects_of(&client, kind).in_namespace(HOSTED);
    let flags = [
        "--enable-sync-labels",
        "--hosted-poll-interval=1s",
        &write_crds(hub.stack.dir()),
    ];
    hub.stack.run_operator(OPERATOR, &flags).await;

    hub.set(json!({}), json!({"deployOption": {"mode": "Hosted"}}))
        .await;
    let condition = hub.condition("Applied", "False").await;
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .contains("external-hub-kubeconfig")
    );
    let kubeconfig = pki::encode(std::fs::read(second.kubeconfig()).unwrap());
    let secrets = hub.objects("Secret");
    secrets.create(json!({"metadata": {"name": "external-hub-kubeconfig"}, "data": {"kubeconfig": kubeconfig}})).await;
    eventually("the missing address to be named", async || {
        hub.status()
            .await
            .to_string()
            .contains("workWebhookConfiguration.address")
    })
    .await;
    hub.set(json!({"team": "a"}), spec("192.0.2.10")).await;
    hub.roll_out().await;

    let kinds = |objects: Vec<Value>| {
        let mut kinds: Vec<_> = objects
            .iter()
            .map(|object| object["kind"].clone())
            .collect();
        kinds.dedup();
        kinds
    };
    assert_eq!(
        kinds(hub.inventory().await),
        ["Namespace", "ConfigMap", "Secret", "Deployment"]
    );
    let on_hub = [
        "Namespace",
        CRD,
        "ServiceAccount",
        "ClusterRole",
        "ClusterRoleBinding",
        "Service",
        VALIDATING,
        MUTATING,
    ];
    assert_eq!(kinds(labelled(&client, "team=a").await), on_hub);

    let (registration, work) = (
        "cluster-manager-registration-webhook",
        "cluster-manager-work-webhook",
    );
    let services = remote("Service").list("").await;
    assert_eq!(
        services.iter().map(name).collect::<Vec<_>>(),
        [registration, work]
    );
    assert_eq!(services[0]["spec"]["externalName"], "localhost");
    assert_eq!(services[1]["spec"]["selector"], Value::Null);
    let subset = json!({"addresses": [{"ip": "192.0.2.10"}], "ports": [{"name": "tls", "port": 31443, "protocol": "TCP"}]});
    assert_eq!(
        remote("Endpoints").get(work).await["subsets"],
        json!([subset])
    );
    let called = remote(VALIDATING).get(WORK_VALIDATOR).await["webhooks"][0]["clientConfig"].take();
    assert_eq!(
        called["service"]["port"],
        services[1]["spec"]["ports"][0]["port"]
    );
    let certificate = secrets.get("work-webhook-serving-cert").await;
    pki::verify(
        &certificate,
        &pki::decode(&called["caBundle"]),
        &format!("{work}.{HOSTED}.svc"),
    )
    .unwrap();

    for deployment in hub.deployments().await {
        let pod = &deployment["spec"]["template"]["spec"];
        assert_eq!(
            (&deployment["spec"]["replicas"], &pod["serviceAccountName"]),
            (&json!(1), &Value::Null)
        );
        let argument = json!("--kubeconfig=/var/run/secrets/hub/kubeconfig");
        let reaches_hub = items(&pod["containers"][0]["args"]).contains(&argument);
        assert_eq!(reaches_hub, !name(&deployment).ends_with("addon-webhook"));
    }
    let credentials = "work-webhook-sa-kubeconfig";
    let first = secrets.get(credentials).await;
    let account = "system:serviceaccount:hosted-hub:work-webhook-sa";
    assert_eq!(identity(&hub, &first).await, account);

    hub.pass().await;
    let (audit, before) = (hub.stack.audit(), labelled(&client, "team=a").await);
    hub.pass().await;
    assert_eq!(audit.writes(OPERATOR), []);
    assert_eq!(labelled(&client, "team=a").await, before);

    // Only the poll can find this. The new account needs a new token.
    remote("ServiceAccount").delete("work-webhook-sa").await;
    let renewed = eventually("a new token", async || {
        Some(secrets.get(credentials).await).filter(|secret| secret["data"] != first["data"])
    })
    .await;
    assert_eq!(identity(&hub, &renewed).await, account);

    hub.set(json!({}), spec("localhost")).await;
    remote("Service")
        .wait_for(work, "/spec/type", json!("ExternalName"))
        .await;
    remote("Endpoints").wait_until_gone(work).await;
    eventually_eq("what keeps the label", [].into(), async || {
        ids(&labelled(&client, "team").await)
    })
    .await;

    hub.managers().delete(HOSTED).await;
    hub.managers().wait_until_gone(HOSTED).await;
    for client in [client.clone(), hub.stack.client()] {
        eventually_eq("what is left", [].into(), async || {
            ids(&labelled(&client, CREATED_BY).await)
        })
        .await;
    }
}

#[tokio::test]
async fn deleting_a_hosted_hub_that_never_was_spares_the_namespace_of_its_name() {
    let stack = Stack::start().await;
    stack.run_operator(OPERATOR, &[]).await;
    let (name, managers) = (
        stack.namespace(),
        objects_of(&stack.client(), "ClusterManager"),
    );
    managers
        .create(json!({"metadata": {"name": name}, "spec": {"deployOption": {"mode": "Hosted"}}}))
        .await;
    managers.wait_for_condition(name, "Applied", "False").await;

    managers.delete(name).await;
    managers.wait_until_gone(name).await;
    let namespace = stack.objects("v1", "Namespace").get(name).await;
    assert_eq!(namespace["status"]["phase"], "Active");
}
