//! Storing the runs that this indexer has served.

use std::{convert::Infallible, time::Duration};

use knockon_bus::{
    Bus,
    history::{self, Part},
};
use knockon_core::{PastRun, describe};
use knockon_index::history::{Lane, Sorter};
use knockon_proto::v1::HistoryBatch;
use knockon_telemetry::metrics::{Counter, Registry};
use parking_lot::Mutex;
use prost::Message;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::batch;

/// Runs that end within this time share a message, and so the cost of storing it.
const BATCH_INTERVAL: Duration = Duration::from_secs(1);
/// How many runs and writes of one lane may wait. Further runs are dropped.
const MAX_WAITING: usize = 50_000;
/// Longer than NATS takes to elect a leader.
const GIVE_UP_AFTER: Duration = Duration::from_secs(30);
const LAST_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Recorder {
    sorter: Mutex<Sorter>,
    main: Queue,
    routine: Queue,
}

impl Recorder {
    pub fn new(registry: &Registry) -> Self {
        let help = "Runs that history has lost, because NATS did not take them in time";
        let dropped = registry.register("indexer_history_dropped", help, Counter::default());
        Self {
            sorter: Mutex::default(),
            main: Queue::new(Part::Main, dropped.clone()),
            routine: Queue::new(Part::Routine, dropped),
        }
    }

    /// Never waits.
    pub fn record(&self, run: PastRun) {
        let lane = self.sorter.lock().sort(&run);
        match lane {
            Lane::Main => self.main.push(run),
            Lane::Routine => self.routine.push(run),
        }
    }

    /// Stores what is recorded, for as long as it is polled.
    pub async fn keep(&self, bus: &Bus) -> Infallible {
        tokio::select! {
            never = self.main.keep(bus) => never,
            never = self.routine.keep(bus) => never,
        }
    }

    /// Stores what still waits, if that can be done soon.
    pub async fn finish(&self, bus: &Bus) {
        let both = futures::future::join(self.main.flush(bus), self.routine.flush(bus));
        let _ = timeout(LAST_FLUSH_TIMEOUT, both).await;
    }
}

struct Queue {
    part: Part,
    /// With the number of those runs and their writes.
    waiting: Mutex<(Vec<PastRun>, usize)>,
    arrival: Notify,
    dropped: Counter,
}

impl Queue {
    fn new(part: Part, dropped: Counter) -> Self {
        Self {
            part,
            waiting: Mutex::default(),
            arrival: Notify::new(),
            dropped,
        }
    }

    fn push(&self, run: PastRun) {
        let (runs, weight) = &mut *self.waiting.lock();
        if *weight >= MAX_WAITING {
            self.dropped.inc();
            return;
        }
        if runs.is_empty() {
            self.arrival.notify_one();
        }
        *weight += 1 + run.writes.len();
        runs.push(run);
    }

    async fn keep(&self, bus: &Bus) -> Infallible {
        loop {
            self.arrival.notified().await;
            self.flush(bus).await;
            sleep(BATCH_INTERVAL).await;
        }
    }

    async fn flush(&self, bus: &Bus) {
        let (runs, _) = std::mem::take(&mut *self.waiting.lock());
        let deadline = Instant::now() + GIVE_UP_AFTER;
        let (batches, mut lost, mut cause) = (batch::pack(&runs), 0, String::new());
        drop(runs);
        for (batch, count) in batches {
            if let Err(error) = self.store(bus, &batch, deadline).await {
                (lost, cause) = (lost + count, error);
            }
        }
        if lost > 0 {
            self.dropped.inc_by(lost as u64);
            tracing::warn!(error = cause, runs = lost, "history has lost runs");
        }
    }

    async fn store(
        &self,
        bus: &Bus,
        batch: &HistoryBatch,
        deadline: Instant,
    ) -> Result<(), String> {
        if !history::fits(bus, batch.encoded_len()) {
            return Err("they exceed NATS's max_payload".into());
        }
        let mut error = "NATS was too slow".into();
        while Instant::now() < deadline {
            match Box::pin(history::append(bus, self.part, batch)).await {
                Ok(()) => return Ok(()),
                Err(cause) => error = describe(&cause),
            }
            sleep(BATCH_INTERVAL).await;
        }
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use knockon_core::{Cause, ObjectKey, ObjectName, Outcome, RunKey, Time, TypeKey};

    use super::*;

    #[test]
    fn runs_that_nothing_takes_are_counted_and_dropped() {
        let run = PastRun {
            key: RunKey {
                operator: "op".into(),
                primary: ObjectName::default(),
            },
            subject: ObjectKey {
                type_key: TypeKey::declarations(),
                name: ObjectName::new("", "op"),
            },
            cause: Cause::Timer,
            change: None,
            outcome: Outcome::Succeeded,
            no_retry: false,
            started_at: Time(0),
            ended_at: Time(0),
            trace: None,
            writes: Vec::new(),
            read_from: Vec::new(),
        };
        let queue = Queue::new(Part::Routine, Counter::default());
        for _ in 0..MAX_WAITING + 3 {
            queue.push(run.clone());
        }
        assert_eq!(queue.waiting.lock().0.len(), MAX_WAITING);
        assert_eq!(queue.dropped.get(), 3);
    }
}
