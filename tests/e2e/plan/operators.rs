//! For a table of edits to each operator, the plan equals what then happens.

use knockon_api::plan::{Action, Plan};
use knockon_control_plane::catalogue::{Catalogue, Kind};
use knockon_demo::FakeOperators;
use serde_json::{Value, json};

use super::{EXAMPLE, config, manifest, secret, stack, target, trial::trial, truth::Truth};
use crate::{
    cluster_manager::hub,
    control_plane::{base, deployment::Deployment, plane, with_cyborg},
    explain::{reserve_ports, start_explaining},
    operator_policy::case::{self, Case},
    support::Stack,
};

/// Asserts that a plan has an operator do this to some object of a resource.
#[track_caller]
fn assert_writes(plan: &Plan, action: Action, resource: &str) {
    let mut changes = plan.runs.iter().flat_map(|it| &it.changes);
    let found = changes.any(|it| it.action == action && it.object.type_.resource == resource);
    assert!(found, "nothing would {action:?} {resource}: {plan:#?}");
}

#[tokio::test]
async fn the_example() {
    let stack = stack().await;
    let kinds = [
        (EXAMPLE, "Target"),
        (EXAMPLE, "Config"),
        ("v1", "Secret"),
        ("v1", "Namespace"),
    ];
    let truth = Truth {
        stack: &stack,
        operators: &["example"],
        kinds: kinds
            .map(|(version, kind)| stack.objects(version, kind))
            .into(),
        is_shared: true,
    };
    let new = format!("{}-new", stack.namespace());
    let namespace = manifest("v1", "Namespace", &new, json!({}));
    let mut within = [target("c", None), config("far", &["c"])];
    for object in &mut within {
        object["metadata"]["namespace"] = json!(new);
    }
    for (what, edit) in [
        (
            "new Targets",
            vec![target("a", Some("db")), target("b", None)],
        ),
        ("a Config", vec![config("hello", &["a"])]),
        ("a Config that moves", vec![config("hello", &["b"])]),
        ("a Secret", vec![secret(&json!({"user": "someone"}))]),
        (
            "a new key",
            vec![secret(&json!({"user": "someone", "host": "somewhere"}))],
        ),
        (
            "a dropped field",
            vec![target("a", None), target("b", Some("db"))],
        ),
        (
            "a new namespace",
            [&[namespace.clone()][..], &within].concat(),
        ),
    ] {
        assert_writes(&truth.apply(what, &edit).await, Action::Update, "targets");
    }
    for (what, edit) in [
        ("no Config", config("", &[])),
        ("no Secret", secret(&json!({}))),
    ] {
        assert_writes(
            &truth.delete(what, &[edit]).await,
            Action::Update,
            "targets",
        );
    }
    let plan = truth.delete("no namespace", &[namespace]).await;
    assert_eq!(plan.collected.len(), 3, "{plan:#?}");
}

#[tokio::test]
async fn operator_policy() {
    let stack = stack().await;
    stack.install_stand_ins(case::OPERATOR).await;
    stack
        .run_operator(case::OPERATOR, &["--poll-interval", "1h"])
        .await;
    let case = Case::within(stack);
    let (stack, olm) = (&case.stack, &case.olm);
    olm.serve_catalog().await;
    let namespaces = stack.objects("v1", "Namespace");
    let truth = Truth {
        stack,
        operators: &[case::OPERATOR],
        kinds: vec![
            case.policies.clone(),
            olm.groups(),
            olm.subscriptions(),
            namespaces,
        ],
        is_shared: true,
    };
    let policy = |action, changes: Value| {
        let policy = case.policy(case::POLICY, action, changes);
        [case.policies.typed(policy)]
    };
    let beta = || json!({"subscription": {"channel": "beta"}});

    let plan = truth.apply("inform", &policy("inform", json!({}))).await;
    assert_writes(&plan, Action::Update, "operatorpolicies");
    let plan = truth.apply("enforce", &policy("enforce", json!({}))).await;
    for resource in ["namespaces", "operatorgroups", "subscriptions"] {
        assert_writes(&plan, Action::Create, resource);
    }
    let plan = truth
        .apply("another channel", &policy("enforce", beta()))
        .await;
    assert_writes(&plan, Action::Update, "subscriptions");
    let plan = truth
        .delete("no Subscription", &[olm.subscription().await])
        .await;
    assert_writes(&plan, Action::Create, "subscriptions");
    let removal = policy("enforce", json!({"complianceType": "mustnothave"}));
    let plan = truth.apply("mustnothave", &removal).await;
    assert_writes(&plan, Action::Delete, "subscriptions");
}

#[tokio::test]
async fn control_plane() {
    let (stack, catalogue) = (stack().await, Catalogue::openstack());
    stack.install_stand_ins("control-plane").await;
    let deployment = Deployment::new(&stack, &catalogue, "1");
    deployment.start(&stack).await;
    let kinds = "OpenStackControlPlane OpenStackVersion OpenStackBackupConfig OpenStackClient Galera \
        RabbitMq Memcached KeystoneAPI PlacementAPI Cyborg Certificate Issuer ConfigMap Secret Service Route \
        OpenStackDataPlaneService";
    let is_child = |it: &Kind| kinds.split(' ').any(|kind| kind == it.name);
    let children = catalogue.kinds().filter(is_child);
    let played = plane::Plane {
        others: FakeOperators::new(stack.client(), stack.namespace(), children),
        kinds: Vec::new(),
        stack,
    };
    let stack = &played.stack;
    let truth = Truth {
        stack,
        operators: &["control-plane", "control-plane-version"],
        kinds: kinds
            .split(' ')
            .map(|it| plane::objects(stack, it))
            .collect(),
        is_shared: true,
    };
    let plane = |mut spec: Value| {
        // Certificates would wait for cert-manager.
        spec["tls"] = json!({"ingress": {"enabled": false}, "podLevel": {"enabled": false}});
        let version = "core.openstack.org/v1beta1";
        [manifest(
            version,
            plane::PLANE,
            plane::NAME,
            json!({"spec": spec}),
        )]
    };

    let plan = truth.apply("a new plane", &plane(base(&json!({})))).await;
    assert_writes(&plan, Action::Create, "openstackversions");
    played.settle().await;
    let plan = truth.apply("Cyborg", &plane(with_cyborg(&json!({})))).await;
    assert_writes(&plan, Action::Create, "cyborgs");
    let moved = with_cyborg(&json!({"secret": "s2", "nodeSelector": {"infra": "yes"}}));
    let plan = truth.apply("a node selector", &plane(moved)).await;
    assert_writes(&plan, Action::Update, "keystoneapis");
    let memcached = plane::objects(stack, "Memcached").get("memcached").await;
    let plan = truth.delete("no Memcached", &[memcached]).await;
    assert_writes(&plan, Action::Create, "memcacheds");
    let without = base(&json!({"cyborg": {"enabled": false}}));
    let plan = truth.apply("no Cyborg", &plane(without)).await;
    assert_writes(&plan, Action::Delete, "cyborgs");
    let plan = truth.delete("no plane", &plane(json!({}))).await;
    assert_writes(&plan, Action::Delete, "openstackcontrolplanes");
    assert!(plan.collected.len() > 4, "{plan:#?}");
}

#[tokio::test]
async fn cluster_manager() {
    let stack = Stack::start().await;
    let ports = reserve_ports(&stack);
    start_explaining(&stack, &ports).await;
    stack.create_namespace(hub::OPERATOR_NAMESPACE).await;
    let flags = [
        "--enable-sync-labels",
        "--manage-cluster-access",
        &hub::write_crds(stack.dir()),
    ];
    stack.install_stand_ins(hub::OPERATOR).await;
    stack.run_operator(hub::OPERATOR, &flags).await;
    let kinds = hub::KINDS
        .iter()
        .chain(&["ClusterManager", "ManagedCluster"]);
    let mut truth = Truth {
        stack: &stack,
        operators: &[
            hub::OPERATOR,
            "cluster-manager-access",
            "cluster-manager-shared-roles",
        ],
        kinds: kinds
            .map(|it| hub::objects_of(&stack.client(), it))
            .collect(),
        is_shared: false,
    };
    let object = |kind, name, fields| [manifest(hub::api_version(kind), kind, name, fields)];
    let manager = |fields| object("ClusterManager", hub::NAME, fields);
    let cluster = object(
        "ManagedCluster",
        "edge",
        json!({"spec": {"hubAcceptsClient": true}}),
    );

    let plan = truth
        .apply("a new hub", &manager(json!({"spec": {}})))
        .await;
    assert_writes(&plan, Action::Create, "deployments");
    let plan = truth.apply("an accepted cluster", &cluster).await;
    assert_writes(&plan, Action::Create, "rolebindings");
    let fields = json!({"metadata": {"labels": {"team": "a"}}, "spec": hub::everything()});
    let plan = truth
        .apply("a label and every component", &manager(fields))
        .await;
    assert_writes(&plan, Action::Update, "rolebindings");

    // What is in charge has left nothing to do, but the same code with another setting has.
    let tried = trial(&stack, hub::OPERATOR, &flags).await;
    tried.assert(0, &["No changes. 3 primaries would run and write nothing."]);
    let tried = trial(&stack, hub::OPERATOR, &flags[1..]).await;
    tried.assert(0, &["-    team: a\n"]);

    let plan = truth
        .apply("the defaults again", &manager(json!({"spec": {}})))
        .await;
    assert_writes(&plan, Action::Delete, "deployments");
    let deployments = hub::objects_of(&stack.client(), "Deployment");
    let deployment = deployments.list("").await.remove(0);
    let mut drift = deployments.typed(json!({"metadata": {}, "spec": deployment["spec"]}));
    drift["spec"]["replicas"] = json!(7);
    for field in ["name", "namespace"] {
        drift["metadata"][field] = deployment["metadata"][field].clone();
    }
    let plan = truth.apply("drift", &[drift]).await;
    assert_writes(&plan, Action::Update, "deployments");
    let plan = truth.delete("no Deployment", &[deployment]).await;
    assert_writes(&plan, Action::Create, "deployments");
    let plan = truth.delete("no cluster", &cluster).await;
    assert_writes(&plan, Action::Delete, "clusterroles");
    // The CRD of ManagedClusters goes with the hub.
    truth.kinds.pop();
    let plan = truth.delete("no hub", &manager(json!({}))).await;
    assert_writes(&plan, Action::Delete, "clustermanagers");
}
