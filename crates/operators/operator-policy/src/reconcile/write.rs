//! Carries out repairs, reporting each violation before it and the result after it.

use k8s_openapi::api::core::v1::Namespace;
use knockon_sdk::{Error, Failure, Result, Typed};
use kube::core::ObjectMeta;

use super::Pass;
use crate::evaluate::{Action, Outcome, removal};
use crate::finding::{Finding, Subject};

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
        let is_under_way =
            matches!(&action, Action::Delete(objects) if objects.iter().any(removal::is_deleting));
        if !is_under_way && let Some(message) = self.report.announce(finding.clone()) {
            self.send(&message)
                .await
                .inspect_err(|_| self.report.repeat_message())?;
        }
        let is_update = matches!(action, Action::Update(..));
        match self.carry_out(action).await {
            Ok((_, Some(written))) if is_update && !matches(&written) => {
                self.report
                    .record(finding.unenforceable("the API server does not keep what is sent"));
                Ok(Some(written))
            }
            Ok((done, written)) => {
                self.report.record(done);
                if written.is_some() {
                    // The write's echo wakes nobody, and `Created` or `Updated` is not the last word.
                    self.run.again();
                }
                Ok(written)
            }
            Err(error) => self.refused(finding, is_update, error).map(|()| None),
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
                    self.run
                        .create(&Namespace {
                            metadata,
                            ..Namespace::default()
                        })
                        .await?;
                }
                let created = self.run.create(&object).await?;
                Ok((Finding::created(&created), Some(created)))
            }
            Action::Update(object, patch) => {
                let updated = self.run.patch(&object, patch).await?;
                Ok((Finding::updated(&updated), Some(updated)))
            }
            Action::Delete(objects) => {
                for object in &objects {
                    self.run.delete(object).await?;
                }
                Ok((removal::deleted(&objects), None))
            }
        }
    }

    /// A forbidden update is a finding. Any other failure also ends the evaluation.
    fn refused(&mut self, violation: Finding, is_update: bool, error: Error) -> Result {
        let code = error.code();
        let error = self.discreet(error);
        match code {
            Some(403) if is_update => {
                self.report
                    .record(violation.unenforceable(&error.to_string()));
                return Ok(());
            }
            // The text can differ at each attempt, as a generated name does.
            Some(code @ 400..500) if code != 429 => {
                self.report
                    .record(violation.unenforceable(&format!("the API server answered {code}")));
            }
            _ => {}
        }
        Err(error)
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
