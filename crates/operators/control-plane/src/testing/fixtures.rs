//! Specs, releases and certificates for tests.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use knockon_sdk::pki::Identity;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::catalogue::{Catalogue, Naming};
use crate::environment::Environment;
use crate::image_variables;
use crate::kinds::PLANE;
use crate::path::Path;
use crate::release::Release;

pub const NAME: &str = "plane";

/// Every image is called `<variable>:<version>`.
pub fn environment(version: &str) -> Environment {
    environment_for(Catalogue::openstack(), version)
}

pub fn environment_for(catalogue: Catalogue, version: &str) -> Environment {
    let variables = image_variables(&catalogue)
        .into_iter()
        .map(|name| (name.clone(), format!("{name}:{version}")));
    let release = Release {
        version: version.into(),
        ..Release::new(&catalogue, &variables.collect())
    };
    Environment {
        catalogue,
        release,
        system_trust: Vec::new(),
    }
}

/// A spec with every service and part of the catalogue on, and as few templates as that takes.
pub fn everything() -> Value {
    let mut spec = json!({"secret": "s1", "storageClass": "fast"});
    for service in Catalogue::openstack().services {
        let section = &mut spec[service.section];
        *section = json!({"enabled": true});
        for child in &service.children {
            if let Naming::ByKey { .. } = child.naming {
                child
                    .template
                    .with_key(Some(service.section))
                    .set(section, json!({}));
            }
            service
                .parts
                .iter()
                .for_each(|part| child.template.join(&part.switch).set(section, true));
        }
    }
    spec["ovn"]["template"]["ovnController"] = json!({"nicMappings": {"datacentre": "eth1"}});
    spec["ironic"]["template"] = json!({"ironicConductors": [{}]});
    spec
}

/// The part of [`everything`] that has these sections and what they require. It settles far sooner.
pub fn only(sections: &[&str]) -> Value {
    let services = Catalogue::openstack().services;
    let (mut next, mut kept) = (sections.to_vec(), BTreeSet::new());
    while let Some(section) = next.pop() {
        let service = services.iter().find(|it| it.section == section).unwrap();
        if kept.insert(section) {
            let of_parts = service.parts.iter().flat_map(|part| part.requires).copied();
            let titles: Vec<_> = service
                .requires
                .iter()
                .map(|need| need.title)
                .chain(of_parts)
                .collect();
            next.extend(
                services
                    .iter()
                    .filter(|it| titles.contains(&it.title))
                    .map(|it| it.section),
            );
        }
    }
    let mut spec = everything();
    spec.as_object_mut()
        .unwrap()
        .retain(|key, value| !value.is_object() || kept.contains(key.as_str()));
    spec
}

/// Applies a JSON merge patch.
pub fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

pub fn plane_object(spec: &Value) -> DynamicObject {
    let mut plane = PLANE.object(NAME, json!({"spec": spec})).within("ns");
    plane.metadata.uid = Some("abcdef-uid".into());
    plane
}

/// A self-signed certificate that expires at the start of `year`.
pub fn certificate(name: &str, year: i32) -> String {
    let end: Timestamp = format!("{year}-01-01T00:00:00Z").parse().unwrap();
    let identity = Identity::self_signed(name, &[], 0..end.as_second()).unwrap();
    identity.certificate.pem()
}

/// The value at a dotted path, or null.
pub fn at(value: &Value, path: impl Into<Path>) -> Value {
    path.into().get(value).cloned().unwrap_or_default()
}
