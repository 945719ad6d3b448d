//! Keeps one type in STATE in step with the API server, whenever it is this replica's to keep.

use std::time::Duration;

use futures::StreamExt;
use knockon_bus::Error;
use knockon_core::{TypeKey, describe};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{
    Context,
    plan::Plan,
    publisher::{CHECKPOINT_INTERVAL, Publisher, TOMBSTONE_LIFE},
    room::Sizes,
    tenure::Tenure,
};

const RETRY: Duration = Duration::from_millis(500);
const AWAITING_HANDOVER: Duration = Duration::from_millis(100);
/// Without a checkpoint for this long, any replica takes a type, whatever the others announce.
const NEGLECTED_AFTER: Duration = CHECKPOINT_INTERVAL.saturating_mul(4);

pub(crate) struct Keeper {
    pub context: Context,
    pub type_key: TypeKey,
    /// `None` once no operator wants the type.
    pub plan: watch::Receiver<Option<Plan>>,
}

/// Why following the type ended.
enum Pause {
    Unwanted,
    Damaged,
    /// The service is stopping, or another replica should have the type.
    LetGo,
}

enum Next {
    Acquire,
    End,
}

impl Keeper {
    /// Returns when the service stops or the type has been retired. Whatever goes wrong, it reads
    /// STATE again, and lists only if that differs from what was published.
    pub async fn keep(mut self) {
        let stopping = self.context.service.stopping().clone();
        let mut last_error = String::new();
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
                    self.context.room.doubt();
                    stopping.run_until_cancelled(sleep(RETRY)).await;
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
        publisher.published.take_over(&self.context.replica);
        tracing::info!("took over");
        match self.follow(&mut publisher, sizes).await? {
            Pause::Unwanted => return self.retire(publisher).await,
            Pause::Damaged => tracing::warn!("an indexer found STATE damaged"),
            Pause::LetGo => {
                let release = publisher.published.release();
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
            replica,
            peers,
            ..
        } = &mut self.context;
        bus.ensure_state().await?;
        let (mut heartbeat, mut heard_at) = (0, Instant::now());
        loop {
            let (sequence, checkpoint) = bus.last_checkpoint(&self.type_key).await?;
            if sequence == 0 && self.plan.borrow().is_none() {
                return Ok(None);
            }
            if sequence != heartbeat {
                (heartbeat, heard_at) = (sequence, Instant::now());
            }
            let owner = checkpoint
                .map(|checkpoint| checkpoint.owner)
                .unwrap_or_default();
            let known = peers.borrow_and_update().clone();
            let preferred = known.prefers(replica, &self.type_key);
            let vacant = owner.is_empty() || known.is_gone(&owner);
            if owner == *replica || (preferred && vacant) || heard_at.elapsed() > NEGLECTED_AFTER {
                // A replica that crashed may have had more than its share.
                if !preferred && owner == *replica {
                    peers.mark_changed();
                }
                return Publisher::load(bus, &self.type_key, sequence)
                    .await
                    .map(Some);
            }
            let pause = if preferred {
                AWAITING_HANDOVER
            } else {
                CHECKPOINT_INTERVAL
            };
            let _ = timeout(pause, peers.changed()).await;
        }
    }

    /// Checkpoints go out between the batches of changes, so they stop if publishing does.
    async fn follow(&mut self, publisher: &mut Publisher, sizes: Sizes) -> Result<Pause, Error> {
        let Self {
            context,
            type_key,
            plan,
        } = self;
        let Some(wanted) = plan.borrow_and_update().clone() else {
            return Ok(Pause::Unwanted);
        };
        let mut relist_requests = context.bus.relist_requests(type_key).await?;
        let mut tenure = Tenure::begin(context, type_key, publisher, sizes, wanted).await?;
        let peers = &mut context.peers;
        loop {
            tokio::select! {
                () = context.service.stopping().cancelled() => return Ok(Pause::LetGo),
                Some(()) = relist_requests.next() => {
                    tenure.metrics.repairs.inc();
                    return Ok(Pause::Damaged);
                }
                Ok(()) = peers.changed() => {
                    if !peers.borrow_and_update().prefers(&context.replica, type_key) {
                        return Ok(Pause::LetGo);
                    }
                }
                Ok(()) = plan.changed() => {
                    let Some(wanted) = plan.borrow_and_update().clone() else {
                        return Ok(Pause::Unwanted);
                    };
                    tenure.want(wanted).await?;
                }
                step = tenure.next_step() => tenure.take(step).await?,
            }
        }
    }

    /// Removes the type from STATE. Its last checkpoint stays for a while, to tell the indexers.
    async fn retire(&mut self, mut publisher: Publisher) -> Result<Next, Error> {
        tracing::info!("no longer watched");
        let Context { bus, service, .. } = &self.context;
        // First, since a NATS that is full would refuse the checkpoint.
        if !self.context.room.is_spacious() {
            publisher.purge_objects().await?;
        }
        let retirement = publisher.published.retire();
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
