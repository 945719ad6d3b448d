//! What GitOps tools and managed clusters ask of the chart.

use serde_json::{Value, json};

use super::helm::{container, find, flag, plan, render, render_with};

fn operators() -> Value {
    let enabled = json!({"enabled": true});
    json!({"example": enabled, "cluster-manager": enabled, "control-plane": enabled})
}

#[tokio::test]
async fn each_rendering_is_the_same_and_holds_nothing_whose_pruning_would_lose_data() {
    let values = json!({"operators": operators()});
    let objects = render(&values).await.unwrap();
    assert_eq!(objects, render(&values).await.unwrap());
    for kind in [
        "Secret",
        "CustomResourceDefinition",
        "APIService",
        "ValidatingWebhookConfiguration",
    ] {
        assert!(objects.iter().all(|it| it["kind"] != kind), "{kind}");
    }
    let namespace = find(&objects, "Namespace", "open-cluster-management");
    let options = &namespace["metadata"]["annotations"]["argocd.argoproj.io/sync-options"];
    assert_eq!(options, "Prune=false,Delete=false");
    assert!(!json!(objects).to_string().contains("system:authenticated"));
}

#[tokio::test]
async fn cert_manager_issues_each_certificate_and_the_registrar_only_reads_it() {
    let issuer = json!({"kind": "ClusterIssuer", "name": "internal"});
    let values = json!({"operators": operators(), "tls": {"issuerRef": issuer}});
    let objects = render(&values).await.unwrap();
    for server in ["nats", "indexer", "webhook"] {
        let secret = format!("knockon-{server}-tls");
        assert_eq!(
            find(&objects, "Certificate", &secret)["spec"]["secretName"],
            secret
        );
        assert_eq!(
            plan(&objects)["certificates"][server],
            json!({"secret": secret})
        );
    }
}

#[tokio::test]
async fn the_container_its_flag_and_its_policy_follow_a_port() {
    let indexer = json!({"hostNetwork": true, "ports": {"api": 9001}});
    let objects = render(&json!({"indexer": indexer})).await.unwrap();
    assert_eq!(
        flag(&objects, "knockon-indexer", "api-address"),
        "[::]:9001"
    );
    let ports = container(&objects, "knockon-indexer")["ports"].as_array();
    assert!(
        ports
            .unwrap()
            .contains(&json!({"name": "api", "containerPort": 9001}))
    );
    assert_eq!(
        find(&objects, "Service", "knockon-api")["spec"]["ports"][0]["targetPort"],
        "api"
    );
    let rules = find(&objects, "NetworkPolicy", "knockon-indexer")["spec"]["ingress"].as_array();
    assert!(rules.unwrap().contains(&json!({"ports": [{"port": 9001}]})));
}

#[tokio::test]
async fn openshift_is_left_to_assign_user_ids() {
    let flags = [
        "--set=image.repository=a",
        "--api-versions=security.openshift.io/v1",
    ];
    let has_ids = |objects: Vec<Value>| json!(objects).to_string().contains(":65532");
    assert!(has_ids(render_with(&json!({}), &flags[..1]).await.unwrap()));
    assert!(!has_ids(render_with(&json!({}), &flags).await.unwrap()));
}

#[tokio::test]
async fn namespaces_confine_an_operators_rights_inputs_and_webhooks() {
    let mut operators = operators();
    operators["control-plane"]["namespaces"] = json!(["a", "b"]);
    let objects = render(&json!({"operators": operators})).await.unwrap();
    for name in ["example", "control-plane", "openstack-client"] {
        let has_secrets = |kind, name: &str| {
            find(&objects, kind, name)["rules"]
                .to_string()
                .contains("secrets")
        };
        assert!(!has_secrets("ClusterRole", &format!("knockon-{name}")));
        assert!(has_secrets("Role", &format!("knockon-{name}:confined")));
    }
    let declared = &find(&objects, "OperatorInputs", "control-plane")["spec"];
    let namespaces = |resource: &str| {
        let mut inputs = declared["inputs"].as_array().unwrap().iter();
        inputs.find(|it| it["resource"] == resource).unwrap()["namespaces"].clone()
    };
    assert_eq!(declared["primary"]["namespaces"], json!(["a", "b"]));
    assert_eq!(namespaces("secrets"), json!(["a", "b"]));
    assert_eq!(namespaces("customresourcedefinitions"), Value::Null);
    let selector = &plan(&objects)["webhooks"][0]["webhooks"][0]["namespaceSelector"];
    assert_eq!(selector["matchExpressions"][0]["values"], json!(["a", "b"]));
}
