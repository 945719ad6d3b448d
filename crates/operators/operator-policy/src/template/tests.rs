mod functions;
mod limits;
mod secrets;

use serde_json::{Value, json};

use super::*;
use crate::fixtures::{FakeCluster, SECRET, from};

fn render(value: Value) -> Result<(Value, Secrets)> {
    let fields = from(Value::from_iter([("field", value)]));
    let mut cluster = FakeCluster;
    let mut renderer = Renderer::new(&mut cluster);
    let fields = renderer.mapping("spec", &fields)?;
    Ok((fields["field"].clone(), renderer.provenance.secrets))
}

#[track_caller]
fn value(source: &str) -> Value {
    render(source.into()).unwrap().0
}

#[track_caller]
fn assert_fails(source: &str, cause: &str) {
    let message = render(source.into()).err().unwrap();
    assert!(
        message.contains("spec.field") && message.contains(cause),
        "{message}"
    );
    assert!(!message.contains(SECRET), "{message}");
}

#[test]
fn the_syntax_and_general_functions_behave_as_in_go() {
    for (source, expected) in [
        ("plain }} text", "plain }} text"),
        (r#"a {{- "b" -}} c"#, "abc"),
        (r#"{{ "x" | printf "%s-%03d-%s" "v" 7 }}"#, "v-007-x"),
        (
            r#"{{ if and (eq 1 2 1) (not (ne "a" "a")) }}y{{ else }}n{{ end }}"#,
            "y",
        ),
        (
            "{{ if false }}a{{ else if true }}b{{ else }}c{{ end }}",
            "b",
        ),
        (
            r#"{{ or "" "b" }}{{ "" | default "c" }}{{ "d" | default "e" }}"#,
            "bcd",
        ),
        (
            r#"{{ "hi" | base64enc }} {{ base64dec "aG\nk=" }}"#,
            "aGk= hi",
        ),
        (r#"{{ "{{ 1 }}" }}"#, "{{ 1 }}"),
    ] {
        assert_eq!(value(source), expected, "{source}");
    }
}

#[test]
fn lookups_give_values_and_absences() {
    for (source, expected) in [
        (r#"{{ fromConfigMap "ops" "config" "channel" }}"#, "fast"),
        (r#"{{ fromConfigMap "ops" "config" "other" }}"#, ""),
        (
            r#"{{ fromSecret "ops" "login" "password" }}"#,
            "aHVudGVyMg==",
        ),
        (r#"{{ fromClusterClaim "region" }}"#, "north"),
        (
            "{{ lookupClusterClaim `region` }}{{ lookupClusterClaim `absent` }}",
            "north",
        ),
        (
            "{{ with (lookup `v1` `ConfigMap` `ops` ``).items }}{{ (index . 0).metadata.name }}{{ else }}none{{ end }}",
            "config",
        ),
        (
            "{{ with (lookup `v1` `Service` `ops` ``).items }}some{{ else }}none{{ end }}",
            "none",
        ),
        (
            "{{ hasNodesWithExactRoles `infra` }} {{ hasNodesWithExactRoles `storage` }} {{ hasNodesWithExactRoles `storage` `infra` }}",
            "true false true",
        ),
        (
            "{{ range (getNodesWithExactRoles `infra`).items }}{{ .metadata.name }}{{ end }}",
            "infra worker",
        ),
        (
            "{{ $_ := unset (lookup `v1` `ConfigMap` `ops` `config`) `data` }}{{ (lookup `v1` `ConfigMap` `ops` `config`).data.channel }}",
            "fast",
        ),
        ("{{ getHostByName `localhost` }}", "127.0.0.1"),
        (
            r#"{{ (lookup "v1" "ConfigMap" "ops" "config").data.channel }}"#,
            "fast",
        ),
        (
            r#"{{ (lookup "v1" "ConfigMap" "ops" "absent").data.channel }}"#,
            "<no value>",
        ),
        (
            r#"{{ eq (lookup "v1" "ConfigMap" "ops" "absent").data.channel "x" }}"#,
            "false",
        ),
        (r#"{{ lookup "v1" "ConfigMap" "ops" "absent" }}"#, "map[]"),
        (
            r#"{{ (index (lookup "v1" "ConfigMap" "ops" "" "a=b").items 0).data.channel }}"#,
            "fast",
        ),
        (
            r#"{{ if false }}{{ fromClusterClaim "absent" }}{{ end }}"#,
            "",
        ),
    ] {
        assert_eq!(value(source), expected, "{source}");
    }
    assert_fails(
        r#"{{ fromConfigMap "ops" "absent" "k" }}"#,
        "ConfigMap absent in the namespace ops does not exist",
    );
    assert_fails(r#"{{ fromSecret "ops" "absent" "k" }}"#, "does not exist");
    assert_fails(r#"{{ fromClusterClaim "absent" }}"#, "does not exist");
    assert_fails(r#"{{ fromConfigMap "ops" "" "k" }}"#, "the name is empty");
    assert_fails(
        r#"{{ fromConfigMap "ops" "config" }}"#,
        "it takes 3, but got 2",
    );
    assert_fails(
        r#"{{ lookup "v1" "Pod" "ops" "a" }}"#,
        "cannot be read: forbidden",
    );
}

#[test]
fn a_lookup_names_nothing_but_an_object() {
    assert_fails(
        r#"{{ lookup "v1" "Pod" "ops" "a/log" }}"#,
        "not an object name",
    );
    assert_fails(
        r#"{{ lookup "v1" "Pod" "ops/secrets" "a" }}"#,
        "not a namespace name",
    );
    assert_fails(
        r#"{{ lookup "../v1" "Pod" "ops" "a" }}"#,
        "not an API version",
    );
    assert_fails(r#"{{ lookup "v1" "" "ops" "a" }}"#, "not a kind");
}

#[test]
fn only_a_mapping_value_that_ends_in_a_conversion_changes_type() {
    assert_eq!(value(r#"{{ "[a, b]" | toLiteral }}"#), json!(["a", "b"]));
    assert_eq!(value("{{ \"12\" | toInt }}\r\n"), json!(12));
    assert_eq!(
        value(r#"{{ if true }}{{ (toBool "T") }}{{ end }}"#),
        json!(true)
    );
    assert_eq!(value(r#"{{ "" | toBool }}"#), json!(false));
    assert_eq!(value(r#"{{ "12" }}"#), json!("12"));
    assert_eq!(value(r#"{{ "12" | toInt | printf "%d" }}"#), json!("12"));
    assert_eq!(
        value("{{ with list `no` }}{{ toJson . | toLiteral }}{{ else }}[]{{ end }}"),
        json!(["no"])
    );
    assert_eq!(value("{{ `[no, y]` | toLiteral }}"), json!(["no", "y"]));
    assert_eq!(
        value("{{ copyConfigMapData `ops` `config` }}")["channel"],
        "fast"
    );
    assert_eq!(value("4.{{ `10` | toInt }}"), json!("4.10"));
    let nested = json!({"{{ `k` }}": ["{{ `1` | toInt }}", {"n": "{{ `1` | toInt }}"}, 2]});
    assert_eq!(render(nested).unwrap().0, json!({"k": ["1", {"n": 1}, 2]}));

    assert_fails(r#"{{ "a\nb: c" | toLiteral }}"#, "newline");
    assert_fails(r#"{{ "[a" | toLiteral }}"#, "not valid YAML");
    assert_fails(r#"{{ "many" | toInt }}"#, "not a whole number");
    assert_fails(r#"{{ "maybe" | toBool }}"#, "neither true nor false");
}

#[test]
fn a_malformed_template_is_named() {
    for (source, fault) in [
        ("{{ .ManagedClusterName }}", "`.ManagedClusterName`"),
        (r#"{{ if false }}{{ "a" | shout }}{{ end }}"#, "`shout`"),
        ("{{ env `HOME` }}", "environment"),
        ("{{ expandenv `$HOME` }}", "environment"),
        ("{{ `a` | protect }}", "hub"),
        ("{{ fail `no channel` }}", "no channel"),
        ("{{ if true }}a", "do not pair up"),
        ("{{ define `a` }}a", "do not pair up"),
        ("a{{ end }}b", "do not pair up"),
        ("a{{ else }}b", "do not pair up"),
        ("{{ break }}", "`range`"),
        ("{{ (1 }}", "template: 1:"),
    ] {
        assert_fails(source, fault);
    }
}

#[test]
fn variables_and_named_templates_last_from_one_string_to_the_next() {
    let written =
        json!({"b": "{{ $v }}{{ template `t` }}", "a": "{{ $v := 1 }}{{ define `t` }}2{{ end }}"});
    assert_eq!(render(written).unwrap().0, json!({"a": "", "b": "12"}));
}

#[test]
fn a_block_can_span_the_items_of_a_list() {
    let written = json!(["a", "{{ range list 1 2 }}v{{ . }}", "{{ end }}", "z"]);
    assert_eq!(
        render(written).unwrap().0,
        json!(["a", "v1", "v2", "", "z"])
    );
}

#[test]
fn indentation_counts_from_the_margin_of_upstreams_document() {
    let lines = "fromConfigMap `ops` `config` `lines`";
    assert_eq!(
        value(&format!("x:\n  {{{{ {lines} | autoindent }}}}\n")),
        "x:\n  a\n  b\n"
    );
    assert_eq!(
        value(&format!("x:\n  {{{{ {lines} | indent 4 }}}}\n")),
        "x:\n  a\n  b\n"
    );
}
