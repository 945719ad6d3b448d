//! One run, from its claim to its receipt.

use std::{pin::pin, sync::Arc};

use futures::future::{Either, select};
use knockon_core::{ObjectName, Revision, RunKey, spec::OperatorInputsSpec};
use tonic::Status;
use tracing::Instrument;

use super::{streams::Streams, telemetry::Metrics, workers::Workers};
use crate::{background::Background, executor::Executor};

/// Runs the primaries of one operator.
pub(super) struct Runner {
    pub name: String,
    pub revision: Revision,
    pub executor: Executor,
    /// How many runs it takes at a time.
    pub slots: u16,
    pub background: Background,
    /// Whether it has a conversion webhook.
    pub converts: bool,
    /// The threads of its runs and its tasks.
    pub workers: Workers,
    pub metrics: Metrics,
    /// Set if the operator keeps its own `OperatorInputs`.
    pub own_declaration: Option<OperatorInputsSpec>,
}

impl Runner {
    /// Runs a primary if it is still due. Nothing that goes wrong here is lost: the indexer offers
    /// an unclaimed primary again, and a claim without a receipt lapses.
    ///
    /// It returns as soon as the operator is done, to free the slot. The future that it returns
    /// waits until the receipt is stored.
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
        let name = key.primary.clone();
        let active = self
            .metrics
            .start_run(key, begun.cause.clone(), begun.trace);
        let work = self
            .executor
            .execute(
                begun.session,
                name,
                begun.stage,
                begun.cause,
                active.trace(),
            )
            .instrument(active.log_context());
        let drive = async move {
            begun.driver.drive(&mut stream).await?;
            streams.keep(stream);
            Ok(())
        };
        match select(pin!(work), Box::pin(drive)).await {
            Either::Left((outcome, stored)) => {
                Some(async move { active.finish(&stored.await.map(|()| outcome)) })
            }
            Either::Right((ended, _)) => {
                let early = || Status::internal("the indexer ended the run early");
                active.finish(&Err(ended.err().unwrap_or_else(early)));
                None
            }
        }
    }
}
