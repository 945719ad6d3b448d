use serde_json::{Value, json};

use super::*;
use crate::fixtures::{SECRET, answer, from};

fn render(value: Value) -> Result<(Value, Secrets), String> {
    let fields = from(Value::from_iter([("field", value)]));
    let mut answers = Answers::default();
    loop {
        let mut renderer = Renderer::new(&answers);
        match renderer.fields("spec", &fields) {
            Ok(fields) => return Ok((fields["field"].clone(), renderer.secrets)),
            Err(Stop::Failed(cause)) => return Err(cause),
            Err(Stop::Needs(lookup)) => answer(&mut answers, *lookup),
        }
    }
}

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
        r#"{{ lookup "v1" "Node" "" "a" }}"#,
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
    let nested = json!({"{{ `k` }}": ["{{ `1` | toInt }}", {"n": "{{ `1` | toInt }}"}, 2]});
    assert_eq!(render(nested).unwrap().0, json!({"k": ["1", {"n": 1}, 2]}));

    assert_fails(r#"{{ "a\nb: c" | toLiteral }}"#, "newline");
    assert_fails(r#"{{ "[a" | toLiteral }}"#, "not valid YAML");
    assert_fails(r#"{{ "many" | toInt }}"#, "not a whole number");
    assert_fails(r#"{{ "maybe" | toBool }}"#, "neither true nor false");
}

#[test]
fn anything_outside_the_subset_is_named() {
    for (source, construct) in [
        ("{{ range 3 }}{{ end }}", "`range`"),
        ("{{ with 1 }}{{ end }}", "`with`"),
        (r#"{{ define "a" }}x{{ end }}"#, "`define`"),
        (r#"{{ template "a" }}"#, "`template`"),
        ("{{ $x := 1 }}", "`$x`"),
        ("{{ .ManagedClusterName }}", "`.ManagedClusterName`"),
        (r#"{{ if false }}{{ "a" | upper }}{{ end }}"#, "`upper`"),
        (r#"{{ len "a" }}"#, "`len`"),
        ("{{ if true }}a", "do not pair up"),
        ("a{{ end }}b", "do not pair up"),
        ("a{{ else }}b", "do not pair up"),
        ("{{ (1 }}", "template: 1:"),
    ] {
        assert_fails(source, construct);
    }
}

#[test]
fn size_and_work_are_bounded() {
    let doubling = r#" | printf "%[1]s%[1]s""#.repeat(60);
    assert_fails(&format!(r#"{{{{ "x"{doubling} }}}}"#), "exceeds");
    assert_fails(
        &format!(r#"{{{{ "x"{} }}}}"#, " | base64enc".repeat(200)),
        "compute more than",
    );
    assert_fails(&r#"{{ printf "%60000s" "" }}"#.repeat(5), "output exceeds");
    assert_fails(
        &format!(r#"{{{{ printf "{}" }}}}"#, "%9s".repeat(33)),
        "verbs",
    );
    assert_fails(
        &format!("{{{{ 1 }}}}{}", " ".repeat(MAX_SOURCE_BYTES)),
        "templates exceed",
    );
    assert_fails(
        &format!("{{{{ {}1{} }}}}", "(".repeat(9000), ")".repeat(9000)),
        "depth",
    );
    assert_fails(
        &format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(4000)),
        "actions",
    );
    let aliases = (0..30)
        .map(|i| format!("&a{} [*a{i}, *a{i}]", i + 1))
        .collect::<Vec<_>>()
        .join(", ");
    assert_fails(
        &format!("{{{{ `[&a0 x, {aliases}]` | toLiteral }}}}"),
        "YAML",
    );
    assert_fails(
        &format!(
            "{{{{ `{}{}` | toLiteral }}}}",
            "[".repeat(9000),
            "]".repeat(9000)
        ),
        "YAML",
    );
    let lookups =
        (0..=MAX_LOOKUPS).map(|i| format!(r#"{{{{ lookup "v1" "ConfigMap" "ops" "c{i}" }}}}"#));
    assert_fails(&lookups.collect::<String>(), "lookups");
}

#[test]
fn a_secret_is_tracked_and_never_quoted() {
    let password = r#"(fromSecret "ops" "login" "password" | base64dec)"#;
    let (rendered, secrets) =
        render(json!([format!("{{{{ {password} }}}}"), "{{ `open` }}"])).unwrap();
    assert_eq!(rendered, json!([SECRET, "open"]));
    assert!(secrets.holds(SECRET) && !secrets.holds("open"));
    let (_, secrets) =
        render(r#"{{ (lookup "v1" "Secret" "ops" "login").data.password }}"#.into()).unwrap();
    assert_eq!(secrets.field_holding("spec.field"), Some("spec.field"));

    for (call, cause) in [
        ("toInt @", "not a whole number"),
        ("base64dec @", "not base64"),
        ("printf `[%s` @ | toLiteral", "not valid YAML"),
        ("index @ @", "withheld"),
        ("fromConfigMap `ops` @ `k`", "cannot come from a Secret"),
        (
            "@ | printf `%s` | fromClusterClaim",
            "cannot come from a Secret",
        ),
        (
            "fromClusterClaim (lookup `v1` (or `Secret`) `ops` `login`).data.password",
            "cannot come from a Secret",
        ),
    ] {
        assert_fails(&format!("{{{{ {} }}}}", call.replace('@', password)), cause);
    }
    let key = render(json!({format!("{{{{ {password} }}}}"): 1}))
        .err()
        .unwrap();
    assert!(key.contains("a key cannot come from a Secret"), "{key}");
}
