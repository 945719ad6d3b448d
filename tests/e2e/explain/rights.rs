//! A caller sees only what they may list, and triggers only what they may update.

use knockon_runtime::tls::read_certificates;
use serde_json::json;

use super::{PORTS, User, put_secret, stack};
use crate::{
    pipeline::targets::Example,
    support::{Foreground, eventually},
};

const GROUP: &str = "example.knockon.dev";
const PARTIAL: &str = "This leaves out what you may not list.";

#[tokio::test]
async fn answers_hold_only_what_the_caller_may_list() {
    let (stack, elsewhere) = (stack().await, stack().await);
    let (admin, tenant) = (User::admin(&stack), User::named(&stack, "tenant"));
    let example = Example::given(&stack, &["a"], &[("private-config", &["a"])]).await;
    let foreign = Example::given(&elsewhere, &["foreign"], &[]).await;
    let patch = json!({"spec": {"secretName": "private-secret"}});
    example.targets.patch("a", patch).await;
    admin
        .until(
            "why target/a",
            &["private-secret (absent)", "when something"],
        )
        .await;
    put_secret(&stack, "private-secret", "user").await;
    admin
        .until(
            "why target/a",
            &["Cause: secret/private-secret", "when something"],
        )
        .await;

    // The refusal is the same whether or not the object exists.
    for command in [
        "why target/a",
        "why target/none",
        "graph target/a",
        "impact target/a",
    ] {
        assert_eq!(
            tenant.attempt(command).await.unwrap_err(),
            format!(
                "error: the user \"tenant-NS\" may not list targets.{GROUP} in the namespace \"NS\"\n"
            )
        );
    }
    assert_eq!(tenant.json("status -A").await["operators"], json!([]));

    tenant.allow("list", GROUP, "targets").await;
    tenant
        .until(
            "why target/a",
            &[
                "Cause: a change to something that you may not list",
                PARTIAL,
            ],
        )
        .await;
    for command in ["why target/a", "graph target/a", "status -A"] {
        let answer = tenant.json(command).await.to_string();
        assert!(
            !answer.contains("private") && answer.contains(r#""partial":true"#),
            "{answer}"
        );
    }
    let operators = tenant.json("status -A").await["operators"].take();
    assert_eq!(operators.as_array().unwrap().len(), 1, "{operators}");
    assert_eq!(
        (&operators[0]["primaries"], &operators[0]["declaration"]),
        (&json!(2), &json!(null))
    );
    let abroad = format!("why target/foreign -n {}", elsewhere.namespace());
    assert!(
        tenant
            .attempt(&abroad)
            .await
            .unwrap_err()
            .contains("may not list")
    );

    let watch = Foreground::start(tenant.command("watch -A")).await;
    watch.line("UTC").await;
    foreign.point("private-config", &["foreign"]).await;
    foreign.ran().await;
    example.point("private-config", &[]).await;
    eventually("the tenant's run", async || {
        watch.output().contains("target/a ")
    })
    .await;
    let seen = watch.output();
    assert!(
        !seen.contains("private") && !seen.contains("foreign"),
        "{seen}"
    );

    let keeper = User::named(&stack, "keeper");
    keeper.allow("list", "", "secrets").await;
    let impact = keeper
        .until("impact secret/private-secret", &[PARTIAL])
        .await;
    assert!(
        impact.contains("nothing that you may list") && !impact.contains("target"),
        "{impact}"
    );
}

#[tokio::test]
async fn a_trigger_needs_the_right_to_update() {
    let stack = stack().await;
    let tenant = User::named(&stack, "tenant");
    let example = Example::given(&stack, &["a"], &[]).await;
    tenant.allow("list", GROUP, "targets").await;
    tenant.until_idle("target/a").await;
    let refusal = tenant.attempt("trigger target/a").await.unwrap_err();
    assert!(
        refusal.contains("may not update targets.example.knockon.dev \"a\""),
        "{refusal}"
    );
    assert_eq!(example.ran().await, [""; 0]);

    tenant.allow("update", GROUP, "targets").await;
    tenant.run("trigger target/a").await;
    tenant
        .until("why target/a", &["Cause: triggered by tenant-NS"])
        .await;
    assert_eq!(example.ran().await, ["a"]);
}

#[tokio::test]
async fn the_indexer_believes_only_the_api_server_about_who_asks() {
    let stack = stack().await;
    let [_, api] = PORTS.get().unwrap();
    let mut config = kube::Config::new(format!("https://{}", api.address()).parse().unwrap());
    let authorities = read_certificates(&stack.identities().ca_file()).unwrap();
    config.root_cert = Some(authorities.iter().map(|it| it.to_vec()).collect());
    config.proxy_url = None;
    let header = |name: &str, value: &str| (name.parse().unwrap(), value.parse().unwrap());
    config.headers = vec![
        header("x-remote-user", "admin"),
        header("x-remote-group", "system:masters"),
    ];

    let mut with_certificate = config.clone();
    let own = |file| {
        Some(
            stack
                .identities()
                .tls_dir()
                .join(file)
                .display()
                .to_string(),
        )
    };
    with_certificate.auth_info.client_certificate = own("tls.crt");
    with_certificate.auth_info.client_key = own("tls.key");
    for config in [config, with_certificate] {
        let answer = knockon_local::explain_api_answers(&config.try_into().unwrap()).await;
        let refusal = format!("{:#}", answer.unwrap_err());
        assert!(refusal.contains("only the API server"), "{refusal}");
    }
}
