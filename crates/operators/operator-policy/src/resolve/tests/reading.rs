use super::*;
use crate::api::Fields;

const MISSES: [&str; 7] = [
    "fromConfigMap `ops` `config` `absent`",
    "(lookup `v1` `ConfigMap` `ops` `config`).data.absent",
    "(lookup `v1` `ConfigMap` `ops` `absent`).data | default ``",
    "get (lookup `v1` `ConfigMap` `ops` `config`).data `absent`",
    "lookupClusterClaim `absent`",
    "range (lookup `v1` `Namespace` `` `` `team=a`).items }}{{ .metadata.name }}{{ end",
    "fromConfigMap `ops` `config` `channel` | fromJson | join `,`",
];
const BLANK: &str = "{{ fromConfigMap `ops` `config` `blank` | toLiteral }}";

fn group(fields: Value) -> Result<Fields, String> {
    let mut policy = policy(Value::from_iter([("operatorGroup", fields)]));
    let name = "{{ lookupClusterClaim `absent` | default `g` }}";
    policy
        .spec
        .operator_group
        .as_mut()
        .unwrap()
        .insert("name".into(), name.into());
    rendered(&policy)
        .group("ops")
        .map(|group| group.unwrap().spec)
}

#[test]
fn a_missing_key_never_allows_every_version() {
    let request = |changes| rendered(&policy(changes)).request();
    for miss in MISSES.map(|action| format!("{{{{ {action} }}}}")) {
        let invalid = request(json!({"versions": [miss, " "]})).unwrap_err();
        assert_names(
            &format!("{invalid:?}"),
            &["Unresolved", "spec.versions", "every version"],
        );
        assert!(
            !request(json!({"versions": [miss, "v1"]}))
                .unwrap()
                .allowed
                .allows("v2")
        );
        assert!(request(json!({"versions": [miss], "complianceType": "mustnothave"})).is_ok());
    }
    assert!(
        request(json!({"versions": [BLANK]}))
            .unwrap()
            .allowed
            .allows("v2")
    );
}

#[test]
fn a_missing_key_never_selects_all_namespaces() {
    let literal = format!("{{{{ {} | toLiteral }}}}", MISSES[0]);
    let items = MISSES.map(|action| json!({"targetNamespaces": [format!("{{{{ {action} }}}}")]}));
    for fields in items.into_iter().chain([
        json!({"targetNamespaces": literal}),
        json!({"TargetNamespaces": literal}),
        json!({"selector": {"matchLabels": literal}}),
        json!({"serviceAccountName": "{{ $v := lookupClusterClaim `absent` }}", "targetNamespaces": ["{{ $v }}"]}),
    ]) {
        assert_names(&group(fields).unwrap_err(), &["spec.operatorGroup.", "all namespaces"]);
    }
    assert_names(
        &group(json!({"serviceAccountName": literal})).unwrap_err(),
        &["serviceAccountName", "rights"],
    );
    assert!(
        group(json!({"targetNamespaces": BLANK}))
            .unwrap()
            .is_empty()
    );
}

#[test]
fn names_in_any_case_and_quantities_are_spelled_as_olm_wants_them() {
    let subscription = intent(json!({"subscription": {"startingCsv": "v1", "Channel": "lost", "Config": {
        "Env": [{"Name": "A", "valuefrom": {"resourceFieldRef": {"resource": "limits.cpu", "Divisor": 0.001}}}],
        "nodeselector": {"Role": null},
        "Resources": {"Requests": {"cpu": 0.5, "memory": " 1.5Gi"}},
        "resources": {"limits": {"cpu": 1}},
        "volumes": [{"name": "v", "emptydir": {"sizelimit": 1024, "medium": null}}],
    }}}))
    .subscription;
    assert_eq!(
        [&subscription["startingCSV"], &subscription["channel"]],
        ["v1", "stable"]
    );
    assert_eq!(
        subscription["config"],
        json!({
            "env": [{"name": "A", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1m"}}}],
            "nodeSelector": {"Role": ""},
            "resources": {"requests": {"cpu": "500m", "memory": "1536Mi"}, "limits": {"cpu": "1"}},
            "volumes": [{"name": "v", "emptyDir": {"sizeLimit": "1024"}}],
        })
    );
    assert_eq!(
        group(json!({"targetnamespaces": ["a"]})).unwrap()["targetNamespaces"],
        json!(["a"])
    );
}

#[test]
fn another_letter_case_gets_round_no_check() {
    assert_unresolved(
        json!({"InstallPlanApproval": "Manual"}),
        &["installPlanApproval"],
    );
    assert_unresolved(
        json!({"source": null, "SOURCE": PASSWORD}),
        &["cannot come from a Secret"],
    );
    assert_unresolved(json!({"Config": {"ENV": PASSWORD}}), &["from a Secret"]);
    assert_unresolved(
        json!({"Namespace": "far"}),
        &["spec.subscription.Namespace is not a known"],
    );
}

#[test]
fn a_conversion_anywhere_gives_yaml_if_the_field_takes_no_string() {
    let list = "{{ `[` | toLiteral }}{{ range list `a` `b` }}{{ . }},{{ end }}{{ `]` }}";
    let spec = group(json!({"targetNamespaces": list, "serviceAccountName": list})).unwrap();
    assert_eq!(
        Value::Object(spec),
        json!({"targetNamespaces": ["a", "b"], "serviceAccountName": "[a,b,]"})
    );
}

#[test]
fn no_name_changes_with_each_evaluation() {
    assert_unresolved(
        json!({"name": "q{{ randNumeric 3 }}"}),
        &["spec.subscription.name", "random"],
    );
    assert_unresolved(
        json!({"namespace": "n{{ now | unixEpoch }}"}),
        &["spec.subscription.namespace", "time"],
    );
}
