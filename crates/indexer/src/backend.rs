//! The sessions' backend in a real installation.

use knockon_bus::Error as BusError;
use knockon_core::{Cause, Receipt, Record, RunKey, Time, describe};
use knockon_index::{Index, RunRecorder};
use tonic::Status;

use crate::{Context, SharedIndex, callers::Caller, dispatch::offers, session::Backend};

pub(crate) struct OnNats<'a> {
    context: &'a Context,
    /// `None` for a user of the explain API.
    caller: Option<&'a Caller>,
}

impl<'a> OnNats<'a> {
    pub fn for_replica(context: &'a Context, caller: &'a Caller) -> Self {
        Self {
            context,
            caller: Some(caller),
        }
    }

    /// It authorizes everything, so the user's rights must have been reviewed.
    pub fn for_reviewed_user(context: &'a Context) -> Self {
        Self {
            context,
            caller: None,
        }
    }
}

impl Backend for OnNats<'_> {
    fn authorize(&self, operator: &str, index: &Index) -> Result<(), Status> {
        self.caller
            .map_or(Ok(()), |it| it.authorize(operator, index))
    }

    async fn publish(&self, record: &Record, replaces: u64) -> Result<Option<u64>, Status> {
        match self.context.bus.publish(record, replaces).await {
            Ok(sequence) => Ok(Some(sequence)),
            Err(BusError::Refused(_)) => Ok(None),
            Err(error) => Err(Status::unavailable(describe(&error))),
        }
    }

    async fn overwrite(&self, record: &Record) -> Result<(), Status> {
        let stored = self.context.bus.overwrite(record).await;
        stored
            .map(drop)
            .map_err(|error| Status::unavailable(describe(&error)))
    }

    async fn last_run(&self, key: &RunKey) -> Result<u64, Status> {
        let last = self.context.bus.last_run(key).await;
        last.map_err(|error| Status::unavailable(describe(&error)))
    }

    fn fits(&self, key: &RunKey, receipt: &Receipt) -> bool {
        self.context.bus.fits(key, receipt)
    }

    async fn offer(&self, key: &RunKey) {
        offers::offer(self.context, vec![key.clone()]).await;
    }

    fn ended(&self, shared: &SharedIndex, key: RunKey, receipt: Receipt) {
        let run = shared.index.lock().past_run(key, receipt);
        if let Some(run) = run {
            self.context.recorder.record(run);
        }
    }

    fn claimed(&self, key: &RunKey, recorder: &RunRecorder, now: Time) {
        let metrics = &self.context.metrics;
        metrics.claimed(&key.operator, recorder.due_since(), now);
        metrics
            .lapses
            .inc_by((*recorder.cause() == Cause::Lapsed).into());
    }
}
