//! Upstream's samples, under upstream's OperatorPolicy CRD and OLM's real CRDs.

use serde_json::{Value, json};

use super::case::{API_VERSION, Case, OPERATOR, shared_stack};
use super::olm::Olm;
use super::status::*;
use crate::support::{Stack, read_yaml, upstream};

/// The namespace that the samples name.
const SAMPLE_NAMESPACE: &str = "operator-policy-testns";
const POLICY_CRD: &str =
    "operator-policy/crds/policy.open-cluster-management.io_operatorpolicies.yaml";

async fn real_case() -> Case {
    let stack = Stack::shared("operator-policy-conformance", async |stack| {
        stack
            .install_crds(read_yaml(&upstream("operator-policy/crds")))
            .await;
        stack.install_stand_ins(OPERATOR).await;
        stack.create_namespace("olm").await;
        stack
            .run_operator(OPERATOR, &["--poll-interval", "1h"])
            .await
    });
    Case::within(stack.await)
}

fn samples(kind: &str) -> Vec<Value> {
    let mut samples = read_yaml(&upstream("operator-policy/samples"));
    samples.retain(|sample| sample["kind"] == kind);
    assert!(!samples.is_empty());
    samples
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn every_sample_ends_up_compliant() {
    for sample in samples("OperatorPolicy") {
        eprintln!("sample {}", sample["metadata"]["name"]);
        play(&sample).await;
    }
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn olms_schema_takes_a_fractional_quantity_and_names_what_it_refuses() {
    let case = real_case().await;
    let config = json!({"Resources": {"requests": {"cpu": 0.5}}});
    case.enforce(json!({"subscription": {"config": config}}))
        .await;
    case.olm
        .wait_for_spec("config/resources/requests/cpu", json!("500m"))
        .await;

    // The second edit brings in a Secret, beside which the API server's words are withheld.
    let secret = format!(
        "{{{{ lookup `v1` `Secret` `{}` `any` }}}}",
        case.stack.namespace()
    );
    let mount = json!({"config": {"volumeMounts": [{"name": "a"}]}});
    for (change, field) in [
        (mount, "spec.config.volumeMounts[0].mountPath"),
        (
            json!({"startingCSV": secret}),
            "spec.subscription.config.volumeMounts[0].mountPath",
        ),
    ] {
        case.edit(Value::from_iter([("subscription", change)]))
            .await;
        case.until(field, |status| status.message(SUBSCRIPTION).contains(field))
            .await;
    }
}

/// Runs a sample as written, but in a namespace of its own, and then enforces it.
async fn play(sample: &Value) {
    let mut case = real_case().await;
    let namespace = case.olm.namespace.clone();
    let sample: Value =
        serde_json::from_str(&sample.to_string().replace(SAMPLE_NAMESPACE, &namespace)).unwrap();
    let (name, spec) = (text(&sample["metadata"]["name"]), &sample["spec"]);
    let wanted = &spec["subscription"];
    let source = wanted["source"].as_str().unwrap_or("operatorhubio-catalog");
    let version = spec["versions"][0]
        .as_str()
        .or(wanted["startingCSV"].as_str())
        .unwrap_or("v1");

    case.olm = Olm::new(&case.stack, &namespace, text(&wanted["name"]));
    case.olm.catalog_namespace = "olm".into();
    let olm = &case.olm;
    case.stack.create_namespace(&namespace).await;
    for config in samples("ConfigMap") {
        case.stack
            .objects("v1", "ConfigMap")
            .in_namespace(&namespace)
            .apply(config)
            .await;
    }
    olm.serve_catalog_named(source).await;
    let suggestion =
        json!({"annotations": {"operatorframework.io/suggested-namespace": namespace}});
    olm.publish(json!({"catalogSource": source, "channels": [{"name": "stable", "currentCSVDesc": suggestion}]})).await;

    let is_musthave = spec["complianceType"] == "musthave";
    if !is_musthave {
        olm.create_default_group().await;
        olm.subscribe(json!({"source": source})).await;
        olm.install(version).await;
        olm.create_crd().await;
    }
    case.policies.create(sample.clone()).await;
    case.expect_of(name, &[VALIDATED, NON_COMPLIANT]).await;
    if spec["remediationAction"] == "inform" {
        case.assert_olm_untouched();
        case.policies
            .patch(name, json!({"spec": {"remediationAction": "enforce"}}))
            .await;
    }

    if is_musthave {
        install(&case, name, version).await;
        assert_carries(olm, spec).await;
    } else {
        let gone = [
            (SUBSCRIPTION, "True SubscriptionNotPresent"),
            (CRD, "True RelevantCRDNotFound"),
            COMPLIANT,
        ];
        case.expect_of(name, &gone).await;
        for objects in [olm.groups(), olm.subscriptions(), olm.csvs()] {
            assert_eq!(objects.list("").await, [Value::Null; 0]);
        }
    }
    let last = case.events().await.pop().unwrap();
    assert_eq!(
        (text(&last["type"]), text(&last["involvedObject"]["name"])),
        ("Normal", "parent-policy")
    );
}

async fn install(case: &Case, policy: &str, version: &str) {
    let olm = &case.olm;
    olm.resolve_to(version).await;
    olm.plan("plan-1", &[version], "RequiresApproval").await;
    olm.wait_for_approval("plan-1").await;
    olm.set_plan_phase("plan-1", "Complete").await;
    olm.install(version).await;
    let settled = [
        (GROUP, "True OperatorGroupMatches"),
        (SUBSCRIPTION, "True SubscriptionMatches"),
        COMPLIANT,
    ];
    case.expect_of(policy, &settled).await;
}

/// The Subscription and the group have what the policy's spec says.
async fn assert_carries(olm: &Olm, spec: &Value) {
    let subscription = &olm.subscription().await["spec"];
    let group = &olm.groups().list("").await[0]["spec"];
    let data = &samples("ConfigMap")[0]["data"];
    let is_template = |value: &Value| text(value).starts_with("{{");

    for (field, value) in spec["subscription"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(field, _)| *field != "namespace")
    {
        assert_eq!(
            &subscription[field],
            if is_template(value) {
                &data[field]
            } else {
                value
            }
        );
    }
    match &spec["operatorGroup"]["targetNamespaces"] {
        targets if is_template(targets) => {
            let expected: Value = serde_json::from_str(text(&data["namespaces"])).unwrap();
            assert_eq!(group["targetNamespaces"], expected);
        }
        targets => assert_eq!(group["targetNamespaces"], *targets),
    }
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn the_generated_crd_stores_every_sample_as_upstreams_does() {
    let (ours, theirs) = (shared_stack().await, real_case().await.stack);
    let dry_run = kube::api::PostParams {
        dry_run: true,
        field_manager: None,
    };
    for sample in samples("OperatorPolicy") {
        let sample = serde_json::from_value(sample).unwrap();
        let stored = async |stack: &Stack| {
            let policies = stack.objects(API_VERSION, "OperatorPolicy").api().await;
            policies.create(&dry_run, &sample).await.unwrap().data
        };
        assert_eq!(stored(&ours).await, stored(&theirs).await);
    }
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn the_generated_crd_has_upstreams_fields_and_labels() {
    let theirs = read_yaml(&upstream(POLICY_CRD)).remove(0);
    let crds = shared_stack()
        .await
        .objects("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let ours = crds.get(text(&theirs["metadata"]["name"])).await;
    assert_eq!(ours["metadata"]["labels"], theirs["metadata"]["labels"]);
    for part in ["spec", "status"] {
        let of = |crd: &Value| {
            fields(
                part,
                &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part],
            )
        };
        assert_eq!(of(&ours), of(&theirs));
    }
}

/// Each field's path and type.
fn fields(path: &str, schema: &Value) -> Vec<String> {
    let mut found = vec![format!("{path}: {}", schema["type"])];
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        found.extend(fields(&format!("{path}.{name}"), field));
    }
    found.extend(
        schema
            .get("items")
            .into_iter()
            .flat_map(|items| fields(&format!("{path}[]"), items)),
    );
    found.sort();
    found
}
