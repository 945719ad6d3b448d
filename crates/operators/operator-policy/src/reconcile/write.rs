//! Carries out repairs, reporting each violation before it and the result after it.

use k8s_openapi::api::core::v1::Namespace;
use knockon_sdk::{Error, Failure, Result, Typed};
use kube::core::ObjectMeta;

use super::Pass;
use crate::evaluate::{Action, Outcome, removal};
use crate::finding::{Finding, Subject, topic};
use crate::report::refusal::Refusal;
use crate::resolve::{GROUP, SUBSCRIPTION};

impl Pass<'_> {
    /// Records an outcome and acts on it. Returns the object if it was written; `matches` says
    /// whether an update made it right.
    pub(super) async fn settle<K: Subject + Typed>(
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

    pub(super) async fn remove<K: Subject + Typed>(&mut self, outcome: Outcome<K>) -> Result {
        self.settle(outcome, |_| true).await.map(drop)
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
        Err(self.discreet(error))
    }

    /// A refusal can quote what was sent, in any escaped form.
    pub(super) fn discreet(&self, error: Error) -> Failure {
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
