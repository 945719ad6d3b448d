//! The simulated bus, as one run's session sees it.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use knockon_core::{Receipt, Record, RunKey};
use knockon_index::Index;
use knockon_indexer::session::Backend;
use tonic::Status;

use super::{
    SharedWorld,
    bus::{self, Failure},
    rollout::Terms,
    turn::next_turn,
};

pub struct RunBackend {
    pub world: SharedWorld,
    pub revision: &'static str,
    /// That of the bus which the indexer follows.
    pub bus_incarnation: u32,
    /// Set when the run is judged.
    pub terms: Arc<OnceLock<Terms>>,
    pub has_claimed: AtomicBool,
}

impl Backend for RunBackend {
    fn authorize(&self, operator: &str, index: &Index) -> Result<(), Status> {
        let generation = || {
            index
                .explain()
                .report(operator)
                .map_or(0, |it| it.object.generation)
        };
        self.terms
            .get_or_init(|| self.world.lock().rollout.terms(self.revision, generation()));
        Ok(())
    }

    async fn publish(&self, record: &Record, replaces: u64) -> Result<Option<u64>, Status> {
        next_turn().await;
        let mut world = self.world.lock();
        // A wipe breaks the connection, and with it the runs that were open.
        if self.has_claimed.load(Ordering::Relaxed) && self.bus_incarnation != world.bus.incarnation
        {
            return Err(Status::unavailable("wiped"));
        }
        match world.publish(record.clone(), replaces) {
            Ok(sequence) => {
                self.has_claimed.store(true, Ordering::Relaxed);
                Ok(Some(sequence))
            }
            Err(Failure::Refused) => Ok(None),
            Err(Failure::TimedOut) => Err(Status::unavailable("timed out")),
        }
    }

    async fn overwrite(&self, record: &Record) -> Result<(), Status> {
        next_turn().await;
        let mut world = self.world.lock();
        let last = world.bus.last(&bus::subject(record));
        let stored = world.publish(record.clone(), last);
        stored
            .map(drop)
            .map_err(|_| Status::unavailable("timed out"))
    }

    async fn last_run(&self, key: &RunKey) -> Result<u64, Status> {
        next_turn().await;
        Ok(self.world.lock().bus.last(&bus::run_of(key)))
    }

    fn fits(&self, _: &RunKey, _: &Receipt) -> bool {
        true
    }

    async fn offer(&self, key: &RunKey) {
        self.world.lock().offer(key);
    }
}
