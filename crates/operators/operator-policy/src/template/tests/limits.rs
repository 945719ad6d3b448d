use super::*;

#[test]
fn loops_and_recursion_end() {
    assert_fails("{{ range 9999999999 }}{{ end }}", "steps");
    assert_fails("{{ until 9999999999 }}", "steps");
    assert_fails(
        "{{ regexMatch `[ab]*a[ab]{999}c` (repeat 99999 `ab`) }}",
        "steps",
    );
    let spanning = render(json!(["{{ range 9999 }}", "{{ end }}"]));
    assert!(spanning.err().unwrap().contains("4096 strings"));
    assert_fails(
        "{{ define `a` }}{{ template `a` }}{{ end }}{{ template `a` }}",
        "nested",
    );
    assert_fails(
        "{{ define `a` }}{{ if . }}{{ range 2 }}{{ template `a` (rest $) }}{{ end }}{{ end }}{{ end }}\
         {{ $_ := regexMatch (repeat 999 `a`) (repeat 125000 `b`) }}{{ template `a` (until 40) }}",
        "steps",
    );
    assert_fails(
        "{{ range 999 }}{{ $_ := lookup `v1` `ConfigMap` `ops` (print `c` .) }}{{ end }}",
        "lookups",
    );
    assert_fails(
        "{{ range 5 }}{{ $_ := genPrivateKey `ed25519` }}{{ end }}",
        "more than 4 keys",
    );
}

#[test]
fn no_function_allocates_past_the_limit() {
    for action in [
        "repeat 9999999999 `ab`",
        "randBytes 9999999999",
        "randAlpha 9999999999",
        "indent 9999999999 `a`",
        "replace `` $big $big",
        "join $big (until 9999)",
        "wrapWith 1 $big $big",
        "regexReplaceAll `` $big $big",
        "printf (repeat 9999 `%[1]s`) $big",
        "printf (repeat 9999 `%60000d`)",
        "range 60 }}{{ $big = print $big $big }}{{ end",
        "range 60 }}{{ $big = list $big $big }}{{ end }}{{ toJson $big",
        "range 60 }}{{ $big = list $big $big }}{{ end }}{{ $big",
        "$l := list 1 }}{{ range 60 }}{{ $l = concat $l $l }}{{ end",
    ] {
        assert_fails(
            &format!("{{{{ $big := repeat 99999 `x` }}}}{{{{ {action} }}}}"),
            "compute more than",
        );
    }
}

#[test]
fn a_value_that_holds_itself_or_is_very_deep_harms_nothing() {
    for call in ["print", "toJson", "deepCopy", "deepEqual $d", "merge $d"] {
        assert_fails(
            &format!("{{{{ $d := dict }}}}{{{{ {call} (set $d `d` $d) }}}}"),
            "nested",
        );
    }
    assert_eq!(
        value("{{ $l := 0 }}{{ range 30000 }}{{ $l = list $l }}{{ end }}{{ len $l }}"),
        "1"
    );
    let chain = "{{ $d := dict }}{{ $end := $d }}{{ range 20000 }}{{ $end = (set $end `d` dict).d }}{{ end }}";
    assert_eq!(value(&format!("{chain}{{{{ len $d }}}}")), "1");
}

#[test]
fn source_and_output_are_bounded() {
    assert_fails(&r#"{{ printf "%60000s" "" }}"#.repeat(5), "output exceeds");
    assert_fails(
        &format!("{{{{ 1 }}}}{}", " ".repeat(MAX_SOURCE_BYTES)),
        "templates exceed",
    );
    assert_fails(
        &format!("{{{{ {}1{} }}}}", "(".repeat(9000), ")".repeat(9000)),
        "depth",
    );
    let chain = |links| format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(links));
    assert_fails(&chain(4000), "actions");
    let deepest = format!(
        "{}{}{}",
        "{{if 1}}".repeat(98),
        chain(128),
        "{{end}}".repeat(98)
    );
    assert_fails(&deepest, "nested");
    let calls = format!("{{{{ $_ := {}1{} }}}}", "(list ".repeat(97), ")".repeat(97));
    assert_fails(
        &format!(
            "{{{{ define `a` }}}}{calls}{{{{ template `a` }}}}{{{{ end }}}}{{{{ template `a` }}}}"
        ),
        "nested",
    );
    let aliases: Vec<_> = (0..30)
        .map(|i| format!("&a{} [*a{i}, *a{i}]", i + 1))
        .collect();
    assert_fails(
        &format!("{{{{ `[&a0 x, {}]` | toLiteral }}}}", aliases.join(", ")),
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
}
