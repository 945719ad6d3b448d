use super::*;
use crate::fixtures::FakeCluster;

/// Whether a policy in `policies`, whose Subscription ends up in `ops`, may read the Secret.
fn may_read(stated: &Value, lookup: &str, further: &[&str]) -> bool {
    let policy = policy(
        json!({"subscription": {"namespace": stated, "startingCSV": format!("{{{{ {lookup} | len }}}}")}}),
    );
    let further: Vec<_> = further.iter().map(ToString::to_string).collect();
    let rendered = Rendered::of(&policy, &mut FakeCluster, &further);
    match rendered
        .request()
        .and_then(|_| rendered.check_secret_reads("ops"))
    {
        Ok(()) => true,
        Err(invalid) => {
            assert_names(&format!("{invalid:?}"), &["--secret-namespaces"]);
            false
        }
    }
}

#[test]
fn secrets_are_read_only_near_the_policy_and_its_subscription() {
    for stated in [json!("ops"), json!("{{ `ops` }}"), Value::Null] {
        for form in [
            "fromSecret `NS` `login` `password`",
            "copySecretData `NS` `login`",
            "lookup `v1` `Secret` `NS` `login`",
            "lookup `/v1` `Secret` `NS` ``",
        ] {
            let at =
                |namespace, further| may_read(&stated, &form.replace("NS", namespace), further);
            assert!(at("policies", &[]) && at("ops", &[]), "{stated} {form}");
            assert!(
                !at("vault", &[]) && !at("vault", &["other"]),
                "{stated} {form}"
            );
            assert!(
                at("vault", &["other", "vault"]) && at("vault", &["*"]),
                "{stated} {form}"
            );
        }
        let everywhere = "lookup `v1` `Secret` `` ``";
        assert!(
            !may_read(&stated, everywhere, &["vault"]) && may_read(&stated, everywhere, &["*"])
        );
        assert!(may_read(&stated, "lookup `v1` `ConfigMap` `vault` ``", &[]));
    }
}
