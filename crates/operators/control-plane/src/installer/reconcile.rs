//! Reading and writing.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::jiff::Timestamp;
use knockon_sdk::{Cleanup, Objects, Result, Run, Selector, stored};
use kube::ResourceExt;
use kube::api::DynamicObject;

use super::decide::{self, Progress};
use super::deployment::{self, Override};
use super::files::{ACCESS, Files};
use super::names::{LABEL, OPENSTACK};
use super::settings::Variables;
use super::webhooks::{self, CONFIGURATIONS};
use crate::api::conditions::State;
use crate::api::{parse_field, strings};
use crate::builtin::{ACCOUNT, CLUSTER_SCOPED, CRD};
use crate::catalogue::{ServiceOperator, UPSTREAM};
use crate::kinds::{CERTIFICATE, ISSUER, Kind, SERVICE};
use crate::problem::Problem;
use crate::sdk_kinds::sdk_kind;

/// One run for one OpenStack.
struct Reconciler {
    installer: Arc<Installer>,
    openstack: DynamicObject,
    run: Run,
    progress: Progress,
    /// The status reports it too. Failing the run has it tried again.
    first_problem: Option<Problem>,
}

pub(super) async fn reconcile(
    installer: Arc<Installer>,
    openstack: DynamicObject,
    run: Run,
) -> Result {
    let mut pass = Reconciler::new(installer, openstack, run);
    if let Some(objection) = pass.objection().await? {
        pass.progress.shared = Some(State::Error(objection));
    } else if let Err(problem) = pass.install().await {
        pass.note(problem).add_to(&mut pass.progress.shared);
    }
    let release = &pass.installer.release;
    let status = pass
        .progress
        .status(&pass.openstack, release, Timestamp::now());
    pass.objects(OPENSTACK)
        .set_status(&pass.openstack, status)
        .await?;
    pass.first_problem
        .map_or(Ok(()), |problem| Err(problem.into()))
}

/// Garbage collection removes the operators. Their webhooks would then refuse every request.
pub(super) async fn clean_up(
    installer: Arc<Installer>,
    openstack: DynamicObject,
    run: Run,
) -> Result<Cleanup> {
    let pass = Reconciler::new(installer, openstack, run);
    if pass.objection().await?.is_none() {
        pass.prune(CONFIGURATIONS).await?;
    }
    Ok(Cleanup::Done)
}

impl Reconciler {
    fn new(installer: Arc<Installer>, openstack: DynamicObject, run: Run) -> Self {
        Self {
            installer,
            openstack,
            run,
            progress: Progress::default(),
            first_problem: None,
        }
    }

    fn objects(&self, kind: Kind) -> Objects<DynamicObject> {
        self.run.objects(&sdk_kind(kind))
    }

    fn note(&mut self, problem: Problem) -> State {
        let state = State::from(&problem);
        self.first_problem.get_or_insert(problem);
        state
    }

    async fn objection(&self) -> Result<Option<String>, Problem> {
        let all = self.objects(OPENSTACK).list(&Selector::default()).await?;
        Ok(decide::objection(
            &self.openstack,
            &all,
            &self.installer.namespace,
        ))
    }

    /// An object or an operator that fails holds up no other.
    async fn install(&mut self) -> Result<(), Problem> {
        let installer = self.installer.clone();
        let overrides: Vec<Override> = parse_field(&self.openstack, "spec.operatorOverrides")?;
        self.retire_upstream().await?;
        for kind in [CRD].into_iter().chain(ACCESS) {
            for object in installer.files.of(kind) {
                let state = match self.put(kind, object.clone()).await {
                    Ok(crd) if kind == CRD => decide::establishment(&crd),
                    Ok(_) => State::Done,
                    Err(problem) => self.note(problem),
                };
                state.add_to(&mut self.progress.shared);
            }
        }
        let mut is_all_applied = true;
        for operator in &installer.operators {
            let Some(image) = installer.variables.image_of(operator) else {
                self.progress.without_image.push(operator.name);
                continue;
            };
            let own = overrides.iter().find(|own| own.name == operator.name);
            let own = own.cloned().unwrap_or_default();
            let state = match self.deploy(operator, image, &own).await {
                Ok(Outcome::Applied(state)) => state,
                Ok(Outcome::HeldUp(state)) => {
                    is_all_applied = false;
                    state
                }
                Err(problem) if own.is_enabled() => self.note(problem),
                Err(problem) => {
                    self.note(problem).add_to(&mut self.progress.shared);
                    State::Done
                }
            };
            if own.is_enabled() {
                self.progress.enabled.insert(operator.name, state);
            } else {
                self.progress.disabled += 1;
            }
        }
        // With no image at all, the environment is at fault and not the operators that run.
        let has_images = self.progress.without_image.len() < installer.operators.len();
        if is_all_applied && has_images && self.first_problem.is_none() {
            self.prune(CONFIGURATIONS).await?;
            self.run.prune_owned::<Deployment>().await?;
            self.prune([SERVICE, CERTIFICATE, ISSUER]).await?;
            if installer.files.has_access() {
                self.prune(ACCESS).await?;
            }
        }
        Ok(())
    }

    /// Removes upstream's plane controller, and first the webhooks that only it could answer.
    async fn retire_upstream(&self) -> Result<(), Problem> {
        let deployments = self.run.list(&Selector::default()).await?;
        let predecessor = decide::predecessor(&self.openstack, &deployments)?;
        for kind in CONFIGURATIONS {
            let name = webhooks::configuration_name(UPSTREAM, kind);
            let live = self.objects(kind).get(&name).await?;
            if let Some(live) =
                live.filter(|it| webhooks::is_served_from(it, &self.installer.namespace))
            {
                self.objects(kind).delete(&live).await?;
            }
        }
        if let Some(deployment) = predecessor {
            self.run.delete(deployment).await?;
        }
        Ok(())
    }

    async fn deploy(
        &self,
        operator: &ServiceOperator,
        image: &str,
        own: &Override,
    ) -> Result<Outcome, Problem> {
        let switches = match self.switches(operator).await? {
            Ok(switches) => switches,
            // Scaling down needs no CRD and no ServiceAccount.
            Err(_) if !own.is_enabled() => Vec::new(),
            Err(state) => return Ok(Outcome::HeldUp(*state)),
        };
        let mut has_ca = true;
        for (kind, object) in webhooks::render(operator, &self.installer.namespace) {
            if !self.objects(kind).is_served().await? {
                if own.is_enabled() {
                    return Ok(Outcome::HeldUp((&Problem::NotInstalled(kind)).into()));
                }
                break;
            }
            let stored = self.put(kind, object).await?;
            has_ca &= !CONFIGURATIONS.contains(&kind) || webhooks::has_ca(&stored);
        }
        let environment = deployment::environment(operator, &self.installer.variables, &switches);
        let wanted = deployment::render(operator, image, &environment, own)?;
        Ok(Outcome::Applied(match self.roll_out(wanted).await? {
            State::Done => State::done_if(has_ca),
            state => state,
        }))
    }

    async fn switches(
        &self,
        operator: &ServiceOperator,
    ) -> Result<Result<Vec<&'static str>, Box<State>>, Problem> {
        let switched = operator.switches.iter().flat_map(|(_, kinds)| kinds);
        let kinds: Vec<Kind> = operator.kinds.iter().chain(switched).copied().collect();
        let mut crds = BTreeMap::new();
        for kind in kinds {
            let crd = self.objects(CRD).get(&kind.crd_name()).await?;
            crds.extend(crd.map(|crd| (kind, decide::establishment(&crd))));
        }
        let account = deployment::name(operator.name);
        let account = self.objects(ACCOUNT).get_metadata(&account).await?;
        Ok(decide::switches(operator, &crds, account.is_some()))
    }

    async fn roll_out(&self, mut wanted: Deployment) -> Result<State, Problem> {
        let deployments = self.run.of::<Deployment>();
        if let Some(live) = deployments.get(&wanted.name_any()).await? {
            let selector = |it: &Deployment| it.spec.as_ref().map(|spec| spec.selector.clone());
            // It cannot change, and earlier releases of upstream had another.
            if selector(&live) != selector(&wanted) {
                deployments.delete(&live).await?;
                return Ok(State::Waiting);
            }
            deployments.take_over(&live, &[vec!["spec"]]).await?;
        }
        self.run.own(&mut wanted);
        Ok(deployment::state(&deployments.adopt(&wanted).await?))
    }

    /// Applies an object, whoever made the one that is there.
    async fn put(&self, kind: Kind, mut wanted: DynamicObject) -> Result<DynamicObject, Problem> {
        let objects = self.objects(kind);
        if CLUSTER_SCOPED.contains(&kind) {
            wanted.labels_mut().extend(strings([LABEL]));
        } else {
            self.run.own(&mut wanted);
        }
        match objects.get(&wanted.name_any()).await? {
            Some(live) if kind == CRD => stored::spell_crd(&mut wanted, &live),
            // A binding's role cannot change.
            Some(live) if decide::role_of(&live) != decide::role_of(&wanted) => {
                objects.delete(&live).await?;
            }
            _ => {}
        }
        Ok(objects.adopt(&wanted).await?)
    }

    /// Deletes what an earlier run installed and this one has not.
    async fn prune<const N: usize>(&self, kinds: [Kind; N]) -> Result<(), Problem> {
        for kind in kinds {
            if CLUSTER_SCOPED.contains(&kind) {
                self.objects(kind)
                    .prune(&Selector::from_iter([LABEL]))
                    .await?;
            } else {
                self.objects(kind).prune_owned().await?;
            }
        }
        Ok(())
    }
}

enum Outcome {
    Applied(State),
    /// Something that the operator needs is missing, and its objects were left as they are.
    HeldUp(State),
}

/// What the process reads once, at its start.
#[derive(Debug)]
pub(super) struct Installer {
    pub namespace: String,
    pub release: String,
    pub operators: Vec<ServiceOperator>,
    pub variables: Variables,
    pub files: Files,
}
