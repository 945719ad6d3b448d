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

fn plan_with(file: Option<&DynamicObject>, live: Option<&DynamicObject>) -> Plan {
    let bind = json!({"addonWebhookConfiguration": {"bindConfiguration": {"port": 9999}}});
    let spec = json!({"deployOption": {"default": bind}});
    with_spec(spec, |hub| plan(hub, "CA", file, live))
}

fn plan_over(live: &DynamicObject) -> Plan {
    plan_with(clean().get(NAME), Some(live))
}

fn stamped(stamp: &str) -> DynamicObject {
    let mut live = clean().get(NAME).unwrap().clone();
    live.annotations_mut()
        .insert(VERSION_ANNOTATION.into(), stamp.into());
    live
}

fn written_by(manager: &str, fields: &Value) -> DynamicObject {
    let mut live = clean().get(NAME).unwrap().clone();
    let entry = json!({"manager": manager, "fieldsV1": fields});
    live.managed_fields_mut()
        .push(serde_json::from_value(entry).unwrap());
    live
}

fn knockons_fields(spec: &Value) -> Value {
    let labels = json!({format!("f:{}", labels::CREATED_BY): {}});
    json!({"f:metadata": {"f:labels": labels, "f:annotations": {"f:own": {}}}, "f:spec": spec})
}

#[test]
fn the_two_placeholders_of_ocms_files_make_no_difference() {
    let template = |namespace: &str, bundle: &str| {
        let (before, rest) = FILE.split_once("        service: ").unwrap();
        let (_, after) = rest.split_once('\n').unwrap();
        let client = [
            &format!("caBundle: {bundle}"),
            "service:",
            "  name: cluster-manager-addon-webhook",
            &format!("  namespace: {namespace}"),
        ];
        let client = client.join("\n        ");
        let text = format!("{before}        {client}\n{after}");
        read(&[("a.yaml", text.as_bytes())])
    };
    let (namespace, bundle) = (".ClusterManagerNamespace", ".AddonAPIServiceCABundle");
    for (open, close) in [("{{ ", " }}"), ("{{", "}}"), ("'{{ ", " }}' # set later")] {
        let [namespace, bundle] = [namespace, bundle].map(|field| [open, field, close].concat());
        assert_eq!(
            plan_with(template(&namespace, &bundle).unwrap().get(NAME), None),
            plan_with(clean().get(NAME), None)
        );
    }
    let error = template("{{ .Other }}", "").unwrap_err();
    assert!(
        error.contains("a.yaml") && error.contains("line 17"),
        "{error}"
    );
}

#[test]
fn a_higher_version_protects_the_definition_but_not_the_conversion_ca() {
    for stamp in ["", "0.0.0", VERSION, &format!("v{VERSION}.0-rc1")] {
        let plan = plan_over(&stamped(stamp));
        assert!(matches!(plan, Plan::Install(_)), "{stamp}");
    }
    for (stamp, protection) in [
        ("100.0.0", Protection::Newer),
        ("latest", Protection::Unversioned("latest".into())),
    ] {
        let Plan::Maintain(crd, None) = plan_with(None, Some(&stamped(stamp))) else {
            panic!("without a file, {stamp} is of no concern")
        };
        let spec = &crd.data["spec"];
        let client = &spec["conversion"]["webhook"]["clientConfig"];
        assert_eq!(client["caBundle"], "Q0E=");
        assert_eq!(spec["versions"], Value::Null);
        assert_eq!(
            plan_over(&stamped(stamp)),
            Plan::Maintain(crd, Some(protection))
        );
    }
    assert!(version("0.10.0") > version("0.9.1"));
}

#[test]
fn a_crd_from_an_earlier_file_keeps_its_schema_and_annotations() {
    let mut live = written_by("knockon", &knockons_fields(&json!({"f:group": {}})));
    live.annotations_mut()
        .extend(["own", "foreign"].map(|key| (key.into(), String::new())));
    let crd = from_live(&live);
    assert_eq!(crd.data, live.data);
    assert_eq!(crd.annotations().keys().collect::<Vec<_>>(), ["own"]);
}

#[test]
fn a_conversion_webhook_that_the_hub_does_not_serve_is_left_alone() {
    let mut live = stamped("100.0.0");
    live.data["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["name"] = json!("other");
    let Plan::Maintain(crd, _) = plan_over(&live) else {
        panic!()
    };
    assert_eq!(
        crd.data["spec"]["conversion"],
        live.data["spec"]["conversion"]
    );
}

#[test]
fn an_operator_installed_what_it_stamped_or_defined() {
    let (definition, conversion) = (json!({"f:group": {}}), json!({"f:conversion": {}}));
    let whole = json!({"f:spec": definition});
    for (live, expected) in [
        (stamped("1.1.0"), true),
        (written_by("registration-operator", &whole), true),
        (written_by("knockon", &knockons_fields(&definition)), true),
        (written_by("knockon", &knockons_fields(&conversion)), false),
        (written_by("helm", &whole), false),
        (stamped(""), false),
    ] {
        assert_eq!(was_installed_by_an_operator(&live), expected, "{live:?}");
    }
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
}
