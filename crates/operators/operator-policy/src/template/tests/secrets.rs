use super::*;

/// `@` stands for the password.
fn with_password(source: &str) -> String {
    source.replace('@', "(fromSecret `ops` `login` `password` | base64dec)")
}

#[test]
fn a_string_that_a_secret_reaches_is_marked() {
    for strings in [
        ["{{ `open` }}", "{{ @ }}"],
        ["{{ $s := @ }}", "{{ $s }}"],
        [
            "{{ $d := dict }}{{ $alias := $d }}{{ $_ := set $d `k` @ }}",
            "{{ $alias.k }}",
        ],
        ["{{ define `t` }}{{ @ }}{{ end }}", "{{ template `t` }}"],
        [
            "",
            "{{ range (lookup `v1` `Secret` `ops` `login`).data }}{{ b64dec . }}{{ end }}",
        ],
        [
            "",
            "{{ (copySecretData `ops` `login` | fromJson).password | b64dec }}",
        ],
    ] {
        let [first, second] = strings.map(with_password);
        let (rendered, secrets) = render(json!([first, second, "{{ `open` }}"])).unwrap();
        assert_eq!(rendered[1], SECRET, "{strings:?}");
        assert!(
            secrets.holds(SECRET) && !secrets.holds("open"),
            "{strings:?}"
        );
    }
}

#[test]
fn a_secret_is_no_argument_of_a_lookup_in_any_form() {
    for source in [
        "{{ fromConfigMap `ops` @ `k` }}",
        "{{ @ | printf `%s` | fromClusterClaim }}",
        "{{ fromClusterClaim (lookup `v1` (or `Secret`) `ops` `login`).data.password }}",
        "{{ $s := @ }}{{ lookupClusterClaim $s }}",
        "{{ with @ }}{{ hasNodesWithExactRoles . }}{{ end }}",
        "{{ range $i, $s := list @ }}{{ getHostByName $s }}{{ end }}",
        "{{ define `t` }}{{ fromClusterClaim $ }}{{ end }}{{ template `t` @ }}",
        "{{ $d := dict }}{{ $l := list $d }}{{ $_ := set $d `k` @ }}{{ fromClusterClaim (first $l).k }}",
        "{{ $d := dict }}{{ $_ := merge $d (dict @ 1) }}{{ range $k, $v := $d }}{{ fromClusterClaim $k }}{{ end }}",
        "{{ $s := `` }}{{ if eq @ `hunter2` }}{{ $s = `hunter2` }}{{ end }}{{ fromClusterClaim $s }}",
    ] {
        assert_fails(&with_password(source), "cannot come from a Secret");
    }
    let key = render(json!({with_password("{{ @ }}"): 1})).err().unwrap();
    assert!(key.contains("a key cannot come from a Secret"), "{key}");
}

#[test]
fn a_lookup_beside_a_secret_is_allowed() {
    let source = "{{ $ns := `ops` }}{{ range list `login` `login` }}\
        {{ if lookup `v1` `Secret` $ns . }}{{ fromSecret $ns . `password` | b64dec }}{{ end }}{{ end }}";
    assert_eq!(value(source), SECRET.repeat(2));
}

#[test]
fn no_error_quotes_a_secret() {
    let copied = "{{ $s := `` }}{{ range list `hunter1` `hunter2` }}{{ $s = . }}{{ if eq . @ }}{{ break }}{{ end }}{{ end }}";
    for (source, cause) in [
        ("{{ toInt @ }}", "not a whole number"),
        ("{{ base64dec @ }}", "not base64"),
        ("{{ printf `[%s` @ | toLiteral }}", "not valid YAML"),
        ("{{ index @ @ }}", "must be a whole number"),
        ("{{ semver @ }}", "not a semantic version"),
        ("{{ mustRegexMatch (print `(` @) `` }}", "not valid"),
        ("{{ range @ }}{{ end }}", "cannot go over"),
        ("{{ fail @ }}", "withheld"),
        (&format!("{copied}{{{{ fail $s }}}}"), "withheld"),
        (
            &format!("{copied}{{{{ fromClusterClaim $s }}}}"),
            "withheld",
        ),
        (
            "{{ @ }}{{ fromClusterClaim `absent` }}",
            "ClusterClaim absent",
        ),
    ] {
        assert_fails(&with_password(source), cause);
    }
}
