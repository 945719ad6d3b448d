//! One record for all of a replica's quiet types, in place of a checkpoint for each.
//!
//! A checkpoint is written by compare-and-set, which tells its watcher that STATE has been wiped or
//! that another replica has the type. A quiet type learns that here instead, from a feed of all
//! checkpoints: whenever there is a doubt, it has to write a real one.

use std::{
    collections::{BTreeMap, HashMap},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use knockon_bus::{Bus, Error, Scope};
use knockon_core::{Coverage, Heartbeat, Record, TypeKey, describe};
use knockon_runtime::Retry;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{publisher::CHECKPOINT_INTERVAL, type_watcher::OWNER_TIMEOUT};

/// A type's task must renew its place in the heartbeats this often, so that one that hangs is missed.
const PLACE_LIFE: Duration = Duration::from_secs(3);
/// A heartbeat of this age is of a replica that has gone.
const ABANDONED_AFTER: Duration = Duration::from_mins(1);
const REPLAY_TIMEOUT: Duration = Duration::from_secs(1);

/// The declarations that each type is published for.
pub(crate) type Covers = HashMap<TypeKey, Vec<Coverage>>;

#[derive(Clone, Default)]
pub(crate) struct Heartbeats {
    state: Arc<Mutex<State>>,
    replayed: CancellationToken,
    /// Cancelled once this replica has reviewed every right itself. It sends no heartbeat before.
    pub reviewed: CancellationToken,
}

#[derive(Default)]
struct State {
    /// The last heartbeat was stored, and the feed has been unbroken since.
    is_beating: bool,
    checkpoints: HashMap<TypeKey, u64>,
    covers: Covers,
    /// This replica's quiet types: each one's checkpoint, and when that was last found to hold.
    quiet: BTreeMap<TypeKey, (u64, Instant)>,
    /// When another replica last repeated each type's checkpoint.
    repeated_at: HashMap<TypeKey, Instant>,
    /// When any replica last sent a heartbeat.
    heard_at: Option<Instant>,
}

impl State {
    fn apply(&mut self, own: &str, sequence: u64, record: Record, stored_at: Instant) {
        match record {
            Record::Checkpoint(type_key, checkpoint) => {
                self.repeated_at.remove(&type_key);
                self.covers.insert(type_key.clone(), checkpoint.covers);
                self.checkpoints.insert(type_key, sequence);
            }
            Record::Heartbeat(Heartbeat { owner, checkpoints }) => {
                self.heard_at = self.heard_at.max(Some(stored_at));
                for (type_key, repeated) in checkpoints {
                    if owner != own && self.checkpoints.get(&type_key) == Some(&repeated) {
                        self.repeated_at.insert(type_key, stored_at);
                    }
                }
            }
            _ => {}
        }
    }
}

impl Heartbeats {
    /// Has the next heartbeats repeat a type's checkpoint. If it returns false, write a real one.
    pub fn repeat(&self, type_key: &TypeKey, sequence: u64) -> bool {
        let mut state = self.state.lock();
        let can = state.is_beating && state.checkpoints.get(type_key) == Some(&sequence);
        if can {
            let place = (sequence, Instant::now());
            state.quiet.insert(type_key.clone(), place);
        }
        can
    }

    /// Call it before publishing anything of the type.
    pub fn stop_repeating(&self, type_key: &TypeKey) {
        self.state.lock().quiet.remove(type_key);
    }

    /// When another replica last repeated the type's present checkpoint.
    pub fn repeated_at(&self, type_key: &TypeKey) -> Option<Instant> {
        self.state.lock().repeated_at.get(type_key).copied()
    }

    /// Who is being served, if a replica that had reviewed their rights was alive a moment ago.
    pub async fn reviewed_covers(&self) -> Covers {
        let is_known = timeout(REPLAY_TIMEOUT, self.replayed.cancelled())
            .await
            .is_ok();
        let state = self.state.lock();
        if is_known
            && state
                .heard_at
                .is_some_and(|at| at.elapsed() < OWNER_TIMEOUT)
        {
            state.covers.clone()
        } else {
            Covers::new()
        }
    }

    /// Follows the checkpoints, and sends this replica's heartbeats.
    pub async fn keep(&self, bus: &Bus, own: &str) -> Infallible {
        let mut retry = Retry::default();
        loop {
            let Err(error) = tokio::select! {
                ended = self.follow(bus, own) => ended,
                ended = self.beat(bus, own) => ended,
            };
            // Each type's task reports trouble with NATS, once it writes checkpoints again.
            tracing::debug!(error = describe(&error), "no heartbeats for now");
            *self.state.lock() = State::default();
            retry.pause().await;
        }
    }

    async fn follow(&self, bus: &Bus, own: &str) -> Result<Infallible, Error> {
        let mut feed = bus.follow(Scope::Checkpoints).await?;
        loop {
            if feed.has_replayed() {
                self.replayed.cancel();
            }
            let mut entry = feed.next().await?;
            let stored_at = Instant::now().checked_sub(entry.age);
            match entry.record.take() {
                Some(Record::Heartbeat(_)) if entry.age > ABANDONED_AFTER => {
                    bus.purge_entry(&entry).await?;
                }
                Some(record) => {
                    let at = stored_at.unwrap_or_else(Instant::now);
                    self.state.lock().apply(own, entry.sequence, record, at);
                }
                None => {}
            }
        }
    }

    async fn beat(&self, bus: &Bus, own: &str) -> Result<Infallible, Error> {
        self.reviewed.cancelled().await;
        loop {
            // To an earlier release, a type without checkpoints is stale and has no owner.
            let is_understood = bus.all_readers_know_heartbeats().await?;
            if is_understood {
                bus.overwrite(&Record::Heartbeat(self.next(own))).await?;
            }
            self.state.lock().is_beating = is_understood;
            sleep(CHECKPOINT_INTERVAL).await;
        }
    }

    fn next(&self, own: &str) -> Heartbeat {
        let quiet = &mut self.state.lock().quiet;
        quiet.retain(|_, (_, at)| at.elapsed() < PLACE_LIFE);
        let checkpoints = quiet
            .iter()
            .map(|(of, (sequence, _))| (of.clone(), *sequence));
        Heartbeat {
            owner: own.to_owned(),
            checkpoints: checkpoints.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use knockon_core::Checkpoint;
    use tokio::time::advance;

    use super::*;

    fn pods() -> TypeKey {
        TypeKey::local("", "v1", "pods")
    }

    fn read(heartbeats: &Heartbeats, sequence: u64, record: Record) {
        heartbeats
            .state
            .lock()
            .apply("own", sequence, record, Instant::now());
    }

    fn checkpoint() -> Record {
        Record::Checkpoint(pods(), Checkpoint::default())
    }

    fn heartbeat(owner: &str, sequence: u64) -> Record {
        let (owner, checkpoints) = (owner.into(), vec![(pods(), sequence)]);
        Record::Heartbeat(Heartbeat { owner, checkpoints })
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_last_checkpoint_is_repeated_and_only_while_its_task_says_so() {
        let heartbeats = Heartbeats::default();
        read(&heartbeats, 5, checkpoint());
        assert!(
            !heartbeats.repeat(&pods(), 5),
            "no heartbeat has been stored"
        );
        heartbeats.state.lock().is_beating = true;
        assert!(heartbeats.repeat(&pods(), 5));
        assert_eq!(heartbeats.next("own").checkpoints, [(pods(), 5)]);
        advance(PLACE_LIFE).await;
        assert_eq!(heartbeats.next("own").checkpoints, []);

        read(&heartbeats, 6, checkpoint());
        assert!(
            !heartbeats.repeat(&pods(), 5),
            "another replica has the type"
        );
    }

    #[test]
    fn an_owner_is_alive_only_by_repeating_the_last_checkpoint() {
        let heartbeats = Heartbeats::default();
        read(&heartbeats, 5, checkpoint());
        read(&heartbeats, 6, heartbeat("own", 5));
        read(&heartbeats, 7, heartbeat("deposed", 4));
        assert_eq!(heartbeats.repeated_at(&pods()), None);
        read(&heartbeats, 8, heartbeat("other", 5));
        assert!(heartbeats.repeated_at(&pods()).is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn covers_count_as_reviewed_only_soon_after_a_heartbeat() {
        let heartbeats = Heartbeats::default();
        heartbeats.replayed.cancel();
        read(&heartbeats, 5, checkpoint());
        assert_eq!(heartbeats.reviewed_covers().await.len(), 0);
        read(&heartbeats, 6, heartbeat("other", 5));
        assert_eq!(heartbeats.reviewed_covers().await.len(), 1);
        advance(OWNER_TIMEOUT).await;
        assert_eq!(heartbeats.reviewed_covers().await.len(), 0);
    }
}
