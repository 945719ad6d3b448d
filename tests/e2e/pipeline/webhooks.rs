//! Which objects the API server sends to an operator's webhooks.

use clap::Parser;
use knockon_sandbox::crd::{Scope, StandIn};
use knockon_sdk::{Input, Kind, ManifestOptions, Operator, Selector};
use kube::api::{DynamicObject, PostParams};
use serde_json::{Value, json};

use super::targets::shared_stack;
use crate::support::eventually;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: ManifestOptions,
}

#[tokio::test]
async fn webhooks_that_are_down_refuse_only_primaries() {
    let stack = shared_stack().await;
    let (group, here) = ("gated.knockon.dev", stack.namespace());
    let crd = StandIn::new(group, "v1", "Gate", "gates", Scope::Namespaced).crd();
    stack.install_crds([crd]).await;
    let kind = Kind::<DynamicObject>::namespaced("gated.knockon.dev/v1", "Gate", "gates");
    let primaries = Input::of(kind)
        .namespaces([here])
        .names(["a", "b"])
        .labels(Selector::from_iter([("gated", "yes")]));
    let operator = Operator::named("gated", "1", primaries)
        .mutate(async |request| Ok(request.object))
        .validate(async |_| Ok(Vec::new()))
        .reconcile(async |_, _| Ok(()));

    let down = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", down.local_addr().unwrap());
    tokio::spawn(async move { while down.accept().await.is_ok() {} });
    let flags = Flags::parse_from(["manifests", "--webhook-url", &url]);
    let yaml = knockon_sdk::manifests(&[operator], &flags.options).unwrap();
    for object in serde_saphyr::from_str_multiple::<Value, Vec<_>>(&yaml).unwrap() {
        if object["webhooks"].is_array() {
            stack.apply(object).await;
        }
    }

    let refusal = async |namespace: &str, metadata: Value| {
        let gates = stack.objects("gated.knockon.dev/v1", "Gate");
        let gate = serde_json::from_value(gates.typed(json!({"metadata": metadata}))).unwrap();
        let dry_run = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        let api = gates.in_namespace(namespace).api().await;
        let created = api.create(&dry_run, &gate).await;
        created.err().map(|error| error.to_string())
    };
    let labels = json!({"gated": "yes"});
    let primary = json!({"name": "b", "labels": labels});
    let refused = eventually("a refusal", async || refusal(here, primary.clone()).await).await;
    assert!(refused.contains("failed calling webhook"), "{refused}");
    for (namespace, metadata) in [
        ("default", primary),
        (here, json!({"name": "b"})),
        (here, json!({"name": "c", "labels": labels})),
        (here, json!({"generateName": "b", "labels": labels})),
    ] {
        let refusal = refusal(namespace, metadata.clone()).await;
        assert_eq!(refusal, None, "{metadata} in {namespace}");
    }
}
