//! The control-plane operator: OpenStack's services from one engine and a catalogue.
//!
//! ```text
//! OpenStackControlPlane ──owns──▶ one child per service, with its Certificates, Routes and credential
//!     │ owns      ▲ paces                  │ its own operator makes
//!     ▼           │                        ▼
//!    OpenStackVersion ◀── node sets     Services, which the plane finds by label
//! ```
//!
//! [`catalogue`] says what each service is. `engine` and `version` decide what to write, and
//! `admission` what to accept; all three are pure. `operator` connects them to the SDK.

mod admission;
mod api;
pub mod catalogue;
mod cluster;
mod engine;
mod kinds;
mod operator;
mod path;
mod problem;
mod schema;
#[cfg(test)]
mod testing;
mod version;

use std::collections::BTreeSet;

use knockon_sdk::{Operator, Result};

use crate::catalogue::Catalogue;
use crate::engine::Trusted;
use crate::version::{Release, release};

/// What the process reads once, at its start.
struct Environment {
    catalogue: Catalogue,
    release: Release,
    system_trust: Vec<Trusted>,
}

/// The operators of OpenStackControlPlane and OpenStackVersion. The release that they deploy
/// comes from `OPENSTACK_RELEASE_VERSION` and the [`image_variables`].
pub fn operators() -> Result<Vec<Operator>> {
    operators_for(Catalogue::openstack())
}

/// As [`operators`], with a catalogue of your own.
pub fn operators_for(catalogue: Catalogue) -> Result<Vec<Operator>> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let release = Release::new(&catalogue, &variables.collect());
    let system_trust = rustls_native_certs::load_native_certs()
        .certs
        .iter()
        .filter_map(|der| Trusted::from_der(der))
        .collect();
    operator::declare(Environment {
        catalogue,
        release,
        system_trust,
    })
}

/// The environment variables that give a catalogue's default images.
pub fn image_variables(catalogue: &Catalogue) -> BTreeSet<String> {
    catalogue
        .image_fields()
        .into_iter()
        .filter(|field| field.is_settable())
        .map(release::variable)
        .collect()
}
