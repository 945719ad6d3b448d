//! The engine's rules, each checked for every service in the catalogue that it can apply to.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::services;
use crate::admission::validate_plane;
use crate::catalogue::{Catalogue, Endpoint, Inherit};
use crate::cluster::Observed;
use crate::kinds::{CERTIFICATE, PLANE, ROUTE, SERVICE, VERSION};
use crate::testing::{NAME, World, at, everything, merged, plane_object, service_name};

/// The fields at which admission refuses `spec`, with its messages.
fn refusals(spec: &Value) -> Vec<(String, String)> {
    let found = validate_plane(
        &Catalogue::openstack(),
        &plane_object(spec),
        None,
        &Observed::default(),
    );
    found
        .into_iter()
        .map(|violation| (violation.field, violation.message))
        .collect()
}

#[test]
fn a_child_that_has_not_observed_its_generation_shows_only_its_errors() {
    let world = World::settled(&everything());
    world.edit(&json!({"nodeSelector": {"zone": "b"}}));
    world.reconcile();
    let services = services();
    // Each service's first child, then each one's second, and so on.
    for place in 0..services.iter().map(|it| it.children.len()).max().unwrap() {
        let children = || {
            services
                .iter()
                .filter_map(|it| Some((it, it.children.get(place)?.kind)))
        };
        let report = |status: Value| {
            for (_, kind) in children() {
                world
                    .of(kind)
                    .patch_status(&world.all(kind)[0].name_any(), &status);
            }
            world.reconcile();
        };
        let assert_waiting = || {
            for (service, kind) in children() {
                assert_eq!(
                    world.condition(&service.condition).reason,
                    "Requested",
                    "{}",
                    kind.name
                );
            }
        };
        // Neither its stale Ready, nor a stale complaint, nor a ready sibling counts.
        assert_waiting();
        report(json!({"conditions": [{"type": "Ready", "status": "False", "reason": "Stale"}]}));
        assert_waiting();
        let failure = json!({"type": "DBReady", "status": "False", "reason": "Error", "severity": "Warning", "message": "no database"});
        report(json!({"observedGeneration": null, "conditions": [failure]}));
        let mut messages = Vec::new();
        for (service, kind) in children() {
            let message = world.condition(&service.condition).message;
            assert_eq!(message, format!("{}: no database", kind.name));
            messages.push(message);
            world.report_ready(kind);
        }
        assert!(messages.contains(&world.condition("Ready").message));
        world.reconcile();
    }
    for service in &services {
        assert!(
            world.condition(&service.condition).is_true(),
            "{}",
            service.title
        );
    }
    assert!(world.condition("Ready").is_true());
}

#[test]
fn scenario_08_a_requested_public_secret_is_never_replaced_by_a_generated_one() {
    let idle = json!({"glance": {"template": {"glanceAPIs": {"default": {"replicas": 0}}}}});
    let world = World::settled(&merged(everything(), &idle));
    world.put_secret("mine", &[("tls.crt", "c"), ("tls.key", "k")]);
    let (mut plane, mut checks) = (world.get(PLANE, NAME), Vec::new());
    world.each_site(|_, draft, site| {
        if site.endpoints.contains(&Endpoint::Public) {
            let (path, service) = (
                site.certificate_name(Endpoint::Public).unwrap(),
                service_name(site, Endpoint::Public),
            );
            let mut template = at(&plane.data, draft.field(""));
            draft.child.schema.set(&mut template, &path, "mine".into());
            draft.field("").set(&mut plane.data, template);
            checks.push((draft.child.kind, draft.name.clone(), path, service));
        }
    });
    assert!(checks.len() >= 21);
    assert_eq!(world.all(ROUTE).len(), checks.len());
    world.put(PLANE, plane);
    world.settle();
    let unrouted = [
        json!({"spec": {"type": "LoadBalancer"}}),
        json!({"metadata": {"annotations": {"core.openstack.org/ingress_create": "false"}}}),
    ];
    let mut unrouted = unrouted.iter().cycle();
    for (kind, name, path, service) in &checks {
        assert_eq!(
            at(&world.spec(*kind, name), path),
            format!("cert-{service}-svc"),
            "behind a Route"
        );
        world.patch(SERVICE, service, unrouted.next().unwrap());
    }
    world.settle();
    for (kind, name, path, service) in &checks {
        assert_eq!(at(&world.spec(*kind, name), path), "mine", "{service}");
        assert!(
            world.find(CERTIFICATE, &format!("{service}-svc")).is_none(),
            "{service}"
        );
    }
    assert!(
        world
            .condition("OpenStackControlPlaneCustomTLSReadyCondition")
            .is_true()
    );
    assert!(
        world
            .all(CERTIFICATE)
            .iter()
            .all(|it| !it.name_any().contains("-public-"))
    );
    world.assert_a_pass_writes_nothing();
}

#[test]
fn a_missing_template_or_secret_is_defaulted() {
    let world = World::settled(&everything());
    for template in [None, Some(json!(null)), Some(json!({}))] {
        let mut spec = everything();
        for service in services() {
            if let (Some(template), None) = (&template, spec[service.section].get("template")) {
                spec[service.section]["template"] = template.clone();
            }
        }
        assert_eq!(refusals(&spec), []);
        world.put(PLANE, plane_object(&spec));
        world.reconcile();
        assert!(world.condition("Ready").is_true());
        for child in world.environment.catalogue.children() {
            let rendered = &world.all(child.kind)[0].data["spec"];
            for (_, path) in child
                .inherits
                .iter()
                .filter(|(item, _)| *item == Inherit::Secret)
            {
                assert_eq!(at(rendered, path), "s1", "{} {path}", child.kind.name);
            }
        }
    }
    world.edit(&json!({"secret": null, "storageClass": null}));
    world.settle();
    assert!(world.condition("Ready").is_true());
}

#[test]
fn a_template_of_any_shape_is_no_reason_to_panic() {
    for odd in [
        json!("text"),
        json!([1]),
        json!({"override": 1, "tls": [], "auth": true, "glanceAPIs": 1, "cellTemplates": {"cell0": 1}, "options": {}}),
    ] {
        let mut spec = everything();
        for service in services() {
            service.children.iter().for_each(|child| {
                child
                    .template
                    .with_key(Some("odd"))
                    .set(&mut spec[service.section], odd.clone());
            });
        }
        let world = World::new(&spec);
        for _ in 0..2 {
            world.reconcile();
            world.issue_certificates();
        }
        assert_eq!(
            world
                .condition("OpenStackControlPlaneKeystoneAPIReady")
                .status,
            "False"
        );
    }
}

#[test]
fn an_empty_custom_image_counts_as_unset() {
    let spec = json!({"cinder": {"template": {"cinderVolumes": {"a": {}}}}, "manila": {"template": {"manilaShares": {"a": {}}}}});
    let world = World::settled(&merged(everything(), &spec));
    let children = || {
        json!(
            world
                .environment
                .catalogue
                .kinds()
                .flat_map(|kind| world.all(kind))
                .collect::<Vec<_>>()
        )
    };
    let (before, images) = (children(), world.version().status.container_images);
    for field in world.environment.catalogue.image_fields() {
        let empty = if field.is_map() {
            json!({"a": "", "default": ""})
        } else {
            json!("")
        };
        world.patch(
            VERSION,
            NAME,
            &json!({"spec": {"customContainerImages": {field.0: empty}}}),
        );
    }
    world.reconcile();
    assert_eq!(world.version().status.container_images, images);
    assert_eq!(children(), before);
    assert!(world.condition("Ready").is_true());
}

#[test]
fn scenario_05_a_credentials_lifetime_is_validated_after_defaults_are_merged() {
    let mut checked = 0;
    for service in services() {
        for credential in service.children.iter().flat_map(|child| &child.credentials) {
            let with = |top: Value, own: Value| {
                merged(
                    everything(),
                    &json!({"applicationCredential": top, service.section: {credential.settings: own}}),
                )
            };
            let (on, short) = (
                json!({"enabled": true}),
                json!({"enabled": true, "expirationDays": 2}),
            );
            let fields: Vec<_> = refusals(&with(on.clone(), short.clone()))
                .into_iter()
                .map(|(field, _)| field)
                .collect();
            assert_eq!(fields, [service.field(credential.settings).to_string()]);
            assert_eq!(
                refusals(&with(
                    on.clone(),
                    json!({"enabled": true, "gracePeriodDays": 730})
                ))
                .len(),
                1
            );
            assert_eq!(
                refusals(&with(
                    on,
                    merged(short.clone(), &json!({"gracePeriodDays": 1}))
                )),
                []
            );
            assert_eq!(
                refusals(&with(
                    json!({"enabled": true, "gracePeriodDays": 1}),
                    short.clone()
                )),
                []
            );
            assert_eq!(refusals(&with(json!({"enabled": false}), short)), []);
            checked += 1;
        }
    }
    assert!(checked >= 18);
}

#[test]
fn dependencies_are_enforced() {
    let all = services();
    for service in &all {
        let parts = service
            .parts
            .iter()
            .flat_map(|part| part.requires.iter().map(|need| (part.title, *need)));
        for (title, need) in service
            .requires
            .iter()
            .map(|need| (service.title, need.title))
            .chain(parts)
        {
            let provider = all
                .iter()
                .find(|other| need.split('.').next() == Some(other.title))
                .unwrap();
            let switch = provider
                .parts
                .iter()
                .find(|part| part.title == need)
                .map_or("enabled".into(), |part| {
                    provider.children[0].template.join(&part.switch)
                });
            let mut spec = everything();
            switch.set(&mut spec[provider.section], false);
            let start = format!("{title} requires these services to be enabled: ");
            let refusal = refusals(&spec)
                .into_iter()
                .find(|(_, message)| message.starts_with(&start));
            let (field, message) =
                refusal.unwrap_or_else(|| panic!("{title} is accepted without {need}"));
            assert!(
                field.starts_with(&format!("spec.{}.", service.section))
                    && field.ends_with(".enabled")
                    && message.contains(need),
                "{field}: {message}"
            );
        }
    }
}
