//! Cyborg joins an OpenStack control plane.

use std::process::Stdio;

use anyhow::{Result, bail, ensure};
use knockon_control_plane::catalogue::Catalogue;
use knockon_local::terminal::say;
use kube::{Api, api::DynamicObject};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::step::{DemoCluster, MANAGER, Step, apply, retry, show, until};
use crate::openstack::FakeOperators;

const API_VERSION: &str = "core.openstack.org/v1beta1";
const NAME: &str = "openstack";
const CHILDREN: [&str; 7] = [
    "Galera",
    "RabbitMq",
    "Memcached",
    "KeystoneAPI",
    "OpenStackClient",
    "PlacementAPI",
    "Cyborg",
];

pub(super) const STEP: Step = Step {
    title: "Cyborg joins an OpenStack control plane; the tour plays the other operators",
    operator: "control-plane",
    settings: &[],
    run: |cluster| Box::pin(run(cluster)),
    things_to_try: &[
        "kubectl get openstackcontrolplanes,cyborgs,routes,certificates",
        "kubectl delete cyborg cyborg && kubectl wait --for create cyborg/cyborg",
    ],
};

async fn run(cluster: &DemoCluster) -> Result<()> {
    let planes = cluster
        .objects(API_VERSION, "OpenStackControlPlane")
        .await?;
    let cyborgs = cluster
        .objects("cyborg.openstack.org/v1beta1", "Cyborg")
        .await?;
    let catalogue = Catalogue::openstack();
    let others = FakeOperators::new(
        cluster.client(),
        "default",
        catalogue
            .kinds()
            .filter(|kind| CHILDREN.contains(&kind.name)),
    );

    show("create a plane with Keystone", async || {
        apply(&planes, plane(false, false)).await?;
        become_ready(&planes, &others).await
    })
    .await?;
    show("enable Cyborg without Placement", async || {
        let Err(refusal) = apply(&planes, plane(true, false)).await else {
            bail!("the plane was accepted");
        };
        match refusal.downcast::<kube::Error>()? {
            kube::Error::Api(status) if status.message.contains("Placement") => {
                let causes = status.details.iter().flat_map(|details| &details.causes);
                Ok(format!(
                    "refused at {}",
                    causes.map(|cause| cause.field.as_str()).collect::<String>()
                ))
            }
            other => Err(other.into()),
        }
    })
    .await?;
    say("\n$ knockon plan -f -    # the plane, with Cyborg and Placement");
    retry("plan", async || {
        show_plan(cluster, &plane(true, true)).await
    })
    .await?;
    say("");

    show("enable Cyborg with Placement", async || {
        apply(&planes, plane(true, true)).await?;
        let cyborg = until(async || Ok(cyborgs.get_opt("cyborg").await?)).await?;
        Ok(format!(
            "a Cyborg with the plane's secret {}",
            cyborg.data["spec"]["secret"]
        ))
    })
    .await?;
    show("its operator creates two Services", async || {
        let url = until(async || {
            others.reconcile_once().await?;
            let cyborg = cyborgs.get("cyborg").await?;
            let url = cyborg
                .data
                .pointer("/spec/apiServiceTemplate/override/service/public/endpointURL");
            Ok(url.and_then(Value::as_str).map(String::from))
        })
        .await?;
        become_ready(&planes, &others).await?;
        Ok(format!("Ready at {url}"))
    })
    .await
}

async fn show_plan(cluster: &DemoCluster, manifest: &Value) -> Result<()> {
    let mut command = cluster.knockon(&["plan", "-f", "-", "--field-manager", MANAGER])?;
    let mut plan = command.stdin(Stdio::piped()).spawn()?;
    if let Some(mut input) = plan.stdin.take() {
        input.write_all(manifest.to_string().as_bytes()).await?;
    }
    let status = plan.wait().await?;
    // That is its code for differences.
    ensure!(status.code() == Some(1), "it ended with {status}");
    Ok(())
}

fn plane(cyborg: bool, placement: bool) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "OpenStackControlPlane",
        "metadata": {"name": NAME},
        "spec": {
            "secret": "passwords",
            "storageClass": "local",
            "galera": {"templates": {"openstack": {"storageRequest": "1Gi"}}},
            "rabbitmq": {"templates": {"rabbitmq": {}}},
            "memcached": {"templates": {"memcached": {}}},
            "keystone": {},
            "placement": {"enabled": placement},
            "cyborg": {"enabled": cyborg},
        },
    })
}

async fn become_ready(planes: &Api<DynamicObject>, others: &FakeOperators) -> Result<String> {
    until(async || {
        let is_idle = !others.reconcile_once().await?;
        let plane = planes.get(NAME).await?;
        let conditions = plane.data["status"]["conditions"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let is_ready = conditions
            .first()
            .is_some_and(|ready| ready["status"] == "True");
        let is_exposed = conditions
            .iter()
            .any(|condition| condition["type"] == "OpenStackControlPlaneExposeKeystoneAPIReady");
        Ok((is_idle && is_ready && is_exposed)
            .then(|| format!("Ready, with {} conditions", conditions.len())))
    })
    .await
}
