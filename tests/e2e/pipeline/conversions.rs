//! A CRD with two versions, and the webhook between them.

use clap::Parser;
use knockon_sandbox::{
    Port,
    crd::{Scope, StandIn},
};
use knockon_sdk::{ManifestOptions, Operator};
use serde_json::{Value, json};

use super::{
    scripted::{Script, launch},
    targets::shared_stack,
};
use crate::support::eventually;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: ManifestOptions,
}

fn operator(script: &Script<'_>) -> Operator {
    let mut crd = StandIn::new(
        "converted.knockon.dev",
        "v1",
        "Disk",
        "disks",
        Scope::Namespaced,
    )
    .crd();
    let mut second = crd.spec.versions[0].clone();
    (second.name, second.storage) = ("v2".into(), false);
    crd.spec.versions.push(second);
    let declaration = script
        .declaration()
        .crd_with_conversion(crd, |mut disk, version| {
            let (from, to) = if version == "v2" {
                ("gb", "size")
            } else {
                ("size", "gb")
            };
            disk.data["spec"] = json!({to: disk.data["spec"][from]});
            Ok(disk)
        });
    declaration.reconcile(async |_, _| Ok(()))
}

#[tokio::test]
async fn an_object_written_in_one_version_is_read_in_the_other() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let certificates = stack.dir().join("conversion");
    knockon_local::write_loopback_certificate(&certificates).unwrap();
    let port = Port::reserve(stack.dir(), "conversion").unwrap();
    let (address, dir) = (port.address(), certificates.display());
    let serving = [
        format!("--webhook-address={address}"),
        format!("--webhook-cert-dir={dir}"),
    ];
    launch(
        &stack,
        script.name(),
        operator(&script),
        &[&serving[0], &serving[1]],
    )
    .await;
    eventually("the webhook's port", async || {
        tokio::net::TcpStream::connect(address).await.is_ok()
    })
    .await;

    let (url, ca) = (
        format!("--webhook-url=https://{address}"),
        format!("--webhook-ca-file={dir}/tls.crt"),
    );
    let flags = Flags::parse_from(["manifests", &url, &ca]);
    let yaml = knockon_sdk::manifests(&[operator(&script)], &flags.options).unwrap();
    let mut documents: Vec<Value> = serde_saphyr::from_str_multiple(&yaml).unwrap();
    documents[0]["spec"]["conversion"]["webhook"]["clientConfig"]["service"] = Value::Null;
    let crds = stack.objects("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    crds.patch(
        "disks.converted.knockon.dev",
        json!({"spec": documents[0]["spec"].take()}),
    )
    .await;

    let [old, new] =
        ["v1", "v2"].map(|it| stack.objects(&format!("converted.knockon.dev/{it}"), "Disk"));
    new.create(json!({"metadata": {"name": "a"}, "spec": {"size": 3}}))
        .await;
    assert_eq!(old.get("a").await["spec"], json!({"gb": 3}));
    assert_eq!(new.get("a").await["spec"], json!({"size": 3}));

    // The webhook ends with this test, and the cluster goes on.
    crds.delete("disks.converted.knockon.dev").await;
    crds.wait_until_gone("disks.converted.knockon.dev").await;
}
