//! The operator of OpenStack objects, which installs the service operators.
//!
//! ```text
//! OpenStack ──▶ CRDs and RBAC, from files ──▶ a Deployment for each operator of the catalogue
//!                                                  └── its webhooks, if it serves any
//! ```
//!
//! `reconcile` reads and writes. Everything else is pure, apart from reading the files at the start.

mod decide;
mod deployment;
mod files;
mod names;
mod reconcile;
mod settings;
#[cfg(test)]
mod tests;
mod webhooks;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use knockon_sdk::{Input, Operator, Result, Selector};
use kube::ResourceExt;

use self::files::Files;
pub(crate) use self::names::OPENSTACK;
use self::names::{FINALIZER, LABEL, NAME};
use self::reconcile::Installer;
pub use self::settings::Settings;
use self::settings::Variables;
use crate::builtin::{ACCOUNT, BINDING, CLUSTER_BINDING, CLUSTER_ROLE, CRD, ROLE};
use crate::catalogue::{Catalogue, UPSTREAM};
use crate::crds;
use crate::kinds::{CERTIFICATE, ISSUER, Kind, SERVICE};
use crate::release::Release;
use crate::sdk_kinds::input;

/// The operator, for the services of `catalogue`. The operators' images come from the environment.
pub fn operator(settings: &Settings, catalogue: &Catalogue) -> Result<Operator> {
    let (variables, namespace) = (
        crate::environment::variables(),
        settings.service_operator_namespace.trim(),
    );
    let installer = Arc::new(Installer {
        namespace: namespace.into(),
        release: Release::new(catalogue, &variables).version,
        operators: catalogue.operators(),
        variables: Variables::new(&variables)?,
        files: Files::read(&settings.openstack_manifests, namespace)
            .map_err(|error| format!("--openstack-manifests: {error}"))?,
    });
    let labelled = |kind| input(kind).labels(Selector::from_iter([LABEL]));
    let primary = input(OPENSTACK).wake_on_generation();
    let mut builder = Operator::named(NAME, env!("CARGO_PKG_VERSION"), primary)
        .settings(&installer)
        .crd(crds::neighbours::openstack(catalogue)?)
        .manages(Input::<Deployment>::all().namespaces([namespace]))
        .manages(labelled(CLUSTER_ROLE))
        // All of them, because one that grants another role must be seen to be replaced.
        .manages(input(CLUSTER_BINDING))
        // Deleting a CRD would delete every object of its kind, so it has no right to.
        .reads(labelled(CRD).managed_fields())
        .reads(input(CRD).names(catalogue.kinds().map(Kind::crd_name)))
        .grant(input(CRD), "", &["create", "patch"])
        // It hands out rights that it does not have.
        .grant(input(CLUSTER_ROLE), "", &["bind", "escalate"])
        .grant(
            input(ROLE).namespaces([namespace]),
            "",
            &["bind", "escalate"],
        );
    for kind in [ACCOUNT, ROLE, BINDING, SERVICE, ISSUER, CERTIFICATE] {
        builder = builder.manages(input(kind).namespaces([namespace]));
    }
    for kind in webhooks::CONFIGURATIONS {
        let upstreams = input(kind).names([webhooks::configuration_name(UPSTREAM, kind)]);
        builder = builder.manages(labelled(kind)).reads(upstreams);
    }
    let (for_cleanup, namespace) = (installer.clone(), namespace.to_owned());
    Ok(builder
        .previewable()
        .cleanup(FINALIZER, move |openstack, run| {
            reconcile::clean_up(for_cleanup.clone(), openstack, run)
        })
        .cleanup_only_if(move |openstack| openstack.namespace().as_ref() == Some(&namespace))
        .reconcile(move |openstack, run| reconcile::reconcile(installer.clone(), openstack, run)))
}
