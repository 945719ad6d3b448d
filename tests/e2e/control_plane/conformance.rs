//! Upstream's samples, under upstream's CRDs.

use knockon_control_plane::catalogue::Catalogue;
use kube::api::{Patch, PatchParams, ValidationDirective};
use serde_json::{Value, json};

use super::{
    children::assert_images_are_the_versions,
    deployment::{Deployment, OPERATOR},
    everything,
    plane::{CREDENTIAL, Plane, without_admission},
};
use crate::support::{Stack, read_yaml, upstream};

async fn stack() -> Stack {
    Stack::shared("control-plane conformance", async |stack| {
        stack
            .install_crds(read_yaml(&upstream("control-plane/crds")))
            .await;
        Box::leak(Box::new(Deployment::new(
            stack,
            &Catalogue::openstack(),
            "1",
        )))
        .start(stack)
        .await
    })
    .await
}

/// The values that were filled into the samples for servers without webhooks.
fn strip_completions(spec: &mut Value) {
    let completions = json!({
        "glance": {"template": {"imageCache": null}},
        "barbican": {"template": {"serviceAccount": null}},
        "octavia": {"template": {"apacheContainerImage": null, "octaviaAPI": {"databaseInstance": null, "secret": null, "serviceAccount": null}}},
    });
    for (section, patch) in completions.as_object().unwrap() {
        if spec[section]["template"].is_object() {
            json_patch::merge(&mut spec[section], patch);
        }
    }
    if let Some(heat) = spec
        .pointer_mut("/heat/template")
        .and_then(Value::as_object_mut)
    {
        heat.retain(|key, value| key != "heatCfnAPI" || *value != json!({}));
    }
    for galera in spec["galera"]["templates"]
        .as_object_mut()
        .unwrap()
        .values_mut()
    {
        galera.as_object_mut().unwrap().remove("storageClass");
    }
    spec.as_object_mut()
        .unwrap()
        .retain(|_, section| !section.is_null());
}

async fn assert_conforms(stack: Stack, spec: &Value) -> Plane {
    let plane = Plane::create_in(stack, spec, None).await;
    plane.settle().await;
    assert_images_are_the_versions(&plane).await;
    let (stored, children) = (plane.get().await, plane.children().await);
    for (section, _) in stored["spec"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(section, value)| value["enabled"] == true && *section != "applicationCredential")
    {
        let group = [("dns", "network"), ("galera", "mariadb")]
            .iter()
            .find(|(name, _)| name == section)
            .map_or(section.as_str(), |(_, group)| group);
        assert!(
            children
                .iter()
                .any(|child| child["apiVersion"] == format!("{group}.openstack.org/v1beta1")),
            "{section} has no child"
        );
    }
    assert_strictly_valid(&plane).await;
    assert_eq!(plane.condition("FieldsIgnored").await, Value::Null);
    plane.assert_a_pass_writes_nothing().await;
    plane
}

/// The operator writes by server-side apply, which refuses a field that the CRD lacks. This
/// repeats each object under strict validation.
async fn assert_strictly_valid(plane: &Plane) {
    let strict = PatchParams {
        field_validation: Some(ValidationDirective::Strict),
        ..PatchParams::apply("strict").dry_run()
    };
    for kind in plane.kinds.iter().map(|kind| kind.name).chain([
        "Certificate",
        "Issuer",
        "Route",
        CREDENTIAL,
    ]) {
        let (objects, api) = (plane.objects(kind), plane.objects(kind).api().await);
        for object in objects.list("").await {
            let (metadata, name) = (
                &object["metadata"],
                object["metadata"]["name"].as_str().unwrap(),
            );
            let is_applied = |entry: &Value| {
                entry["manager"] == format!("knockon-{OPERATOR}") && entry["operation"] == "Apply"
            };
            assert!(
                metadata["managedFields"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(is_applied),
                "{kind} {name}"
            );
            let manifest = json!({"apiVersion": object["apiVersion"], "kind": kind, "metadata": {"name": name}, "spec": object["spec"]});
            api.patch(name, &strict, &Patch::Apply(manifest))
                .await
                .unwrap();
        }
    }
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn scenario_01_every_sample_settles() {
    let mut samples = read_yaml(&upstream("control-plane/samples"));
    samples.retain(|sample| sample["kind"] == "OpenStackControlPlane");
    assert_eq!(samples.len(), 6);
    for mut sample in samples {
        strip_completions(&mut sample["spec"]);
        assert_conforms(stack().await, &sample["spec"]).await;
    }
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn scenario_03_every_child_is_valid_without_a_template() {
    let on = json!({"enabled": true});
    let mut spec = everything(
        &json!({"applicationCredential": on, "galera": {"templates": {"openstack": {"storageClass": "local"}}}}),
    );
    for section in "placement glance cinder neutron nova heat ironic manila barbican octavia designate swift watcher cyborg".split(' ') {
        spec[section]["applicationCredential"] = on.clone();
    }
    spec["telemetry"]["applicationCredentialCeilometer"] = on;
    let plane = assert_conforms(without_admission(stack().await).await, &spec).await;
    assert_eq!(plane.names(CREDENTIAL).await.len(), 16);

    let mut sample = read_yaml(&upstream(
        "control-plane/samples/openstackdataplaneservice_cyborg.yaml",
    ))
    .remove(0);
    sample["metadata"]["name"] = json!("sample");
    let services = plane.objects("OpenStackDataPlaneService");
    assert_eq!(
        services.get("cyborg").await["spec"],
        services.create(sample).await["spec"]
    );
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn an_unknown_field_is_dropped_with_a_warning_until_the_crd_has_it() {
    let stack = Stack::start().await;
    stack
        .install_crds(
            read_yaml(&upstream("control-plane/crds"))
                .into_iter()
                .filter(|crd| crd["spec"]["group"] != "core.openstack.org"),
        )
        .await;
    let deployment = Deployment::new(&stack, &Catalogue::openstack(), "1");
    deployment.start(&stack).await;

    // The compact CRD lets anything into a template.
    let plane = assert_conforms(stack, &everything(&json!({}))).await;
    plane
        .edit(json!({
            "cyborg": {"template": {"replicaz": 2, "serviceUser": "other"}},
            "heat": {"template": {"heatEngine": {"override": {"service": {}}}}},
            "ovn": {"template": {"ovnNorthd": {"networkAttachment": "internalapi"}}},
        }))
        .await;
    plane.settle().await;
    let cyborgs = plane.objects("Cyborg");
    assert_eq!(cyborgs.get("cyborg").await["spec"]["serviceUser"], "other");
    let warning = plane.condition("FieldsIgnored").await["message"].take();
    let fields = "spec.ovn.template.ovnNorthd.networkAttachment, spec.heat.template.heatEngine.override, spec.cyborg.template.replicaz";
    assert!(warning.as_str().unwrap().ends_with(fields), "{warning}");
    let mut events = plane.stack.objects("v1", "Event").list("").await;
    events.retain(|event| event["type"] == "Warning" && event["message"] == warning);
    assert_eq!(events.len(), 1);
    plane.assert_a_pass_writes_nothing().await;

    let mut crd = read_yaml(&upstream(
        "control-plane/crds/cyborg.openstack.org_cyborgs.yaml",
    ))
    .remove(0);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["replicaz"] =
        json!({"type": "integer"});
    // An edited CRD makes the watcher list its type again.
    plane.stack.expect_faults();
    plane.stack.apply(crd).await;
    cyborgs.wait_for("cyborg", "/spec/replicaz", json!(2)).await;
}
