//! What happens to one service, or one key, touches no other.

use kube::ResourceExt;
use serde_json::json;

use super::services;
use crate::catalogue::{ChildDraft, Naming};
use crate::kinds::{CERTIFICATE, CREDENTIAL, PLANE, ROUTE};
use crate::testing::{World, at, everything, merged, plane_object};

#[test]
fn a_violation_that_bypassed_admission_leaves_the_children_as_they_are() {
    let world = World::settled(&everything());
    world.edit(&json!({"keystone": {"enabled": false}, "nodeSelector": {"zone": "b"}}));
    world.reconcile();
    for service in services()
        .iter()
        .filter(|service| service.requires.iter().any(|need| need.title == "Keystone"))
    {
        assert_eq!(
            world.condition(&service.condition).reason,
            "Error",
            "{}",
            service.title
        );
        assert_eq!(
            world.all(service.children[0].kind)[0].metadata.generation,
            world.all(service.children[0].kind)[0].data["status"]["observedGeneration"].as_i64()
        );
    }
    assert_eq!(world.child("DNSMasq", "dns")["nodeSelector"]["zone"], "b");
}

#[test]
fn a_failing_service_holds_up_no_other() {
    let (world, services) = (World::settled(&everything()), services());
    // Every other service fails, so each has one that works on either side.
    for (first, round) in ["even", "odd"].into_iter().enumerate() {
        let failing = || services.iter().skip(first).step_by(2);
        let is_refused = |kind| failing().any(|it| it.children[0].kind == kind);
        for kind in world.environment.catalogue.kinds() {
            let answer = if is_refused(kind) {
                Err((403, "by the test".into()))
            } else {
                Ok(())
            };
            world.of(kind).admit_with(move |_| answer.clone());
        }
        world.edit(&json!({"nodeSelector": {"round": round}}));
        world.reconcile();
        for service in failing() {
            assert_eq!(world.condition(&service.condition).reason, "Error");
        }
        for other in world
            .environment
            .catalogue
            .kinds()
            .filter(|it| !is_refused(*it))
        {
            assert_eq!(
                world.all(other)[0].data["spec"]["nodeSelector"]["round"],
                round,
                "{}",
                other.name
            );
        }
    }
}

#[test]
fn every_credential_reaches_its_child_and_disabling_removes_all_but_the_databases() {
    let mut spec = merged(
        everything(),
        &json!({"applicationCredential": {"enabled": true}}),
    );
    for service in services() {
        for credential in service.children.iter().flat_map(|child| &child.credentials) {
            spec[service.section][credential.settings] = json!({"enabled": true});
        }
    }
    let world = World::settled(&spec);
    let plane = world.plane();
    for service in services() {
        for draft in ChildDraft::all(&service, &plane) {
            for credential in &draft.child.credentials {
                let name = format!("ac-{}", credential.name.unwrap_or(&draft.name));
                let path = credential.to.with_key(Some("default"));
                assert_eq!(
                    at(&world.spec(draft.child.kind, &draft.name), path),
                    format!("{name}-secret")
                );
                assert_eq!(world.spec(CREDENTIAL, &name)["secret"], "s1", "{name}");
            }
        }
    }

    world.put(PLANE, plane_object(&json!({})));
    world.reconcile();
    let kinds = world
        .environment
        .catalogue
        .kinds()
        .chain([CREDENTIAL, ROUTE, CERTIFICATE]);
    let left: Vec<_> = kinds
        .flat_map(|kind| world.all(kind))
        .map(|object| object.name_any())
        .filter(|name| !name.starts_with("rootca-"))
        .collect();
    assert_eq!(left, ["galera", "galera-galera-svc", "instanceha-metrics"]);
    assert!(world.plane().status.container_images.is_empty());
    assert!(world.condition("Ready").is_true());
}

#[test]
fn removing_a_key_deletes_that_child_alone() {
    for service in services() {
        for child in service
            .children
            .iter()
            .filter(|child| matches!(child.naming, Naming::ByKey { .. }))
        {
            let alone = json!({service.section: everything()[service.section]});
            let (mut spec, extra) = (alone.clone(), child.template.with_key(Some("extra")));
            extra.set(&mut spec[service.section], json!({}));
            let world = World::settled(&spec);
            let certificates = world.all(CERTIFICATE).len();
            world.put(PLANE, plane_object(&alone));
            world.reconcile();
            assert_eq!(
                world
                    .all(child.kind)
                    .iter()
                    .map(ResourceExt::name_any)
                    .collect::<Vec<_>>(),
                [service.section]
            );
            assert_eq!(world.all(CERTIFICATE).len(), certificates - 1);
        }
    }
}
