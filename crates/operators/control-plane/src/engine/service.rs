//! Everything that one service wants written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::json;

use super::ownership::{self, SECTION_LABEL};
use super::{Context, Draft};
use crate::admission::{self, Violation};
use crate::api::conditions::State;
use crate::api::plane::{CA_BUNDLE, is_owned_by};
use crate::api::strings;
use crate::catalogue::{Child, Naming, Service};
use crate::cluster::{Observed, Query, Write};
use crate::kinds::{CERTIFICATE, CREDENTIAL, Kind, ROUTE};
use crate::problem::Problem;
use crate::structure::Structure;

#[derive(Debug, Default)]
pub(super) struct ServicePlan {
    /// Certificates, and credentials that exist already.
    pub supports: Vec<Write>,
    pub routes: Vec<Write>,
    pub children: Vec<Write>,
    /// Credentials to create if the children turn out to be ready.
    pub once_ready: Vec<Write>,
    pub deletions: Vec<Write>,
    /// No child is held back for a certificate.
    pub is_whole: bool,
    /// A certificate, Route or credential is not there yet.
    pub is_waiting: bool,
    pub exposure: Option<State>,
    pub custom_tls: Option<State>,
    /// The resource versions of the Routes as they were read.
    pub route_versions: Vec<Option<String>>,
    pub routes_lack_owner: bool,
    /// The places in the plane of fields that a child's CRD does not know.
    pub ignored: Vec<String>,
}

/// A plan in the making. Its methods are in the files named after what they plan.
pub(super) struct Planner<'a> {
    pub context: &'a Context<'a>,
    pub service: &'a Service,
    pub observed: &'a Observed,
    pub plan: ServicePlan,
    /// What must not be pruned.
    wanted: BTreeSet<(Kind, String)>,
}

impl Context<'_> {
    /// Whether the deployment stage and a minor update let this kind of child change.
    pub(super) fn may_write(&self, service: &Service, child: &Child) -> bool {
        (service.infrastructure || !self.plane.is_infrastructure_only())
            && child.stage <= self.version.stage()
    }
}

pub(super) fn plan(
    context: &Context,
    service: &Service,
    structures: &BTreeMap<Kind, Arc<Structure>>,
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
        let drafts = Draft::of_kind(
            service,
            child,
            plane,
            &context.version.status.service_defaults,
        );
        planner.plan.is_waiting |=
            drafts.is_empty() && matches!(child.naming, Naming::ByKey { needed: true, .. });
        let structure = structures.get(&child.kind).cloned().unwrap_or_default();
        for draft in drafts {
            planner.child(draft, &structure)?;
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

impl Planner<'_> {
    fn child(&mut self, mut draft: Draft, structure: &Structure) -> Result<(), Problem> {
        let child = draft.child;
        let live = self.observed.get(child.kind, &draft.name);
        if let Some(live) = live.filter(|live| is_owned_by(live, &draft.plane.metadata)) {
            refuse(&admission::harmful_changes(&draft, &live.data["spec"]))?;
        }
        draft.set_images(&self.context.version.status.container_images)?;
        for block in &child.trusting {
            draft.set(block.key("caBundleSecretName"), CA_BUNDLE);
        }
        let has_certificates = self.child_certificates(&mut draft)?;
        for site in draft.sites() {
            self.endpoints(&mut draft, &site, live)?;
        }
        for credential in &child.credentials {
            self.credential(&mut draft, credential, live)?;
        }
        child.schema.complete(&mut draft.spec);
        let origin = draft.field("").to_string();
        structure.prune(&mut draft.spec, &origin, &mut self.plan.ignored);
        structure.settle(&mut draft.spec);

        let mut object = child.kind.object(&draft.name, json!({"spec": draft.spec}));
        object.metadata.annotations = (!draft.annotations.is_empty()).then_some(draft.annotations);
        let write = ownership::own(self.context.plane, self.observed, child.kind, object)?;
        self.keep(child.kind, &draft.name);
        if has_certificates {
            self.plan.children.push(write);
        } else {
            self.plan.is_whole = false;
        }
        Ok(())
    }

    /// Spares an object from pruning. Returns whether that is news.
    pub fn keep(&mut self, kind: Kind, name: &str) -> bool {
        self.wanted.insert((kind, name.into()))
    }

    /// The write that makes `object` part of this section, unless it is planned already.
    pub fn own(&mut self, kind: Kind, mut object: DynamicObject) -> Result<Option<Write>, Problem> {
        object
            .labels_mut()
            .insert(SECTION_LABEL.into(), self.service.section.into());
        let is_new = self.keep(kind, &object.name_any());
        let write = ownership::own(self.context.plane, self.observed, kind, object)?;
        Ok(is_new.then_some(write))
    }
}
