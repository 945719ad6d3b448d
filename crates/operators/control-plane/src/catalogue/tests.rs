use std::collections::BTreeSet;

use super::*;

fn assert_distinct<T: Ord + std::fmt::Debug>(items: impl IntoIterator<Item = T>) {
    let mut seen = BTreeSet::new();
    for item in items {
        assert!(!seen.contains(&item), "{item:?} appears twice");
        seen.insert(item);
    }
}

#[test]
fn no_two_services_share_a_name() {
    let catalogue = Catalogue::openstack();
    assert!(catalogue.services.len() >= 24);
    assert_distinct(catalogue.services.iter().map(|service| service.section));
    assert_distinct(catalogue.services.iter().map(|service| service.title));
    assert_distinct(catalogue.services.iter().map(|service| &service.condition));
    assert_distinct(catalogue.kinds());
}

#[test]
fn requirements_name_services_or_their_parts() {
    let services = Catalogue::openstack().services;
    let parts = || services.iter().flat_map(|service| &service.parts);
    let titles: Vec<_> = services
        .iter()
        .map(|service| service.title)
        .chain(parts().map(|part| part.title))
        .collect();
    let needs = services
        .iter()
        .flat_map(|service| &service.requires)
        .map(|need| need.title);
    for need in needs.chain(parts().flat_map(|part| part.requires.iter().copied())) {
        assert!(titles.contains(&need), "{need}");
    }
}

/// Disabling a service drops its fields from the plane's status.
#[test]
fn an_image_field_belongs_to_one_service() {
    let services = Catalogue::openstack().services;
    assert_distinct(
        services
            .iter()
            .flat_map(|service| service.image_fields(crate::api::version::Stage::ControlPlane)),
    );
}

#[test]
fn every_child_has_what_the_engine_reads() {
    for child in Catalogue::openstack().children() {
        let (kind, empty) = (child.kind.name, serde_json::json!({}));
        assert!(
            child.images.iter().any(|image| !image.optional),
            "{kind} has no image"
        );
        for group in child.groups.iter().filter(|group| group.marker.is_some()) {
            assert!(
                child.schema.effective(&empty, &group.timeout).is_some(),
                "{kind} has no default for {}",
                group.timeout
            );
        }
        for credential in &child.credentials {
            assert!(
                child
                    .inherits
                    .contains(&(Inherit::Secret, credential.secret.clone())),
                "{kind} does not inherit {}",
                credential.secret
            );
        }
    }
}
