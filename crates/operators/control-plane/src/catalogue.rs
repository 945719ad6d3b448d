//! The services, as data.
//!
//! A [`Service`] is a section of the plane. It has one or more kinds of [`Child`], and a child
//! has images, endpoint [`Group`]s, certificates, [`Credential`]s and [`Rule`]s. Paths in an entry are
//! relative to the child's template, which is also its `spec`; `*` stands for every key of a map.

mod certificate;
mod child;
mod child_draft;
#[cfg(test)]
mod conformance;
mod credential;
mod group;
mod images;
mod operators;
mod rule;
mod service;
mod services;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use certificate::{Leaf, Usage};
pub(crate) use child::Naming;
pub use child::{Child, Inherit};
pub(crate) use child_draft::ChildDraft;
pub use credential::Credential;
pub use group::Group;
pub(crate) use group::{Endpoint, Shape, Site};
pub(crate) use images::{APACHE_ALIASES, CLIENT_IMAGE, ImageField, TEST_IMAGES};
pub(crate) use operators::{ServiceOperator, UPSTREAM};
pub(crate) use rule::Constraint;
pub use rule::Rule;
pub use service::Service;
pub(crate) use service::{Part, Switch};

use self::images::OTHERS;
use self::operators::{irregular, regular};
use crate::api::plane::Plane;
pub use crate::kinds::Kind;

/// The services that a plane can hold.
#[derive(Clone, Debug)]
pub struct Catalogue {
    pub(crate) services: Vec<Service>,
}

impl Catalogue {
    /// OpenStack's services.
    pub fn openstack() -> Self {
        Self {
            services: services::all(),
        }
    }

    /// This catalogue with one more service.
    #[must_use]
    pub fn with(mut self, service: Service) -> Self {
        self.services.push(service);
        self
    }

    /// The type of every child.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.children().map(|child| child.kind)
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = &Child> {
        self.services.iter().flat_map(|service| &service.children)
    }

    pub(crate) fn is_enabled(&self, service: &Service, plane: &Plane) -> bool {
        match service.switch {
            Switch::With(other) => self.provides(other, plane),
            Switch::Own { default } => plane
                .setting(service.section, "")
                .is_some_and(|section| section["enabled"].as_bool().unwrap_or(default)),
        }
    }

    /// Whether a requirement is met: a service's title, or `Title.Part`.
    pub(crate) fn provides(&self, requirement: &str, plane: &Plane) -> bool {
        let title = requirement.split('.').next();
        let Some(service) = self
            .services
            .iter()
            .find(|service| Some(service.title) == title)
        else {
            return false;
        };
        let part_is_on = |part: &Part| {
            part.title == requirement
                && ChildDraft::all(service, plane)
                    .iter()
                    .any(|draft| draft.is_on(&part.switch))
        };
        self.is_enabled(service, plane)
            && (requirement == service.title || service.parts.iter().any(part_is_on))
    }

    /// Those of the services, and those that come with them, in order of name.
    pub(crate) fn operators(&self) -> Vec<ServiceOperator> {
        let mut all = BTreeMap::from(irregular().map(|operator| (operator.name, operator)));
        for service in self.services.iter().filter(|it| it.operator != UPSTREAM) {
            let name = service.operator;
            let operator = all.entry(name).or_insert_with(|| regular(name));
            let kinds = service.children.iter().map(|child| child.kind);
            match service.operator_switch {
                Some(variable) => operator.switches.push((variable, kinds.collect())),
                None => operator.kinds.extend(kinds),
            }
        }
        all.into_values().collect()
    }

    pub(crate) fn image_fields(&self) -> BTreeSet<ImageField> {
        let used = self
            .children()
            .flat_map(|child| &child.images)
            .map(|image| image.field);
        used.chain(OTHERS)
            .chain(TEST_IMAGES.map(|(_, field)| field))
            .map(ImageField)
            .collect()
    }
}
