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
mod crds;
mod dns_name;
mod draft;
mod engine;
mod environment;
pub mod installer;
mod kinds;
mod operator;
mod path;
mod problem;
mod release;
#[cfg(test)]
mod scenarios;
mod schema;
mod sdk_kinds;
mod structure;
#[cfg(test)]
mod testing;
mod trust;
mod version;

use std::collections::BTreeSet;

use knockon_sdk::{Operator, Result};

use crate::catalogue::Catalogue;
use crate::environment::{Environment, variables};
use crate::release::Release;
use crate::trust::TrustedCertificate;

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
        .filter_map(|der| TrustedCertificate::from_der(der))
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
