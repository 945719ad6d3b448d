use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::decide::{self, Progress};
use super::*;
use crate::api::conditions::State;
use crate::api::{Strings, strings};
use crate::catalogue::{Child, Service, ServiceOperator};

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn named(name: &str) -> ServiceOperator {
    let mut all = Catalogue::openstack().operators().into_iter();
    all.find(|it| it.name == name).unwrap()
}

#[test]
fn a_new_service_brings_its_operator_and_upstreams_own_is_never_among_them() {
    let kind = Kind::new("lantern.openstack.org/v1beta1", "Lantern", "lanterns");
    let lantern = Service::new("lantern", "Lantern").child(Child::named("lantern", kind));
    let all = Catalogue::openstack().with(lantern).operators();
    assert!(
        all.iter()
            .any(|it| it.name == "lantern" && it.kinds == [kind])
    );
    assert!(
        all.iter()
            .all(|it| !["openstack", "openstackclient", "cyborg"].contains(&it.name))
    );
}

#[test]
fn cyborg_is_switched_on_in_novas_operator_once_its_crd_is_established() {
    let nova = named("nova");
    let cyborg = nova.switches[0].1[0];
    let switches = |state: Option<State>| {
        let mut crds: BTreeMap<_, _> = nova.kinds.iter().map(|it| (*it, State::Done)).collect();
        crds.extend(state.map(|state| (cyborg, state)));
        decide::switches(&nova, &crds, true)
    };
    assert_eq!(switches(None), Ok(vec![]));
    assert_eq!(switches(Some(State::Waiting)), Err(State::Waiting.into()));
    assert_eq!(switches(Some(State::Done)), Ok(vec!["ENABLE_CYBORG"]));
}

#[test]
fn an_operator_that_could_not_start_names_what_it_lacks() {
    let lack = |name| {
        format!(
            "{:?}",
            decide::switches(&named(name), &BTreeMap::new(), false)
        )
    };
    assert!(lack("heat").contains("the CRD heats.heat.openstack.org"));
    assert!(lack("test").contains("the ServiceAccount test-operator-controller-manager"));
}

#[test]
fn overrides_go_over_the_defaults() {
    let unreachable = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists"});
    let own = typed(json!({
        "replicas": 0,
        "controllerManager": {"resources": {"limits": {"cpu": 2, "memory": "0Gi"}, "requests": {"memory": "0.1Gi"}}},
        "tolerations": [{"key": "", "operator": "Exists"}, unreachable],
    }));
    let spec = &json!(deployment::render(&named("infra"), "image", &[], &own).unwrap())["spec"];
    let pod = &spec["template"]["spec"];
    assert_eq!(spec["replicas"], 0);
    assert_eq!(
        pod["containers"][0]["resources"],
        json!({"limits": {"cpu": "2", "memory": "1Gi"}, "requests": {"cpu": "10m", "memory": "0.1Gi"}})
    );
    let not_ready = &crate::builtin::tolerations()[0];
    assert_eq!(
        pod["tolerations"],
        json!([not_ready, unreachable, {"operator": "Exists"}])
    );
}

#[test]
fn a_deployment_is_ready_only_with_the_pod_of_its_present_spec() {
    let state = |more: Value| {
        let mut status = json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
        json_patch::merge(&mut status, &more);
        deployment::state(&typed(
            json!({"metadata": {"generation": 2}, "status": status}),
        ))
    };
    assert_eq!(state(json!({})), State::Done);
    assert_eq!(state(json!({"observedGeneration": 1})), State::Waiting);
    assert_eq!(state(json!({"replicas": 2})), State::Waiting);
    assert_eq!(state(json!({"readyReplicas": 0})), State::Waiting);
    let stuck = json!({"type": "Progressing", "status": "False", "message": "timed out"});
    assert_eq!(
        state(json!({"conditions": [stuck]})),
        State::Error("timed out".into())
    );
}

fn openstack(namespace: &str, name: &str, year: u32) -> DynamicObject {
    let created = format!("{year}-01-01T00:00:00Z");
    typed(
        json!({"metadata": {"namespace": namespace, "name": name, "uid": name, "creationTimestamp": created}}),
    )
}

#[test]
fn only_the_oldest_openstack_of_the_operators_namespace_counts() {
    let all = [openstack("ops", "a", 2026), openstack("ops", "b", 2025)];
    assert_eq!(decide::objection(&all[1], &all, "ops"), None);
    assert!(
        decide::objection(&all[0], &all, "ops")
            .unwrap()
            .contains("b is older")
    );
    let elsewhere = [openstack("mine", "a", 2020)];
    let objection = decide::objection(&elsewhere[0], &elsewhere, "ops");
    assert!(objection.unwrap().contains("namespace ops"));
}

#[test]
fn upstreams_plane_controller_is_removed_only_if_it_is_ours_and_its_installer_has_stopped() {
    let deployment = |name: &str, label: &str, owner: &str, replicas: i32| -> Deployment {
        let owner = json!({"apiVersion": "", "kind": "", "name": "", "uid": owner});
        let labels = json!({deployment::OPERATOR_LABEL: label});
        typed(json!({
            "metadata": {"name": name, "labels": labels, "ownerReferences": [owner]},
            "spec": {"replicas": replicas, "selector": {}, "template": {}},
        }))
    };
    let plane = |owner, replicas| deployment(&deployment::name(UPSTREAM), "", owner, replicas);
    let init = |replicas| deployment("init", "openstack-init", "olm", replicas);
    let removes = |all: &[Deployment]| {
        let found = decide::predecessor(&openstack("ops", "a", 2026), all);
        found.map(|it| it.is_some()).ok()
    };
    assert_eq!(removes(&[plane("a", 1), init(0)]), Some(true));
    assert_eq!(removes(&[plane("a", 1), init(1)]), None);
    assert_eq!(removes(&[plane("other", 1)]), None);
    assert_eq!(removes(&[plane("other", 0)]), Some(false));
}

#[test]
fn the_status_is_ready_with_every_enabled_operator_and_never_with_none() {
    let status = |enabled: &[(&'static str, State)]| {
        let progress = Progress {
            enabled: enabled.iter().cloned().collect(),
            without_image: vec!["test"],
            ..Progress::default()
        };
        progress.status(&openstack("ops", "a", 2026), "2.0", Timestamp::UNIX_EPOCH)
    };
    let says = |status: &Value, text| {
        status["conditions"][0]["message"]
            .to_string()
            .contains(text)
    };
    assert!(says(
        &status(&[]),
        "no RELATED_IMAGE_<NAME>_OPERATOR_MANAGER_IMAGE_URL"
    ));
    let pending = status(&[("heat", State::Done), ("nova", State::Waiting)]);
    assert!(says(&pending, "in progress: nova") && pending["releaseVersion"].is_null());
    assert_eq!(pending["deployedOperatorCount"], 1);
    let ready = status(&[("heat", State::Done)]);
    assert!(ready["conditions"][0]["status"] == "True" && ready["releaseVersion"] == "2.0");
}

#[test]
fn variables_are_trimmed_and_a_bad_one_is_named() {
    let variable = settings::image_variable("openstack-baremetal");
    let image = |value| {
        let variables = Variables::new(&strings([(variable.as_str(), value)])).unwrap();
        assert_eq!(variables.service_images().count(), 0);
        variables
            .image_of(&named("openstack-baremetal"))
            .map(str::to_owned)
    };
    assert_eq!((image(" a:1\n"), image(" ")), (Some("a:1".into()), None));
    let bad: Strings = strings([("LEASE_DURATION", "30s")]);
    assert!(
        Variables::new(&bad)
            .unwrap_err()
            .starts_with("LEASE_DURATION")
    );
}

const FILE: &str = "\
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nova}
subjects:
- {kind: ServiceAccount, name: bare}
- {kind: ServiceAccount, name: usual, namespace: openstack-operators}
- {kind: ServiceAccount, name: other, namespace: monitoring}
";

fn read(texts: &[&str]) -> Result<Files, String> {
    let dir = tempfile::tempdir().unwrap();
    for (index, text) in texts.iter().enumerate() {
        std::fs::write(dir.path().join(format!("{index}.yaml")), text).unwrap();
    }
    Files::read(&[dir.path().into()], "ops").map_err(|error| error.to_string())
}

#[test]
fn files_are_bound_to_the_operators_namespace_and_bring_nothing_but_crds_and_rbac() {
    let files = read(&[FILE]).unwrap();
    let subjects = files.of(BINDING).next().unwrap().data["subjects"].as_array();
    let namespaces: Vec<_> = subjects
        .unwrap()
        .iter()
        .map(|it| &it["namespace"])
        .collect();
    assert_eq!(namespaces, ["ops", "ops", "monitoring"]);

    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}";
    let plane_crd = json!(crds::plane(&Catalogue::openstack()).unwrap()).to_string();
    let exported = FILE.replace("{name: nova}", "{name: nova, namespace: ops, uid: '1'}");
    let windows = format!("\u{feff}{}---\r\n", FILE.replace('\n', "\r\n"));
    assert_eq!(
        read(&[deployment, &plane_crd, &exported, &windows]),
        Ok(files)
    );
}

#[test]
fn a_bad_file_is_refused_by_its_name() {
    for (text, cause) in [
        (
            FILE.replace("k8s.io/v1", "k8s.io/v1beta1"),
            "apiVersion must be",
        ),
        (
            FILE.replace("{name: nova}", "{}"),
            "metadata.name is missing",
        ),
        (
            FILE.replace("nova}", "nova, namespace: a}"),
            "not in the operators' namespace",
        ),
        (FILE.replace("bare", "changed"), "defined twice"),
        (FILE.replace("nova}", "nova"), "line"),
    ] {
        let error = read(&[FILE, &text]).unwrap_err();
        assert!(error.contains("1.yaml") && error.contains(cause), "{error}");
    }
    assert!(read(&[]).unwrap_err().contains("no .yaml"));
}

fn deployment_of(name: &str) -> Value {
    json!(deployment::render(&named(name), "image", &[], &typed(json!({}))).unwrap())
}

#[test]
fn an_operator_without_webhooks_gets_no_certificate() {
    assert!(webhooks::render(&named("heat"), "ns").is_empty());
    let spec = &deployment_of("heat")["spec"];
    assert_eq!(
        spec["selector"]["matchLabels"],
        spec["template"]["metadata"]["labels"]
    );
    let pod = &spec["template"]["spec"];
    assert_eq!(
        pod["serviceAccountName"],
        "heat-operator-controller-manager"
    );
    assert_eq!(pod["volumes"], json!([{"name": "tmp", "emptyDir": {}}]));
}

#[test]
fn a_webhook_reaches_the_pod_that_mounts_its_certificate() {
    let all = webhooks::render(&named("infra"), "ns");
    let [_, certificate, service, mutating, validating] = [0, 1, 2, 3, 4].map(|i| json!(all[i].1));
    let pod = &deployment_of("infra")["spec"]["template"];
    assert_eq!(
        pod["spec"]["volumes"][1]["secret"]["secretName"],
        certificate["spec"]["secretName"]
    );
    for (key, value) in service["spec"]["selector"].as_object().unwrap() {
        assert_eq!(pod["metadata"]["labels"][key], *value);
    }
    assert_eq!(
        certificate["spec"]["dnsNames"][0],
        "infra-operator-webhook-service.ns.svc"
    );

    let cases = [
        (mutating, "mutate", json!(["CREATE", "UPDATE"])),
        (
            validating,
            "validate",
            json!(["CREATE", "UPDATE", "DELETE"]),
        ),
    ];
    for (configuration, verb, operations) in cases {
        let ca = &configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
        assert_eq!(ca, "ns/infra-operator-serving-cert");
        let mut hooks = configuration["webhooks"].as_array().unwrap().iter();
        let hook = hooks
            .find(|it| it["rules"][0]["resources"][0] == "netconfigs")
            .unwrap();
        assert_eq!(hook["rules"][0]["operations"], operations);
        let path = format!("/{verb}-network-openstack-org-v1beta1-netconfig");
        let target = json!({"namespace": "ns", "name": service["metadata"]["name"], "path": path});
        assert_eq!(hook["clientConfig"]["service"], target);
    }
}
