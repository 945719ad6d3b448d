//! The writes that are collected for one service.

use std::collections::BTreeSet;

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::context::Context;
use super::ownership::{self, SECTION_LABEL};
use crate::api::conditions::State;
use crate::catalogue::Service;
use crate::cluster::{Observed, Write};
use crate::kinds::Kind;
use crate::problem::Problem;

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

/// A plan in the making.
pub(super) struct Planner<'a> {
    pub context: &'a Context<'a>,
    pub service: &'a Service,
    pub observed: &'a Observed,
    pub plan: ServicePlan,
    /// What must not be pruned.
    pub wanted: BTreeSet<(Kind, String)>,
}

impl Planner<'_> {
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
