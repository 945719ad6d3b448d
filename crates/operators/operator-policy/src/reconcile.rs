//! One evaluation of one policy: reads, calls the pure decisions, and writes.

mod lookups;
mod musthave;
mod mustnothave;
mod target;
mod validate;
mod write;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use knockon_sdk::{Error, Result, Run, Selector, Typed};
use kube::ResourceExt;

pub use self::lookups::cluster_claims;
use self::target::Target;
use crate::Settings;
use crate::api::OperatorPolicy;
use crate::evaluate::crds::Crd;
use crate::evaluate::deployments::Named;
use crate::olm::{CatalogSource, ClusterServiceVersion};
use crate::report::event::compliance_event;
use crate::report::{Message, Report};
use crate::resolve::Intent;

struct Pass<'a> {
    policy: &'a OperatorPolicy,
    settings: &'a Settings,
    /// For policies and Events. All else is in `target`.
    run: Run,
    target: Target,
    report: Report,
    /// The Subscription's namespace, while it still has to be created.
    missing_namespace: Option<String>,
    /// The spec is as before, but its templates may give another result each time.
    is_volatile: bool,
}

pub async fn reconcile(policy: OperatorPolicy, run: Run, settings: Arc<Settings>) -> Result {
    let target = Target::new(&run, settings.target_cluster());
    let rendered = lookups::render(&target, &settings, &policy).await?;
    let mut report = Report::new(&policy, settings.history_length.into(), Timestamp::now());
    report.secrets = rendered.provenance.secrets.clone();
    let mut pass = Pass {
        policy: &policy,
        settings: &settings,
        run,
        target,
        report,
        missing_namespace: None,
        is_volatile: rendered.provenance.is_volatile("spec") && policy.is_evaluated(),
    };

    let evaluated = async {
        match pass.validate(&rendered).await? {
            Some(valid) if policy.is_musthave() => pass.musthave(&valid).await,
            Some(valid) => pass.mustnothave(&valid).await,
            None => Ok(()),
        }
    }
    .await;
    // What was found before an error is still worth knowing.
    let published = pass.publish().await;
    evaluated.and(published)
}

impl Pass<'_> {
    /// The Event goes first: a crash in between then repeats it, and does not lose it.
    async fn publish(mut self) -> Result {
        let mut sent = Ok(());
        if let Some(message) = self.report.finish() {
            sent = self.send(&message).await;
        }
        if sent.is_err() {
            // This makes the retry send an Event, although it will find nothing new.
            self.report.status.compliant.clear();
        }
        self.save_status().await?;
        Ok(sent?)
    }

    async fn send(&self, message: &Message) -> Result<(), Error> {
        if let Some(event) = compliance_event(self.policy, message, &self.settings.instance_name) {
            self.run.create(&event).await?;
        }
        Ok(())
    }

    async fn save_status(&mut self) -> Result<(), Error> {
        let status = &mut self.report.status;
        match self.run.set_status(self.policy, &*status).await {
            Err(Error::Conflict { .. }) => {}
            result => return result,
        }
        // The policy was edited meanwhile and will run again, but only this run knows what it
        // created and which Events it sent.
        let live = self.run.polled(self.settings.poll_interval);
        let edited = live.get::<OperatorPolicy>(self.run.name()).await?;
        let Some(edited) = edited.filter(|edited| edited.uid() == self.policy.uid()) else {
            return Ok(());
        };
        if edited.wants_event() && !self.policy.wants_event() {
            status.compliant.clear();
        }
        self.run.set_status(&edited, &*status).await
    }

    /// A recorded list that the API server confirms if a write may follow from what is *not* in it.
    /// No precondition guards such a write, and the index may not yet know an object that was applied
    /// together with the policy. A second OperatorGroup would stop OLM in the whole namespace.
    async fn list_confirmed_if<K: Typed>(
        &self,
        may_write: bool,
        olm: &Target,
        selector: &Selector,
    ) -> Result<Vec<K>, Error> {
        let recorded = olm.list(selector).await?;
        if may_write {
            return olm.polled(self.settings.poll_interval).list(selector).await;
        }
        Ok(recorded)
    }

    async fn crds(&self, intent: &Intent) -> Result<Vec<Crd>, Error> {
        let found = self
            .target
            .of::<Crd>()
            .list_metadata(&intent.operator_label())
            .await?;
        Ok(found
            .into_iter()
            .map(|metadata| Crd {
                metadata,
                ..Crd::default()
            })
            .collect())
    }

    async fn deployments<'c>(
        &self,
        intent: &Intent,
        csv: &'c ClusterServiceVersion,
    ) -> Result<Vec<Named<'c>>, Error> {
        let mut named = Vec::new();
        for deployment in &csv.spec.install.spec.deployments {
            let live = self
                .target
                .namespace(&intent.namespace)
                .get(&deployment.name)
                .await?;
            named.push((deployment.name.as_str(), live));
        }
        Ok(named)
    }

    async fn catalog(
        &self,
        (namespace, name): (&str, &str),
    ) -> Result<Option<CatalogSource>, Error> {
        if namespace.is_empty() {
            return Ok(None);
        }
        self.target.namespace(namespace).get(name).await
    }
}
