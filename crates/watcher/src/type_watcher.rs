//! Acquires one type for this replica, has it published, and hands it over or retires it.

use std::time::Duration;

use futures::StreamExt;
use knockon_bus::Error;
use knockon_core::{TypeKey, describe};
use knockon_runtime::Retry;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{
    budget::Sizes,
    context::Context,
    plan::WatchPlan,
    publisher::{CHECKPOINT_INTERVAL, Publisher, TOMBSTONE_LIFE},
    type_sync::TypeSync,
};

const HANDOVER_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Without a checkpoint or its repeat for this long, any replica takes a type, whatever the others announce.
pub(crate) const OWNER_TIMEOUT: Duration = CHECKPOINT_INTERVAL.saturating_mul(4);

pub(crate) struct TypeWatcher {
    pub context: Context,
    pub type_key: TypeKey,
    /// `None` once no operator wants the type.
    pub plan: watch::Receiver<Option<WatchPlan>>,
}

/// Why following the type ended.
enum Ended {
    Unwanted,
    Damaged,
    /// The service is stopping, or another replica should have the type.
    HandOver,
}

enum Next {
    Acquire,
    End,
}

impl TypeWatcher {
    /// Returns when the service stops or the type has been retired. Whatever goes wrong, it reads
    /// STATE again, and lists only if that differs from what was published.
    pub async fn run(mut self) {
        let stopping = self.context.service.stopping().clone();
        let (mut last_error, mut retry) = (String::new(), Retry::default());
        while !stopping.is_cancelled() {
            match self.own().await {
                Ok(Next::End) => return,
                Ok(Next::Acquire) => {}
                Err(error) => {
                    let error = describe(&error);
                    if error != last_error {
                        tracing::warn!(error, "starting over from what STATE holds");
                    }
                    last_error = error;
                    // NATS may be full, or have restarted with another limit.
                    self.context.budget.request_probe();
                    stopping.run_until_cancelled(retry.pause()).await;
                }
            }
        }
    }

    async fn own(&mut self) -> Result<Next, Error> {
        let stopping = self.context.service.stopping().clone();
        let acquired = stopping.run_until_cancelled(Box::pin(self.acquire())).await;
        let Some((mut publisher, sizes)) = acquired.transpose()?.flatten() else {
            return Ok(Next::End);
        };
        publisher.state.take_over(&self.context.replica);
        tracing::info!("took over");
        match self.follow(&mut publisher, sizes).await? {
            Ended::Unwanted => return self.retire(publisher).await,
            Ended::Damaged => tracing::warn!("an indexer found STATE damaged"),
            Ended::HandOver => {
                let release = publisher.state.release();
                publisher.publish(&[release]).await?;
                tracing::info!("handed over");
            }
        }
        Ok(Next::Acquire)
    }

    /// Waits until the type is this replica's to publish; `None` if another has retired it.
    async fn acquire(&mut self) -> Result<Option<(Publisher, Sizes)>, Error> {
        let Context {
            bus,
            heartbeats,
            replica,
            peers,
            ..
        } = &mut self.context;
        bus.ensure_state().await?;
        let (mut last_seen, mut heard_at) = (0, Instant::now());
        loop {
            if let Some(at) = heartbeats.repeated_at(&self.type_key) {
                heard_at = heard_at.max(at);
                // Another replica has it and should have it, so there is nothing to ask NATS.
                if at.elapsed() < OWNER_TIMEOUT / 2
                    && !peers.borrow_and_update().prefers(replica, &self.type_key)
                {
                    let _ = timeout(CHECKPOINT_INTERVAL, peers.changed()).await;
                    continue;
                }
            }
            let (sequence, checkpoint) = bus.last_checkpoint(&self.type_key).await?;
            if sequence == 0 && self.plan.borrow().is_none() {
                return Ok(None);
            }
            if sequence != last_seen {
                (last_seen, heard_at) = (sequence, Instant::now());
            }
            let owner = checkpoint
                .map(|checkpoint| checkpoint.owner)
                .unwrap_or_default();
            let known = peers.borrow_and_update().clone();
            let preferred = known.prefers(replica, &self.type_key);
            let vacant = owner.is_empty() || known.is_gone(&owner);
            if owner == *replica || (preferred && vacant) || heard_at.elapsed() > OWNER_TIMEOUT {
                // After a crash, this replica may own a type that another should now have.
                if !preferred && owner == *replica {
                    peers.mark_changed();
                }
                return Publisher::load(bus, heartbeats, &self.type_key, sequence)
                    .await
                    .map(Some);
            }
            let pause = if preferred {
                HANDOVER_POLL_INTERVAL
            } else {
                CHECKPOINT_INTERVAL
            };
            let _ = timeout(pause, peers.changed()).await;
        }
    }

    /// Checkpoints go out between the batches of changes, so they stop if publishing does.
    async fn follow(&mut self, publisher: &mut Publisher, sizes: Sizes) -> Result<Ended, Error> {
        let Self {
            context,
            type_key,
            plan,
        } = self;
        let Some(wanted) = plan.borrow_and_update().clone() else {
            return Ok(Ended::Unwanted);
        };
        let mut relist_requests = context.bus.signals().relist_requests(type_key).await?;
        let mut sync = TypeSync::begin(context, type_key, publisher, sizes, wanted).await?;
        let peers = &mut context.peers;
        loop {
            tokio::select! {
                () = context.service.stopping().cancelled() => return Ok(Ended::HandOver),
                Some(()) = relist_requests.next() => {
                    sync.metrics.repairs.inc();
                    return Ok(Ended::Damaged);
                }
                Ok(()) = peers.changed() => {
                    if !peers.borrow_and_update().prefers(&context.replica, type_key) {
                        return Ok(Ended::HandOver);
                    }
                }
                Ok(()) = plan.changed() => {
                    let Some(wanted) = plan.borrow_and_update().clone() else {
                        return Ok(Ended::Unwanted);
                    };
                    sync.want(wanted).await?;
                }
                step = sync.next_step() => sync.take(step).await?,
            }
        }
    }

    /// Removes the type from STATE. Its last checkpoint stays for a while, to tell the indexers.
    async fn retire(&mut self, mut publisher: Publisher) -> Result<Next, Error> {
        tracing::info!("no longer watched");
        let Context { bus, service, .. } = &self.context;
        // First, since a NATS that is full would refuse the checkpoint.
        if !self.context.budget.is_spacious() {
            publisher.purge_objects().await?;
        }
        let retirement = publisher.state.retire();
        let sequence = publisher.publish(&[retirement]).await?;
        bus.purge_type(&self.type_key, sequence - 1).await?;
        tokio::select! {
            () = service.stopping().cancelled() => {}
            _ = self.plan.changed() => {}
            () = sleep(TOMBSTONE_LIFE) => bus.purge_type(&self.type_key, sequence).await?,
        }
        Ok(Next::End)
    }
}
