//! What a binary can and cannot do to the host and to other operators.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::json;

use super::{
    host::{self, DECLARATIONS, announced, config_map, operators_of, outcomes},
    operator::{Request, entry},
};
use crate::support::{Stack, eventually};

fn script(stack: &Stack, name: &str, text: &str) -> String {
    let name = format!("{name}-{}", stack.namespace());
    let path = operators_of(stack).join(&name);
    fs::create_dir_all(operators_of(stack)).unwrap();
    fs::write(&path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    format!("hosted-{name}")
}

#[tokio::test]
async fn scenario_11_allow_list() {
    let stack = host::shared_stack().await;
    let of = |name| entry("v1/configmaps", stack.namespace(), name);
    let declared = ["good", "unspecified", "misplaced", "disguised"].map(of);
    let outputs = json!({"managementResources": {"exactResources": declared}});
    let operator = host::operator(&stack, "unruly", &json!({}), &outputs);
    let unversioned = json!({"exactResources": [{"resource": "pods", "name": "a"}]});
    let invalid = host::operator(&stack, "invalid", &unversioned, &json!({}));
    let misspelt = json!({"exactResources": [entry("v1/Pods", "a", "a")]});
    let misspelt = host::operator(&stack, "misspelt", &misspelt, &json!({}));
    let crashing = script(&stack, "crashing", "echo out of luck >&2; exit 2");
    let (audit, host) = (stack.audit(), host::start(&stack, &[]).await);

    let call = operator.next_call().await;
    for (cluster_type, name, name_in_body) in [
        ("Management", "good", "good"),
        ("Unspecified", "unspecified", "unspecified"),
        ("UserWorkload", "misplaced", "misplaced"),
        ("Management", "disguised", "other"),
        ("Management", "undeclared", "undeclared"),
    ] {
        call.write(Request::new(
            cluster_type,
            "Create",
            &of(name),
            config_map(name_in_body, &json!({})),
        ));
    }
    call.succeed();
    let note = announced(&stack, &operator.declaration(), "RunFailed").await;
    for cause in [
        "unspecified was not sent: it fits none of the declared outputs",
        "misplaced was not sent: it is not a declared output of UserWorkload",
        "disguised was not sent: its body names another object",
        "undeclared was not sent: it is not a declared output of Management",
    ] {
        assert!(note.contains(cause), "{note}");
    }
    let mut writes = audit.writes(&host::service_of(&stack));
    writes.retain(|write| write.resource == "configmaps");
    assert_eq!(
        writes
            .iter()
            .map(|it| (&*it.name, it.code))
            .collect::<Vec<_>>(),
        [("good", 201)]
    );

    announced(
        &stack,
        &invalid.declaration(),
        "exactResources[0]: version is required",
    )
    .await;
    announced(
        &stack,
        &misspelt.declaration(),
        "\"Pods\" is not a lower-case plural",
    )
    .await;
    announced(&stack, &crashing, "exit status: 2, saying: out of luck").await;
    invalid.stays_idle().await;
    operator.next_call().await.succeed();

    let declarations = stack.objects(DECLARATIONS.0, DECLARATIONS.1);
    declarations.delete(&crashing).await;
    declarations.wait_until_present(&crashing).await;
    host.stop().await;
}

#[tokio::test]
async fn scenario_12_hang() {
    let stack = host::shared_stack().await;
    let wanted = entry("v1/configmaps", stack.namespace(), "a");
    let outputs = json!({"managementResources": {"exactResources": [wanted]}});
    let operator = host::operator(&stack, "hanging", &json!({}), &outputs);
    host::grant(&stack, &[], &stack).await;
    let host = host::launch(
        &stack,
        host::command(&stack, "run", &["--hosted-timeout=8s"]),
    )
    .await;

    let call = operator.next_call().await;
    call.write(Request::new(
        "Management",
        "Create",
        &wanted,
        config_map("a", &json!({})),
    ));
    fs::write(
        call.output().join("controller-results.yaml"),
        "controllerResults: []",
    )
    .unwrap();
    announced(
        &stack,
        &operator.declaration(),
        "killed after 8s; nothing was sent",
    )
    .await;
    eventually("its process group to be killed", async || {
        !call.child_lives()
    })
    .await;
    assert!(!call.input().exists() && !call.output().exists());

    let call = operator.next_call().await;
    call.write(Request::new(
        "Management",
        "Create",
        &wanted,
        config_map("a", &json!({})),
    ));
    call.exit(2);
    announced(
        &stack,
        &operator.declaration(),
        "incomplete: it ended with exit status: 2",
    )
    .await;
    assert_eq!(stack.objects("v1", "ConfigMap").find("a").await, None);

    let call = operator.next_call().await;
    call.write(Request::new(
        "Management",
        "Create",
        &wanted,
        config_map("a", &json!({})),
    ));
    call.finish(&json!([{"controllerName": "c", "status": "Panicked"}]), 0);
    assert_eq!(outcomes(&host, &operator, 3).await, ["failed"; 3]);
    stack.objects("v1", "ConfigMap").get("a").await;
    operator.next_call().await.succeed();
    host.stop().await;
}

#[tokio::test]
async fn a_run_is_private_and_waits_for_no_other_binary() {
    let stack = host::shared_stack().await;
    let operator = host::operator(&stack, "curious", &json!({}), &json!({}));
    host::grant(&stack, &[], &stack).await;
    script(&stack, "a-silent-one", "exec sleep 300");
    let mut command = host::command(&stack, "run", &["--hosted-timeout=5m"]);
    command
        .env("KUBECONFIG", stack.kubeconfig())
        .env("OPERATOR_IMAGE_VERSION", "4.20");
    let host = host::launch(&stack, command).await;

    let call = operator.next_call().await;
    let environment = call.environment();
    let value = |name: &str| environment.lines().find_map(|line| line.strip_prefix(name));
    assert_eq!(value("OPERATOR_IMAGE_VERSION="), Some("4.20"));
    assert_eq!((value("KNOCKON_"), value("KUBECONFIG=")), (None, None));
    let dirs = [
        call.input(),
        call.output(),
        Path::new(value("HOME=").unwrap()),
    ];
    for dir in dirs {
        assert_eq!(dir.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        assert_eq!(dir.read_dir().unwrap().count(), 0);
    }
    call.succeed();
    assert_eq!(outcomes(&host, &operator, 1).await, ["succeeded"]);
    assert!(!dirs.iter().any(|dir| dir.exists()));
    eventually("what it left running to be killed", async || {
        !call.child_lives()
    })
    .await;
    host.stop().await;
}

#[tokio::test]
async fn the_rights_end_at_the_declared_names() {
    let stack = host::shared_stack().await;
    let secret = |name| json!({"exactResources": [entry("v1/secrets", stack.namespace(), name)]});
    host::operator(
        &stack,
        "modest",
        &secret("read"),
        &json!({"managementResources": secret("written")}),
    );
    host::grant(&stack, &[], &stack).await;
    let user = format!(
        "system:serviceaccount:knockon:knockon-{}",
        host::service_of(&stack)
    );
    let may = async |verb: &str, name: &str| {
        let attributes = json!({"verb": verb, "resource": "secrets", "namespace": stack.namespace(), "name": name});
        let review =
            json!({"metadata": {}, "spec": {"user": user, "resourceAttributes": attributes}});
        let reviews = stack.objects("authorization.k8s.io/v1", "SubjectAccessReview");
        reviews.create(review).await["status"]["allowed"] == true
    };
    eventually("the rights", async || {
        may("get", "read").await && may("update", "written").await
    })
    .await;
    for (verb, name) in [
        ("get", "other"),
        ("list", ""),
        ("update", "read"),
        ("delete", "other"),
    ] {
        assert!(!may(verb, name).await, "{verb} {name}");
    }
}

#[tokio::test]
async fn what_a_crashing_run_logs_stays_out_of_its_report() {
    let stack = host::shared_stack().await;
    let text = r#"[ "$1" != apply-configuration ] || { echo hunter2 >&2; exit 2; }"#;
    let leaking = script(&stack, "leaking", text);
    let host = host::start(&stack, &[]).await;
    let report = announced(&stack, &leaking, "exit status: 2").await;
    host.stop().await;
    assert!(!report.contains("hunter2"), "{report}");
}

#[tokio::test]
async fn a_secret_that_a_controller_quotes_stays_out_of_its_report() {
    let stack = host::shared_stack().await;
    let secret = json!({"metadata": {"name": "login"}, "stringData": {"password": "hunter2"}});
    stack.objects("v1", "Secret").create(secret).await;
    let inputs = json!({"exactResources": [entry("v1/secrets", stack.namespace(), "login")]});
    let operator = host::operator(&stack, "quoting", &inputs, &json!({}));
    let host = host::start(&stack, &[]).await;
    let errors = json!([{"message": "cannot log in with hunter2"}]);
    let results = json!([{"controllerName": "only", "status": "Failed", "errors": errors}]);
    operator.next_call().await.finish(&results, 1);
    let report = announced(&stack, &operator.declaration(), "cannot log in with").await;
    operator.next_call().await.succeed();
    host.stop().await;
    assert!(report.contains("with [redacted]"), "{report}");
}
