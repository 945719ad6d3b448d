//! One run, from its claim to its receipt.

use std::{pin::pin, sync::Arc};

use futures::{
    FutureExt,
    future::{BoxFuture, Either, select},
};
use knockon_client::Started;
use knockon_core::{ObjectName, Revision, RunKey, spec::OperatorInputsSpec};
use tonic::Status;
use tracing::Instrument;

use super::{
    batch::Claim,
    streams::{Stream, Streams},
    telemetry::Metrics,
    workers::Workers,
};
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

/// A primary that this replica has claimed.
pub(super) struct Claimed {
    runner: Arc<Runner>,
    key: RunKey,
    started: Started,
    stream: Stream,
    streams: Arc<Streams>,
}

impl Runner {
    /// Claims a primary if it is still due. Nothing that goes wrong from here on is lost: the indexer
    /// offers an unclaimed primary again, and a claim without a receipt lapses.
    pub async fn claim(
        self: Arc<Self>,
        streams: Arc<Streams>,
        primary: ObjectName,
    ) -> Option<Claimed> {
        let key = RunKey {
            operator: self.name.as_str().into(),
            primary,
        };
        let mut stream = streams.take();
        match knockon_client::begin(&mut stream, &key, &self.revision).await {
            Ok(Some(started)) => {
                return Some(Claimed {
                    runner: self,
                    key,
                    started,
                    stream,
                    streams,
                });
            }
            Ok(None) => streams.keep(stream),
            Err(status) => warn(&key, &status, "run not started"),
        }
        None
    }
}

impl Claim for Claimed {
    async fn run(self) -> Option<BoxFuture<'static, ()>> {
        let Self {
            runner,
            key,
            started,
            mut stream,
            streams,
        } = self;
        let name = key.primary.clone();
        let active = runner
            .metrics
            .start_run(key, started.cause.clone(), started.trace);
        let work = runner
            .executor
            .execute(
                started.session,
                name,
                started.stage,
                started.cause,
                active.trace(),
            )
            .instrument(active.log_context());
        let drive = async move {
            started.driver.drive(&mut stream).await?;
            streams.keep(stream);
            Ok(())
        };
        match select(pin!(work), Box::pin(drive)).await {
            Either::Left((outcome, stored)) => {
                Some(async move { active.finish(&stored.await.map(|()| outcome)) }.boxed())
            }
            Either::Right((ended, _)) => {
                let early = || Status::internal("the indexer ended the run early");
                active.finish(&Err(ended.err().unwrap_or_else(early)));
                None
            }
        }
    }

    async fn release(mut self) {
        match self.started.release(&mut self.stream).await {
            Ok(()) => self.streams.keep(self.stream),
            Err(status) => warn(&self.key, &status, "claim not released"),
        }
    }
}

fn warn(key: &RunKey, status: &Status, what: &str) {
    let (operator, primary) = (&*key.operator, key.primary.to_string());
    tracing::warn!(operator, primary, error = status.message(), "{what}");
}
