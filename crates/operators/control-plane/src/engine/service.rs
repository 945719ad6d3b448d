//! Everything that one service wants written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use knockon_sdk::admission::Violation;
use kube::ResourceExt;
use serde_json::json;

use super::certificates::plan_child_certificates;
use super::context::Context;
use super::credentials::plan_credential;
use super::endpoints::plan_endpoints;
use super::ownership::{self, SECTION_LABEL};
use super::planner::{Planner, ServicePlan};
use crate::admission;
use crate::api::plane::{CA_BUNDLE, is_owned_by};
use crate::api::strings;
use crate::catalogue::{ChildDraft, Naming, Service};
use crate::cluster::{Observed, Query};
use crate::kinds::{CERTIFICATE, CREDENTIAL, Kind, ROUTE};
use crate::problem::Problem;
use crate::structure::StructuralSchema;

pub(super) fn plan(
    context: &Context,
    service: &Service,
    structures: &BTreeMap<Kind, Arc<StructuralSchema>>,
    observed: &Observed,
) -> Result<ServicePlan, Problem> {
    let Context {
        catalogue, plane, ..
    } = context;
    let plan = ServicePlan {
        is_whole: true,
        ..ServicePlan::default()
    };
    let is_enabled = catalogue.is_enabled(service, plane);
    if !is_enabled && service.survives_disabling {
        return Ok(plan);
    }
    refuse(&admission::service_violations(catalogue, service, plane))?;

    let open: Vec<_> = service
        .children
        .iter()
        .filter(|child| context.may_write(service, child))
        .collect();
    let mut existing: Vec<_> = open
        .iter()
        .map(|child| (child.kind, observed.ask(child.kind, Query::Owned)))
        .collect();
    // Kinds of child share certificates, so these are pruned only when all kinds are rendered.
    if open.len() == service.children.len() {
        let section = || Query::Labelled(strings([(SECTION_LABEL, service.section)]));
        existing.extend(
            [CERTIFICATE, ROUTE, CREDENTIAL].map(|kind| (kind, observed.ask(kind, section()))),
        );
    }

    let mut planner = Planner {
        context,
        service,
        observed,
        plan,
        wanted: BTreeSet::new(),
    };
    for child in open.into_iter().filter(|_| is_enabled) {
        let drafts = ChildDraft::of_kind(
            service,
            child,
            plane,
            &context.version.status.service_defaults,
        );
        planner.plan.is_waiting |=
            drafts.is_empty() && matches!(child.naming, Naming::ByKey { needed: true, .. });
        let structure = structures.get(&child.kind).cloned().unwrap_or_default();
        for draft in drafts {
            plan_child(&mut planner, draft, &structure)?;
        }
    }
    for (kind, objects) in existing {
        let unwanted = objects
            .iter()
            .filter(|object| !planner.wanted.contains(&(kind, object.name_any())));
        planner
            .plan
            .deletions
            .extend(unwanted.filter_map(|object| ownership::delete(plane, kind, object)));
    }
    Ok(planner.plan)
}

fn refuse(violations: &[Violation]) -> Result<(), Problem> {
    if violations.is_empty() {
        return Ok(());
    }
    Err(Problem::Invalid(Violation::describe(violations)))
}

fn plan_child(
    planner: &mut Planner<'_>,
    mut draft: ChildDraft,
    structure: &StructuralSchema,
) -> Result<(), Problem> {
    let child = draft.child;
    let live = planner.observed.get(child.kind, &draft.name);
    if let Some(live) = live.filter(|live| is_owned_by(live, &draft.plane.metadata)) {
        refuse(&admission::harmful_changes(&draft, &live.data["spec"]))?;
    }
    draft.set_images(&planner.context.version.status.container_images)?;
    for block in &child.trusting {
        draft.set(block.key("caBundleSecretName"), CA_BUNDLE);
    }
    let has_certificates = plan_child_certificates(planner, &mut draft)?;
    for site in draft.sites() {
        plan_endpoints(planner, &mut draft, &site, live)?;
    }
    for credential in &child.credentials {
        plan_credential(planner, &mut draft, credential, live)?;
    }
    child.schema.complete(&mut draft.spec);
    let origin = draft.field("").to_string();
    structure.prune(&mut draft.spec, &origin, &mut planner.plan.ignored);
    structure.settle(&mut draft.spec);

    let mut object = child.kind.object(&draft.name, json!({"spec": draft.spec}));
    object.metadata.annotations = Some(draft.annotations.clone()).filter(|all| !all.is_empty());
    let write = ownership::own(planner.context.plane, planner.observed, child.kind, object)?;
    planner.keep(child.kind, &draft.name);
    if has_certificates {
        planner.plan.children.push(write);
    } else {
        planner.plan.is_whole = false;
    }
    Ok(())
}
