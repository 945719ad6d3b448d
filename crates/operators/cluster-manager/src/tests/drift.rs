//! What others may change.

use serde_json::{Value, json};

use super::{fixtures::*, hub::*};

#[test]
fn what_others_add_beside_the_hubs_content_stays() {
    let hub = Hub::ready();
    let (accounts, policies) = (hub.objects("ServiceAccount"), hub.objects("NetworkPolicy"));
    let (deployments, server) = (hub.objects("Deployment"), "cluster-manager-addon-webhook");
    let pull_secrets = json!([{"name": "injected"}]);
    accounts.patch("work-webhook-sa", json!({"imagePullSecrets": pull_secrets}));
    policies.create(json!({"metadata": {"name": "default-deny-all"}, "spec": {}}));
    let restart =
        json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "2020-01-01T00:00:00Z"}});
    deployments.patch(server, json!({"spec": {"template": {"metadata": restart}}}));
    let restarted = deployments.get(server)["spec"].take();

    hub.run();
    assert_eq!(
        accounts.get("work-webhook-sa")["imagePullSecrets"],
        pull_secrets
    );
    assert_eq!(deployments.get(server)["spec"], restarted);
    assert!(policies.find("default-deny-all").is_some());
}

#[test]
fn scenario_17_a_crd_of_a_higher_version_gets_the_labels_and_keeps_its_definition() {
    let hub = Hub::ready();
    let (crds, name) = (
        hub.objects(CRD),
        "placements.cluster.open-cluster-management.io",
    );
    let stamped = |version| json!({"annotations": {CRD_VERSION: version}});
    let edit = json!({"metadata": stamped("99.0.0"), "spec": {"names": {"shortNames": ["later"]}}});
    let mut later = crds.patch(name, edit);
    hub.set(json!({"team": "a"}), json!({}));
    hub.every_deployment("the label", |spec| {
        spec["template"]["metadata"]["labels"]["team"] == "a"
    });
    let now = crds.get(name);
    assert_eq!(
        now["metadata"]["annotations"],
        later["metadata"]["annotations"]
    );
    later["metadata"]["labels"]["team"] = json!("a");
    assert_eq!(now["metadata"]["labels"], later["metadata"]["labels"]);
    assert_eq!(now["spec"], later["spec"]);

    crds.patch(name, json!({"metadata": stamped("0.0.1")}));
    hub.run();
    let replaced = crds.assert_field(name, "/spec/names/shortNames", Value::Null);
    assert_eq!(
        replaced["metadata"]["annotations"][CRD_VERSION],
        env!("CARGO_PKG_VERSION")
    );
    assert_eq!(replaced["metadata"]["labels"]["team"], "a");
}
