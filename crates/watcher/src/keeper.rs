//! Keeps one type in STATE in step with the API server, whenever it is this replica's to keep.

use std::time::Duration;

use futures::StreamExt;
use knockon_bus::Error;
use knockon_model::TypeKey;
use knockon_service::describe;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{
    Context,
    mirror::Event,
    plan::Plan,
    publisher::{CHECKPOINT_INTERVAL, Publisher, TOMBSTONE_LIFE},
    source, telemetry,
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

/// Why following one plan ended.
enum Pause {
    PlanChanged,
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
                    stopping.run_until_cancelled(sleep(RETRY)).await;
                }
            }
        }
    }

    async fn own(&mut self) -> Result<Next, Error> {
        let stopping = self.context.service.stopping().clone();
        let acquired = stopping.run_until_cancelled(self.acquire()).await;
        let Some(mut publisher) = acquired.transpose()?.flatten() else {
            return Ok(Next::End);
        };
        publisher.mirror.take_over(&self.context.replica);
        tracing::info!("took over");
        loop {
            let Some(plan) = self.plan.borrow_and_update().clone() else {
                return self.retire(publisher).await;
            };
            match self.follow(&mut publisher, plan).await? {
                Pause::PlanChanged => {}
                Pause::Damaged => {
                    tracing::warn!("an indexer found STATE damaged");
                    return Ok(Next::Acquire);
                }
                Pause::LetGo => {
                    let release = publisher.mirror.release();
                    publisher.publish(&[release]).await?;
                    tracing::info!("handed over");
                    return Ok(Next::Acquire);
                }
            }
        }
    }

    /// Waits until the type is this replica's to publish; `None` if another has retired it.
    async fn acquire(&mut self) -> Result<Option<Publisher>, Error> {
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

    async fn follow(&mut self, publisher: &mut Publisher, mut plan: Plan) -> Result<Pause, Error> {
        let start = publisher.mirror.start(&plan);
        let events = source::follow(
            &self.context,
            &self.type_key,
            &plan,
            start,
            publisher.lists_from,
        );
        let mut events = events.boxed();
        let meters = self.context.meters.of(&self.type_key);
        let mut relist_requests = self.context.bus.relist_requests(&self.type_key).await?;
        let Context {
            service,
            replica,
            peers,
            ..
        } = &mut self.context;
        let mut batches = vec![vec![publisher.mirror.checkpoint(&plan)]];
        loop {
            for mut batch in batches.drain(..) {
                let _spans: Vec<_> = batch.iter_mut().filter_map(telemetry::sample).collect();
                publisher.publish(&batch).await?;
                meters.published(&batch);
            }
            let purge = publisher.next_purge();
            tokio::select! {
                () = service.stopping().cancelled() => return Ok(Pause::LetGo),
                Some(()) = relist_requests.next() => {
                    meters.repairs.inc();
                    return Ok(Pause::Damaged);
                }
                Ok(()) = peers.changed() => {
                    if !peers.borrow_and_update().prefers(replica, &self.type_key) {
                        return Ok(Pause::LetGo);
                    }
                }
                Ok(()) = self.plan.changed() => {
                    let next = self.plan.borrow_and_update().clone();
                    match next.filter(|next| next.digest() == plan.digest()) {
                        Some(next) => plan = next,
                        None => return Ok(Pause::PlanChanged),
                    }
                    batches.push(vec![publisher.mirror.checkpoint(&plan)]);
                }
                () = sleep_until(publisher.next_checkpoint) => {
                    batches.push(vec![publisher.mirror.checkpoint(&plan)]);
                }
                () = sleep_until(purge.unwrap_or_else(Instant::now)), if purge.is_some() => {
                    publisher.purge().await?;
                }
                Some(event) = events.next() => {
                    meters.lists.inc_by(matches!(event, Event::Listed(..)).into());
                    meters.relists.inc_by(publisher.mirror.is_relist(&event, &plan).into());
                    batches = publisher.mirror.apply(event, &plan);
                }
            }
        }
    }

    /// Removes the type from STATE. Its last checkpoint stays for a while, to tell the indexers.
    async fn retire(&mut self, mut publisher: Publisher) -> Result<Next, Error> {
        tracing::info!("no longer watched");
        let Context { bus, service, .. } = &self.context;
        let retirement = publisher.mirror.retire();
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
