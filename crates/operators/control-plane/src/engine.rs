//! One pass over a plane.
//!
//! ```text
//! version ─────┐
//! CAs, bundle ─┼─▶ every service at once: certificates, Routes, children, credentials ─▶ status
//! Topology ────┘
//! ```
//!
//! This file orders the steps. Every other file decides, and neither reads nor writes.

mod authorities;
mod backend;
mod bundle;
mod certificates;
mod context;
mod credentials;
mod endpoints;
mod ownership;
mod planner;
pub(crate) mod readiness;
mod routes;
mod service;
mod standalone;
mod status;
mod succession;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;

use self::authorities::Authorities;
use self::bundle::Bundle;
use self::context::Context;
use self::planner::ServicePlan;
use self::status::{Report, StatusInputs};
use crate::admission::{self, Naming};
use crate::api::conditions::{Condition, State};
use crate::api::plane::{Plane, PlaneStatus};
use crate::api::version::Stage;
use crate::catalogue::Service;
use crate::cluster::{Observed, Write, Writer, carry_out, decide, write_all};
use crate::environment::Environment;
use crate::problem::Problem;
use crate::trust::TrustedCertificate;

pub(crate) struct Outcome {
    pub status: PlaneStatus,
    /// When the first certificate in the bundle expires.
    pub expires: Option<Timestamp>,
    /// A warning in the status that the last pass did not give.
    pub warning: Option<Condition>,
}

pub(crate) async fn pass(
    cluster: &impl Writer,
    environment: &Environment,
    stored: &DynamicObject,
    now: Timestamp,
) -> Result<Outcome, Problem> {
    let catalogue = &environment.catalogue;
    let defaulted = decide(cluster, |observed| {
        admission::default_plane(catalogue, stored, Naming::Existing(observed))
    })
    .await?;
    let plane = &Plane::parse(defaulted)?;

    let version = carry_out(cluster, |observed| {
        standalone::version(plane, &environment.release, observed)
    })
    .await;
    let backup = step(cluster, |observed| {
        Ok(standalone::backup_config(plane, observed))
    })
    .await;
    let trust = trust(cluster, plane, &environment.system_trust, now).await;
    let topology = decide(cluster, |observed| standalone::topology(plane, observed)).await;

    let mut findings = StatusInputs::new(catalogue, &version, backup, &trust, &topology);
    if let (Ok(Some(version)), Ok(Some((authorities, bundle))), Ok(())) =
        (&version, &trust, &topology)
    {
        let context = &Context {
            catalogue,
            plane,
            version,
            authorities,
            bundle,
        };
        findings.services = join_all(
            catalogue
                .services
                .iter()
                .map(|service| handle(cluster, context, service)),
        )
        .await;
        if !plane.is_infrastructure_only() && version.stage() >= Stage::ControlPlane {
            findings.test_config = step(cluster, |observed| {
                standalone::test_config(context, observed)
            })
            .await;
            findings.instance_ha_config = step(cluster, |observed| {
                standalone::instance_ha_config(context, observed)
            })
            .await;
            findings.instance_ha_tls = step(cluster, |observed| {
                standalone::instance_ha_tls(context, observed)
            })
            .await;
        }
    }
    let version = version.ok().flatten();
    let status = findings.into_status(catalogue, plane, version.as_ref(), now);
    Ok(Outcome {
        warning: status::new_warning(&plane.status, &status),
        status,
        expires: trust.ok().flatten().and_then(|(_, bundle)| bundle.expires),
    })
}

async fn step(
    cluster: &impl Writer,
    decision: impl Fn(&Observed) -> Result<(Vec<Write>, State), Problem> + Send,
) -> State {
    carry_out(cluster, decision)
        .await
        .unwrap_or_else(|problem| State::from(&problem))
}

/// The CAs and the bundle, once all are ready and written.
async fn trust(
    cluster: &impl Writer,
    plane: &Plane,
    system: &[TrustedCertificate],
    now: Timestamp,
) -> Result<Option<(Authorities, Bundle)>, Problem> {
    let planned = carry_out(cluster, |observed| {
        Ok(authorities::plan(plane, observed, now))
    })
    .await?;
    let Some(authorities) = planned? else {
        return Ok(None);
    };
    let bundle = carry_out(cluster, |observed| {
        bundle::plan(plane, &authorities, system, observed, now)
    })
    .await?;
    Ok(Some((authorities, bundle)))
}

async fn handle(cluster: &impl Writer, context: &Context<'_>, service: &Service) -> Report {
    if !service
        .children
        .iter()
        .any(|child| context.may_write(service, child))
    {
        return Report::untouched();
    }
    let companion = carry_out(cluster, |observed| {
        Ok((
            standalone::data_plane_service(context, service, observed),
            (),
        ))
    })
    .await;
    let mut report = match plan(cluster, context, service).await {
        Ok(plan) => execute(cluster, plan).await,
        Err(problem) => Report::failed(&problem),
    };
    if let Err(problem) = companion {
        report.fail(&problem);
    }
    report
}

async fn plan(
    cluster: &impl Writer,
    context: &Context<'_>,
    service: &Service,
) -> Result<ServicePlan, Problem> {
    let mut structures = BTreeMap::new();
    if context.catalogue.is_enabled(service, context.plane) {
        for child in &service.children {
            structures.insert(child.kind, cluster.structure(child.kind).await?);
        }
    }
    decide(cluster, |observed| {
        service::plan(context, service, &structures, observed)
    })
    .await
}

async fn execute(cluster: &impl Writer, plan: ServicePlan) -> Report {
    let supports = write_all(cluster, &plan.supports).await;
    let routes = write_all(cluster, &plan.routes).await;
    let children = write_all(cluster, &plan.children).await;

    // A Route may be given its host as it is written, and it names the child as an owner.
    let route_changed = |route: &DynamicObject| {
        !plan
            .route_versions
            .contains(&route.metadata.resource_version)
    };
    let owner_appeared = plan.routes_lack_owner && plan.is_whole && children.is_ok();
    if owner_appeared || routes.iter().flatten().any(route_changed) {
        cluster.again();
    }

    let mut report = Report::of(&plan, routes.as_ref().err(), children.as_deref().ok());
    let rest = async {
        supports?;
        routes?;
        if children?.iter().all(readiness::is_ready) && plan.is_whole {
            write_all(cluster, &plan.once_ready).await?;
        }
        // Last, so that a child which is refused does not cost the one that it replaces.
        write_all(cluster, &plan.deletions).await
    };
    if let Err(problem) = rest.await {
        report.fail(&problem);
    }
    report
}
