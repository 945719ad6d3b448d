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
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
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
    /// When this replica must next review a right. It sends no heartbeat before it knows.
    reviews_due: watch::Sender<Option<Instant>>,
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
    /// When each replica last sent a heartbeat, and when its reviews were then due.
    replicas: HashMap<String, (Instant, Instant)>,
}

impl State {
    fn apply(&mut self, own: &str, sequence: u64, record: Record, stored_at: Instant) {
        match record {
            Record::Checkpoint(type_key, checkpoint) => {
                self.repeated_at.remove(&type_key);
                self.covers.insert(type_key.clone(), checkpoint.covers);
                self.checkpoints.insert(type_key, sequence);
            }
            Record::Heartbeat(Heartbeat {
                owner,
                checkpoints,
                rights_stand_for,
            }) => {
                self.replicas
                    .retain(|_, (at, _)| at.elapsed() < OWNER_TIMEOUT);
                let due_at = stored_at.checked_add(rights_stand_for).unwrap_or(stored_at);
                self.replicas.insert(owner.clone(), (stored_at, due_at));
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

    /// Says when this replica must next review a right.
    pub fn set_reviews_due(&self, at: Instant) {
        self.reviews_due.send_replace(Some(at));
    }

    /// Who is being served, and when the first of their rights is due for review. `None` unless a
    /// replica was alive a moment ago, and that time is still to come.
    pub async fn reviewed_covers(&self) -> Option<(Covers, Instant)> {
        timeout(REPLAY_TIMEOUT, self.replayed.cancelled())
            .await
            .ok()?;
        let state = self.state.lock();
        let alive = state
            .replicas
            .values()
            .filter(|(at, _)| at.elapsed() < OWNER_TIMEOUT);
        let due_at = alive.map(|(_, due_at)| *due_at).min()?;
        (Instant::now() < due_at).then(|| (state.covers.clone(), due_at))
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
        let _ = self.reviews_due.subscribe().wait_for(Option::is_some).await;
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
            rights_stand_for: self
                .reviews_due
                .borrow()
                .map_or(Duration::ZERO, |at| at - Instant::now()),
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
        Record::Heartbeat(Heartbeat {
            owner,
            checkpoints,
            rights_stand_for: Duration::from_secs(sequence),
        })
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
    async fn covers_count_as_reviewed_only_soon_after_a_heartbeat_and_until_a_review_is_due() {
        let heartbeats = Heartbeats::default();
        heartbeats.replayed.cancel();
        let stand_for = async || {
            let (covers, due_at) = heartbeats.reviewed_covers().await?;
            assert_eq!(covers.len(), 1);
            Some((due_at - Instant::now()).as_secs())
        };
        read(&heartbeats, 5, checkpoint());
        assert_eq!(stand_for().await, None);
        // Its rights stand for as many seconds as the number that it repeats.
        read(&heartbeats, 6, heartbeat("other", 30));
        assert_eq!(stand_for().await, Some(30));
        advance(OWNER_TIMEOUT).await;
        assert_eq!(stand_for().await, None);

        read(&heartbeats, 7, heartbeat("other", 20));
        read(&heartbeats, 8, heartbeat("third", 2));
        assert_eq!(stand_for().await, Some(2));
        advance(Duration::from_secs(2)).await;
        assert_eq!(stand_for().await, None);
    }
}
