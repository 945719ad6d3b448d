//! Whole passes over a namespace in memory.

mod children;
mod conformance;
mod endpoints;
mod isolation;
mod rules;
mod takeover;
mod templates;
mod trust;

use crate::catalogue::{Catalogue, Service};

fn services() -> Vec<Service> {
    Catalogue::openstack().services
}
