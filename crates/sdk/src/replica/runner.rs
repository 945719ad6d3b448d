//! One run, from its claim to its receipt.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use knockon_core::{ObjectName, Outcome, Revision, RunKey, Stage, spec::OperatorInputsSpec};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tracing::Instrument;

use super::{streams::Streams, telemetry::Metrics, workers::Workers};
use crate::{Run, operator::Handler, run::Identity};

/// Runs the primaries of one operator.
pub(super) struct Runner {
    pub name: String,
    pub identity: Arc<Identity>,
    pub revision: Revision,
    pub handler: Handler,
    /// How many runs it takes at a time.
    pub slots: u16,
    pub workers: Workers,
    pub timeout: Duration,
    pub metrics: Metrics,
    /// Set if the operator keeps its own `OperatorInputs`.
    pub own_declaration: Option<OperatorInputsSpec>,
}

impl Runner {
    /// Runs a primary if it is still due. Nothing that goes wrong here is lost: the indexer offers
    /// an unclaimed primary again, and a claim without a receipt lapses.
    ///
    /// It returns when the operator is done, with the wait for the receipt, which needs no slot.
    pub async fn run(
        &self,
        streams: Arc<Streams>,
        primary: ObjectName,
    ) -> Option<impl Future<Output = ()>> {
        let key = RunKey {
            operator: self.name.as_str().into(),
            primary,
        };
        let mut stream = streams.take();
        let begun = match knockon_client::begin(&mut stream, &key, &self.revision).await {
            Ok(Some(begun)) => begun,
            Ok(None) => {
                streams.keep(stream);
                return None;
            }
            Err(status) => {
                let (operator, primary) = (&*key.operator, key.primary.to_string());
                tracing::warn!(
                    operator,
                    primary,
                    error = status.message(),
                    "run not started"
                );
                return None;
            }
        };
        let (identity, name) = (self.identity.clone(), key.primary.clone());
        let watched = self.metrics.watch(key, begun.cause, begun.trace);
        let run = Run::new(identity, begun.session, name, watched.trace());
        let work = self
            .execute(&run, begun.stage)
            .instrument(watched.log_context());
        let drive = async move {
            begun.driver.drive(&mut stream).await?;
            streams.keep(stream);
            Ok(())
        };
        match select(pin!(work), Box::pin(drive)).await {
            Either::Left((outcome, stored)) => {
                Some(async move { watched.finish(&stored.await.map(|()| outcome)) })
            }
            Either::Right((ended, _)) => {
                let early = || Status::internal("the indexer ended the run early");
                watched.finish(&Err(ended.err().unwrap_or_else(early)));
                None
            }
        }
    }

    async fn execute(&self, run: &Run, stage: Stage) -> Outcome {
        let outcome = run.outcome(self.isolate(run, stage).await.err());
        if let Outcome::Failed(error) = &outcome {
            run.failure_event(error).await;
        }
        let requeue_after = *run.shared.requeue_after.lock();
        run.shared.session.end(outcome.clone(), requeue_after);
        outcome
    }

    /// Calls the operator in a task of its own, so that a panic or a hang fails only this run.
    async fn isolate(&self, run: &Run, stage: Stage) -> Result<(), String> {
        // The answer to Begin may have been so late that another replica has the primary by now.
        let claimed = run.shared.session.until_claimed().await;
        claimed.map_err(|ended| ended.to_string())?;
        let secrets = &run.shared.secrets;
        let (handler, run) = (self.handler.clone(), run.clone());
        let task = self
            .workers
            .handle
            .spawn(async move { handler(run, stage).await }.in_current_span());
        let error = match timeout(self.timeout, AbortOnDropHandle::new(task)).await {
            Ok(Ok(Ok(()))) => return Ok(()),
            Ok(Ok(Err(error))) => knockon_core::describe(&*error),
            Ok(Err(panic)) => panic.to_string(),
            Err(_) => format!(
                "timed out after {}",
                humantime::format_duration(self.timeout)
            ),
        };
        let mut error = secrets.redact(&error);
        error.truncate(error.floor_char_boundary(Outcome::MAX_ERROR_LENGTH));
        Err(error)
    }
}
