use super::*;
use crate::hub::with_spec;

const NAME: &str = ORDERED[0];
const FILE: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclusteraddons.addon.open-cluster-management.io
spec:
  group: addon.open-cluster-management.io
  names: {kind: ManagedClusterAddOn, plural: managedclusteraddons}
  scope: Namespaced
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: elsewhere, name: cluster-manager-addon-webhook, port: 9443}
  versions:
  - name: v1
    served: true
    storage: true
    deprecated: false
    schema:
      openAPIV3Schema:
        type: object
        description: |
          Two
          lines
";

fn read(files: &[(&str, &[u8])]) -> Result<Definitions, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, content) in files {
        std::fs::write(dir.path().join(name), content).unwrap();
    }
    Definitions::read(dir.path()).map_err(|error| error.to_string())
}

fn clean() -> Definitions {
    read(&[("a.yaml", FILE.as_bytes())]).unwrap()
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let mut saved = json!(clean().get(NAME));
    saved["metadata"]["resourceVersion"] = json!("7");
    saved["status"] = json!({"storedVersions": ["v1"]});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [saved]});
    for (name, text) in [
        (
            "windows.YML",
            format!("\u{feff}{}", FILE.replace('\n', "\r\n")),
        ),
        (
            "padded.yaml",
            format!("# hub\n---\n---\n{FILE}---\n# end\n"),
        ),
        ("twice.yaml", format!("{FILE}---\n{FILE}")),
        ("mixed.yaml", format!("kind: Kustomization\n---\n{FILE}")),
        ("from kubectl.json", format!("{list:#}")),
    ] {
        let files = [
            (name, text.as_bytes()),
            ("README.md", b"{"),
            ("._a.yaml", b"\0"),
            ("empty.yaml", b""),
        ];
        assert_eq!(read(&files), Ok(clean()), "{name}");
    }
}

#[test]
fn an_unusable_file_is_named_with_the_cause() {
    let other = FILE.replace("Namespaced", "Cluster");
    let old = FILE.replace("k8s.io/v1\n", "k8s.io/v1beta1\n");
    for (content, cause) in [
        (other.as_bytes(), "defined twice"),
        (old.as_bytes(), "v1beta1"),
        (
            &FILE.as_bytes()[..FILE.find("  versions").unwrap()],
            "spec.versions",
        ),
        (b"a: [", "line 1"),
        (b"\xff\xfea\0", "UTF-8"),
    ] {
        let error = read(&[("a.yaml", FILE.as_bytes()), ("b.yaml", content)]).unwrap_err();
        assert!(error.contains("b.yaml") && error.contains(cause), "{error}");
    }
    assert!(read(&[]).unwrap_err().contains("no .yaml"));
}

fn plan_over(live: &DynamicObject) -> Plan {
    let bind = json!({"addonWebhookConfiguration": {"bindConfiguration": {"port": 9999}}});
    let spec = json!({"deployOption": {"default": bind}});
    with_spec(spec, |hub| plan(hub, "CA", clean().get(NAME), Some(live)))
}

#[test]
fn only_a_higher_version_protects_a_crd() {
    let over = |stamp: &str| {
        let mut live = clean().get(NAME).unwrap().clone();
        live.annotations_mut()
            .insert(VERSION_ANNOTATION.into(), stamp.into());
        plan_over(&live)
    };
    for stamp in ["", "0.0.0", VERSION, &format!("v{VERSION}.0-rc1")] {
        assert!(matches!(over(stamp), Plan::Install(_)), "{stamp}");
    }
    assert_eq!(over("100.0.0"), Plan::Newer);
    assert_eq!(over("latest"), Plan::Unversioned("latest".into()));
    assert!(version("0.10.0") > version("0.9.1"));
}

#[test]
fn conversion_follows_the_hub_and_dropped_fields_are_no_difference() {
    let mut live = clean().get(NAME).unwrap().clone();
    live.data["spec"]["versions"][0]
        .as_object_mut()
        .unwrap()
        .remove("deprecated");
    let Plan::Install(crd) = plan_over(&live) else {
        panic!()
    };
    assert_eq!(crd.data["spec"]["versions"], live.data["spec"]["versions"]);
    let service = json!({
        "namespace": "open-cluster-management-hub",
        "name": "cluster-manager-addon-webhook",
        "port": 9999,
    });
    assert_eq!(
        crd.data["spec"]["conversion"]["webhook"]["clientConfig"],
        json!({"service": service, "caBundle": "Q0E="})
    );
    assert!(!is_stored_as(&json!({"default": false}), &json!({})));
}
