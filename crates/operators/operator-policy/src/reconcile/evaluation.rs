//! The state of one evaluation, and the reads and writes that its steps share.

use k8s_openapi::api::core::v1::Namespace;
use knockon_sdk::{Error, Failure, Result, Run, Selector, Typed};
use kube::ResourceExt;
use kube::core::ObjectMeta;

use super::target::Target;
use crate::api::OperatorPolicy;
use crate::evaluate::crds::Crd;
use crate::evaluate::deployments::Named;
use crate::evaluate::{Action, Outcome, removal};
use crate::finding::{Finding, Subject, topic};
use crate::olm::{CatalogSource, ClusterServiceVersion};
use crate::report::event::compliance_event;
use crate::report::refusal::Refusal;
use crate::report::{Message, Report};
use crate::resolve::{GROUP, Intent, SUBSCRIPTION};
use crate::settings::Settings;

pub(super) struct Evaluation<'a> {
    pub policy: &'a OperatorPolicy,
    pub settings: &'a Settings,
    /// For policies and Events. All else is in `target`.
    pub run: Run,
    pub target: Target,
    pub report: Report,
    /// The Subscription's namespace, while it still has to be created.
    pub missing_namespace: Option<String>,
    /// The spec is as before, but its templates may give another result each time.
    pub is_volatile: bool,
}

impl Evaluation<'_> {
    /// The Event goes first: a crash in between then repeats it, and does not lose it.
    pub async fn publish(mut self) -> Result {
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

    pub async fn send(&self, message: &Message) -> Result<(), Error> {
        if let Some(event) = compliance_event(self.policy, message, &self.settings.instance_name) {
            self.run.create(&event).await?;
        }
        Ok(())
    }

    pub async fn save_status(&mut self) -> Result<(), Error> {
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
    pub async fn list_confirmed_if<K: Typed>(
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

    pub async fn crds(&self, intent: &Intent) -> Result<Vec<Crd>, Error> {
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

    pub async fn deployments<'c>(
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

    pub async fn catalog(
        &self,
        (namespace, name): (&str, &str),
    ) -> Result<Option<CatalogSource>, Error> {
        if namespace.is_empty() {
            return Ok(None);
        }
        self.target.namespace(namespace).get(name).await
    }

    /// Records an outcome and acts on it. Returns the object if it was written; `matches` says
    /// whether an update made it right.
    pub async fn enforce<K: Subject + Typed>(
        &mut self,
        Outcome { finding, action }: Outcome<K>,
        matches: impl Fn(&K) -> bool,
    ) -> Result<Option<K>> {
        let Some(action) = action else {
            self.report.record(finding);
            return Ok(None);
        };
        let is_update = matches!(action, Action::Update(..));
        // Each write would otherwise cause an evaluation that finds a new value to write.
        let period = self.settings.poll_interval;
        if is_update && self.is_volatile && self.report.was_written_within(&finding.topic, period) {
            self.run.requeue_after(period);
            return Ok(None);
        }
        let is_under_way =
            matches!(&action, Action::Delete(objects) if objects.iter().any(removal::is_deleting));
        if !is_under_way && let Some(message) = self.report.announce(finding.clone()) {
            self.send(&message)
                .await
                .inspect_err(|_| self.report.repeat_message())?;
        }
        let generate_name = match &action {
            Action::Create(object) => object.meta().generate_name.clone(),
            _ => None,
        };
        match self.carry_out(action).await {
            Ok((_, Some(written))) if is_update && !matches(&written) => {
                self.report
                    .record(finding.unenforceable("the API server does not keep what is sent"));
                Ok(Some(written))
            }
            Ok((done, written)) => {
                self.report.record(done);
                Ok(written)
            }
            Err(error) => self
                .refused(finding, is_update, generate_name.as_deref(), error)
                .map(|()| None),
        }
    }

    pub async fn remove<K: Subject + Typed>(&mut self, outcome: Outcome<K>) -> Result {
        self.enforce(outcome, |_| true).await.map(drop)
    }

    async fn carry_out<K: Subject + Typed>(
        &mut self,
        action: Action<K>,
    ) -> Result<(Finding, Option<K>), Error> {
        match action {
            Action::Create(object) => {
                if let Some(name) = self.missing_namespace.take() {
                    let metadata = ObjectMeta {
                        name: Some(name),
                        ..ObjectMeta::default()
                    };
                    self.target
                        .of()
                        .create(&Namespace {
                            metadata,
                            ..Namespace::default()
                        })
                        .await?;
                }
                let created = self.target.of().create(&object).await?;
                Ok((Finding::created(&created), Some(created)))
            }
            Action::Update(object, patch) => {
                let updated = self.target.of().patch(&object, patch).await?;
                Ok((Finding::updated(&updated), Some(updated)))
            }
            Action::Delete(objects) => {
                for object in &objects {
                    self.target.of().delete(object).await?;
                }
                Ok((removal::deleted(&objects), None))
            }
        }
    }

    /// A forbidden update is a finding. Any other failure also ends the evaluation.
    fn refused(
        &mut self,
        violation: Finding,
        is_update: bool,
        generate_name: Option<&str>,
        error: Error,
    ) -> Result {
        // A conflict and too many requests pass by themselves.
        if let Error::Api {
            code: Some(code @ 400..500),
            reason,
            fields,
            ..
        } = &error
            && !matches!(code, 409 | 429)
        {
            let source = if violation.topic == topic::GROUP {
                GROUP
            } else {
                SUBSCRIPTION
            };
            let refusal = Refusal {
                code: *code,
                reason,
                fields,
            };
            let cause = refusal.describe(source, generate_name, &self.report.secrets);
            self.report.record(violation.unenforceable(&cause));
            if *code == 403 && is_update {
                return Ok(());
            }
        }
        Err(self.redact_error(error))
    }

    /// A refusal can quote what was sent, in any escaped form.
    pub fn redact_error(&self, error: Error) -> Failure {
        match error {
            Error::Api {
                action,
                code: Some(code),
                ..
            } if !self.report.secrets.is_empty() => {
                let action = self.report.secrets.redact(&action);
                format!("cannot {action}: the API server answered {code}, and its reason may quote a Secret").into()
            }
            error => error.into(),
        }
    }
}
