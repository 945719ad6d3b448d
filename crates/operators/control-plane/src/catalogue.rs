//! The services, as data.
//!
//! A [`Service`] is a section of the plane. It has one or more kinds of [`Child`], and a child
//! has images, endpoint [`Group`]s, certificates, [`Credential`]s and [`Rule`]s. Paths in an entry are
//! relative to the child's template, which is also its `spec`; `*` stands for every key of a map.

mod certificate;
mod child;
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

pub(crate) use certificate::{Ca, Leaf, Usage};
pub use child::{Child, Inherit};
pub(crate) use child::{ImageUse, Naming};
pub use credential::Credential;
pub use group::Group;
pub(crate) use group::{Endpoint, Shape, Site};
pub(crate) use images::{APACHE_ALIASES, CLIENT_IMAGE, ImageField, TEST_IMAGES};
pub(crate) use operators::{ServiceOperator, UPSTREAM};
pub use rule::Rule;
pub(crate) use rule::{Demand, Fill};
pub use service::Service;
pub(crate) use service::{Part, Switch};

use crate::api::plane::Plane;
use crate::engine::Draft;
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
                .setting(service, "")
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
                && Draft::all(service, plane)
                    .iter()
                    .any(|draft| draft.is_on(&part.switch))
        };
        self.is_enabled(service, plane)
            && (requirement == service.title || service.parts.iter().any(part_is_on))
    }
}
