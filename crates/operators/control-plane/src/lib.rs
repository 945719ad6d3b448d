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
//! [`client`] and [`installer`] are programs of their own, with rights of their own.

mod admission;
mod api;
mod builtin;
pub mod catalogue;
pub mod client;
mod cluster;
mod engine;
pub mod installer;
mod kinds;
mod operator;
mod path;
mod problem;
mod schema;
mod structure;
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
    let release = Release::new(&catalogue, &variables());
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

fn variables() -> api::Strings {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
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
