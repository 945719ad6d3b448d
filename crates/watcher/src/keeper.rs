//! Keeps one type in STATE in step with the API server.

use std::time::Duration;

use futures::StreamExt;
use knockon_bus::Error;
use knockon_model::{Checkpoint, SyncState, TypeKey};
use knockon_service::describe;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    Context,
    plan::Plan,
    publisher::{CHECKPOINT_INTERVAL, Publisher},
    source::{self, Step},
};

const RETRY: Duration = Duration::from_millis(500);
/// A checkpoint is its owner's heartbeat. Without one for this long, another replica takes over.
const TAKEOVER_AFTER: Duration = CHECKPOINT_INTERVAL.saturating_mul(3);

pub(crate) struct Keeper {
    context: Context,
    type_key: TypeKey,
    /// `None` once no operator wants the type.
    plan: watch::Receiver<Option<Plan>>,
}

/// Why following one plan ended.
enum Pause {
    PlanChanged,
    RelistRequested,
    Stopping,
}

impl Keeper {
    pub fn new(context: Context, type_key: TypeKey, plan: watch::Receiver<Option<Plan>>) -> Self {
        Self {
            context,
            type_key,
            plan,
        }
    }

    /// Returns when the service stops or the type has been retired. Whatever goes wrong, it reads
    /// STATE again, and lists only if that differs from what was published.
    pub async fn keep(mut self) {
        let stopping = self.context.service.stopping().clone();
        let mut last_error = String::new();
        while !stopping.is_cancelled() {
            match self.own().await {
                Ok(true) => return,
                Ok(false) => {}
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

    /// Takes the type over and publishes it. Returns whether there is no more to do.
    async fn own(&mut self) -> Result<bool, Error> {
        let stopping = self.context.service.stopping();
        let Some(publisher) = stopping.run_until_cancelled(self.acquire()).await else {
            return Ok(true);
        };
        let mut publisher = publisher?;
        publisher.checkpoint.owner.clone_from(&self.context.replica);
        loop {
            let Some(plan) = self.plan.borrow_and_update().clone() else {
                tracing::info!("no longer watched");
                return publisher.retire().await.map(|()| true);
            };
            match self.follow(&mut publisher, plan).await? {
                Pause::PlanChanged => {}
                Pause::RelistRequested => {
                    tracing::warn!("an indexer found STATE damaged");
                    return Ok(false);
                }
                Pause::Stopping => {
                    publisher.checkpoint.owner.clear();
                    return publisher.save().await.map(|()| true);
                }
            }
        }
    }

    /// Waits until no other replica publishes the type.
    async fn acquire(&self) -> Result<Publisher, Error> {
        let bus = &self.context.bus;
        bus.ensure_state().await?;
        let (mut heartbeat, mut heard_at) = (0, Instant::now());
        loop {
            let (sequence, checkpoint) = bus.last_checkpoint(&self.type_key).await?;
            if sequence != heartbeat {
                (heartbeat, heard_at) = (sequence, Instant::now());
            }
            let owner = checkpoint
                .map(|checkpoint| checkpoint.owner)
                .unwrap_or_default();
            if owner.is_empty()
                || owner == self.context.replica
                || heard_at.elapsed() > TAKEOVER_AFTER
            {
                return Publisher::load(bus, &self.type_key, sequence).await;
            }
            sleep(RETRY).await;
        }
    }

    async fn follow(&mut self, publisher: &mut Publisher, mut plan: Plan) -> Result<Pause, Error> {
        let first = first_step(&publisher.checkpoint, &plan);
        let mut events = source::follow(&self.context, &self.type_key, &plan, first).boxed();
        let mut relist_requests = self.context.bus.relist_requests(&self.type_key).await?;
        cover(publisher, &plan).await?;
        loop {
            tokio::select! {
                () = self.context.service.stopping().cancelled() => return Ok(Pause::Stopping),
                () = sleep_until(publisher.next_checkpoint()) => {
                    publisher.save().await?;
                    publisher.tidy().await?;
                }
                Some(()) = relist_requests.next() => return Ok(Pause::RelistRequested),
                Ok(()) = self.plan.changed() => {
                    let next = self.plan.borrow_and_update().clone();
                    match next.filter(|next| next.digest() == plan.digest()) {
                        Some(next) => plan = next,
                        None => return Ok(Pause::PlanChanged),
                    }
                    cover(publisher, &plan).await?;
                }
                Some(event) = events.next() => publisher.apply(event, &plan).await?,
            }
        }
    }
}

/// Publishes a checkpoint, which covers the plan's declarations if they want nothing new.
async fn cover(publisher: &mut Publisher, plan: &Plan) -> Result<(), Error> {
    if publisher.checkpoint.plan == plan.digest() {
        publisher.checkpoint.covers.clone_from(&plan.covers);
    }
    publisher.save().await
}

fn first_step(checkpoint: &Checkpoint, plan: &Plan) -> Step {
    match checkpoint.state {
        _ if checkpoint.plan != plan.digest() => Step::List,
        SyncState::Synced => Step::Watch(checkpoint.progress.version.clone()),
        SyncState::NotServed => Step::Discover,
        _ => Step::List,
    }
}
