//! Feeds STATE to the index and carries out its tasks.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::{FutureExt, StreamExt};
use knockon_bus::{Entry, Error, Feed, Scope};
use knockon_core::{Record, Time, TypeKey, describe};
use knockon_index::{Repair, Repairs, Task};
use knockon_runtime::{Dependency, Retry};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::{Context, dispatch::offers, shared_index::SharedIndex};

const RELIST_REQUEST_INTERVAL: Duration = Duration::from_secs(2);
/// Records that are waiting are evaluated together, up to this many.
const BATCH: usize = 256;
const LIVENESS_INTERVAL: Duration = Duration::from_millis(500);
const PURGES_AT_ONCE: usize = 4;

/// Follows STATE for ever, with a new index after every interruption.
pub(crate) async fn follow(context: &Context, state: &Dependency) -> Infallible {
    let mut retry = Retry::default();
    loop {
        match follow_once(context, state).await {
            Ok(type_key) => {
                tracing::warn!(%type_key, "differs from its checkpoint; replaying STATE");
            }
            Err(error) => state.waiting(format!("NATS: {}", describe(&error))),
        }
        if let Some(shared) = context.shared_index.send_replace(None) {
            shared.abandoned.cancel();
        }
        retry.pause().await;
    }
}

async fn follow_once(context: &Context, state: &Dependency) -> Result<TypeKey, Error> {
    let feed = context.bus.follow(Scope::Everything).await?;
    context.metrics.replays.inc();
    let shared = Arc::<SharedIndex>::default();
    context.shared_index.send_replace(Some(shared.clone()));
    let (discards, discarded) = mpsc::unbounded_channel();
    let follower = Follower {
        context,
        state,
        feed,
        shared,
        discards,
        repairs: None,
        next_relist_request: Time(0),
    };
    // A record that stays behind is found again by the next replay.
    let purges =
        UnboundedReceiverStream::new(discarded).for_each_concurrent(PURGES_AT_ONCE, async |task| {
            let _ = match task {
                Task::Discard(key, sequence) => context.bus.purge_run(&key, sequence).await,
                Task::DiscardTrigger(key, sequence) => {
                    context.bus.purge_trigger(&key, sequence).await
                }
                Task::Offer(_) => Ok(()),
            };
        });
    tokio::select! {
        ended = follower.run() => ended,
        never = purges.then(|()| std::future::pending::<Infallible>()) => match never {},
    }
}

struct Follower<'a> {
    context: &'a Context,
    state: &'a Dependency,
    feed: Feed,
    shared: Arc<SharedIndex>,
    discards: mpsc::UnboundedSender<Task>,
    /// `None` until the replay is over.
    repairs: Option<Repairs>,
    next_relist_request: Time,
}

impl Follower<'_> {
    /// Returns a type that calls for a replay.
    async fn run(mut self) -> Result<TypeKey, Error> {
        let clock = &self.context.clock;
        let mut next_check = Time(0);
        loop {
            if self.finish_replay() || next_check <= clock.now() {
                self.check_liveness();
                next_check = clock.now() + LIVENESS_INTERVAL;
            }
            self.report();
            let alarm = self
                .advance()
                .await
                .map_or(next_check, |it| it.min(next_check));
            if let Some(type_key) = self.check_for_damage().await? {
                return Ok(type_key);
            }
            tokio::select! {
                entry = self.feed.next() => self.apply(entry?)?,
                () = self.context.replicas.arrival.notified() => next_check = Time(0),
                () = clock.wait_until(alarm) => {}
            }
        }
    }

    /// Tells the index of the watchers and the replicas that have fallen silent, or turned up.
    fn check_liveness(&self) {
        let mut index = self.shared.index.lock();
        index.expire(self.context.clock.now());
        index.set_replicas(|operator| self.context.replicas.present(operator));
    }

    fn apply(&mut self, first: Entry) -> Result<(), Error> {
        let mut entries = vec![first];
        while entries.len() < BATCH
            && let Some(entry) = self.feed.next().now_or_never()
        {
            entries.push(entry?);
        }
        let (mut index, now) = (self.shared.index.lock(), self.context.clock.now());
        let declarations = TypeKey::declarations();
        let mut reports_changed = false;
        for entry in entries {
            reports_changed |= match &entry.record {
                Some(Record::Checkpoint(..) | Record::Heartbeat(_)) => true,
                Some(Record::Delta(type_key, _)) => *type_key == declarations,
                _ => false,
            };
            if let Some(Record::Delta(_, delta)) = &entry.record
                && self.repairs.is_some()
            {
                self.context
                    .metrics
                    .applied(delta, SystemTime::now().into());
            }
            if let Some(record) = entry.record {
                if let Record::Receipt(key, receipt) = &record {
                    self.shared.announce(&index, key, receipt);
                }
                // A replayed checkpoint shows only that its watcher was alive at the time.
                let at = match record {
                    Record::Checkpoint(..) | Record::Heartbeat(_) => now.before(entry.age),
                    _ => now,
                };
                index.apply(entry.sequence, record, at);
            }
        }
        drop(index);
        self.shared.progress.send_replace(());
        if reports_changed {
            self.context.reports_changed.send_replace(());
        }
        Ok(())
    }

    /// Returns whether the replay has just ended.
    fn finish_replay(&mut self) -> bool {
        let has_ended = self.repairs.is_none() && self.feed.has_replayed();
        if has_ended {
            let mut index = self.shared.index.lock();
            index.expire(self.context.clock.now());
            self.repairs = Some(index.finish_replay());
            self.context.reports_changed.send_replace(());
        }
        has_ended
    }

    fn report(&self) {
        let index = self.shared.index.lock();
        if index.is_current() {
            self.state.met();
        } else if self.repairs.is_none() {
            self.state.waiting("the replay of STATE");
        } else if let Some(cause) = index.explain().outage() {
            self.state
                .waiting(format!("a watcher to publish the declarations: {cause}"));
        } else {
            self.state.waiting("a watcher to publish the declarations");
        }
    }

    async fn advance(&self) -> Option<Time> {
        let step = self.shared.index.lock().advance(self.context.clock.now());
        let mut due = Vec::new();
        for task in step.tasks {
            match task {
                Task::Offer(key) => due.push(key),
                Task::Discard(..) | Task::DiscardTrigger(..) => _ = self.discards.send(task),
            }
        }
        if !due.is_empty() {
            offers::offer(self.context, due).await;
        }
        step.alarm
    }

    async fn check_for_damage(&mut self) -> Result<Option<TypeKey>, Error> {
        let Some(repairs) = self.repairs.as_mut().filter(|_| self.feed.is_drained()) else {
            return Ok(None);
        };
        let repair = repairs.needed(&self.shared.index.lock());
        let now = self.context.clock.now();
        match repair {
            Repair::Replay(type_key) => return Ok(Some(type_key)),
            Repair::Relist(types) if types.is_empty() || now < self.next_relist_request => {}
            Repair::Relist(types) => {
                self.next_relist_request = now + RELIST_REQUEST_INTERVAL;
                for type_key in types {
                    tracing::warn!(%type_key, "STATE is damaged; asking for a relist");
                    self.context.bus.signals().request_relist(type_key).await?;
                }
            }
        }
        Ok(None)
    }
}
