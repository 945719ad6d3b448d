//! JetStream as plain data: the last record of each subject, and a work queue that forgets.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use fastrand::Rng;
use knockon_core::{Record, RunKey, Time};

use super::{World, cluster::Kind};

/// The kind of record, the type, and the name.
pub type Subject = (u8, u8, Option<Arc<str>>);

pub fn subject(record: &Record) -> Subject {
    match record {
        Record::Delta(type_key, delta) => {
            (0, Kind::of(type_key) as u8, Some(delta.name.name.clone()))
        }
        Record::Checkpoint(type_key, _) => checkpoint_of(Kind::of(type_key)),
        // Each type has a watcher to itself here.
        Record::Heartbeat(it) => heartbeat_of(Kind::of(&it.checkpoints[0].0)),
        Record::Claim(key, _) | Record::Released(key) | Record::Receipt(key, _) => run_of(key),
        Record::Trigger(key, _) => (3, 0, Some(key.primary.name.clone())),
    }
}

pub fn checkpoint_of(kind: Kind) -> Subject {
    (1, kind as u8, None)
}

pub fn heartbeat_of(kind: Kind) -> Subject {
    (60, kind as u8, None)
}

pub fn run_of(key: &RunKey) -> Subject {
    (2, 0, Some(key.primary.name.clone()))
}

pub enum Failure {
    Refused,
    /// The record may have been stored, or may be yet.
    TimedOut,
}

#[derive(Default)]
pub struct Bus {
    pub records: BTreeMap<u64, Record>,
    last_on: BTreeMap<Subject, u64>,
    pub last_sequence: u64,
    pub created: Time,
    /// Rises with each wipe, which breaks every connection.
    pub incarnation: u32,
    delayed: VecDeque<(Record, u64)>,
    pub work: Vec<RunKey>,
    pub relists: [bool; 4],
}

impl Bus {
    pub fn last(&self, subject: &Subject) -> u64 {
        self.last_on.get(subject).copied().unwrap_or(0)
    }

    fn store(&mut self, record: Record, replaces: u64) -> Result<u64, Failure> {
        let subject = subject(&record);
        if self.last(&subject) != replaces {
            return Err(Failure::Refused);
        }
        self.records.remove(&replaces);
        self.last_sequence += 1;
        self.last_on.insert(subject, self.last_sequence);
        self.records.insert(self.last_sequence, record);
        Ok(self.last_sequence)
    }

    pub fn purge(&mut self, sequence: u64) {
        if let Some(record) = self.records.remove(&sequence) {
            self.last_on.remove(&subject(&record));
        }
    }

    pub fn land_a_delayed_record(&mut self) {
        if let Some((record, replaces)) = self.delayed.pop_front() {
            let _ = self.store(record, replaces);
        }
    }

    /// Losing a claim or a receipt is outside promises 3 and 4.
    pub fn lose_a_watchers_record(&mut self, random: &mut Rng) {
        let chosen = random.choice(&self.records);
        if let Some((
            &sequence,
            Record::Delta(..) | Record::Checkpoint(..) | Record::Heartbeat(_),
        )) = chosen
        {
            self.purge(sequence);
        }
    }

    pub fn wipe(&mut self, now: Time) {
        *self = Self {
            created: now,
            incarnation: self.incarnation + 1,
            ..Self::default()
        };
    }

    /// Takes any message, so that they come out of order.
    pub fn take_work(&mut self, random: &mut Rng) -> Option<RunKey> {
        (!self.work.is_empty()).then(|| self.work.swap_remove(random.usize(..self.work.len())))
    }
}

impl World {
    /// A compare-and-set whose request or answer may be lost, delayed or repeated.
    pub fn publish(&mut self, record: Record, replaces: u64) -> Result<u64, Failure> {
        if !self.is_unlucky() {
            return self.bus.store(record, replaces);
        }
        match self.random.u8(..4) {
            0 => {}
            1 => _ = self.bus.store(record, replaces),
            2 => self.bus.delayed.push_back((record, replaces)),
            _ => {
                self.bus.delayed.push_back((record.clone(), replaces));
                return self.bus.store(record, replaces);
            }
        }
        Err(Failure::TimedOut)
    }

    pub fn offer(&mut self, key: &RunKey) {
        let copies = if self.is_unlucky() {
            self.random.usize(..3)
        } else {
            usize::from(!self.bus.work.contains(key))
        };
        self.bus
            .work
            .extend(std::iter::repeat_n(key.clone(), copies));
    }
}
