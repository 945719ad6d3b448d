//! What the recorder's replicas did, in one file that they all append to.
//!
//! Each note is one `write`, so it survives kill -9, and the file puts the notes of all processes in
//! one order. A note's number is therefore its [`Moment`], and no check needs a clock.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Write as _,
    path::{Path, PathBuf},
    time::SystemTime,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    faults::checks::{Moment, Read, Run, Write},
    support::finished_lines,
};

/// A step of a run. It makes one write at a time, so a result belongs to its last `Writing`.
#[derive(Serialize, Deserialize)]
pub enum Note {
    Started {
        primary: String,
        pid: u32,
        at: SystemTime,
    },
    Read(Read),
    Writing(String),
    /// With the new resource version, or 0 for a conflict.
    Answered(u64),
    Unanswered,
    /// The SDK did not send it, because the claim was lost.
    Withheld,
}

/// One run's way into the journal.
pub struct Pen {
    file: File,
    run: u64,
}

impl Pen {
    pub fn start(journal: &Path, primary: &str) -> Self {
        let pen = Self {
            file: File::options().append(true).open(journal).unwrap(),
            run: fastrand::u64(..),
        };
        pen.note(&Note::Started {
            primary: primary.into(),
            pid: std::process::id(),
            at: SystemTime::now(),
        });
        pen
    }

    pub fn note(&self, note: &Note) {
        let line = serde_json::to_string(&(self.run, note)).unwrap() + "\n";
        (&self.file).write_all(line.as_bytes()).unwrap();
    }
}

/// A run, with what the checks do not need to know of it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub run: Run,
    pub pid: u32,
    pub at: SystemTime,
    pub is_writing: bool,
}

/// The test's reader of the file.
pub struct Journal {
    path: PathBuf,
    read: Mutex<Reading>,
}

#[derive(Default)]
struct Reading {
    bytes: u64,
    notes: Moment,
    entries: BTreeMap<u64, Entry>,
}

impl Journal {
    pub fn create(path: PathBuf) -> Self {
        File::create(&path).unwrap();
        let read = Mutex::default();
        Self { path, read }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The moment of the last note.
    pub fn now(&self) -> Moment {
        let mut read = self.read.lock();
        let lines = finished_lines(&self.path, read.bytes);
        read.bytes += lines.len() as u64;
        for line in lines.lines() {
            let (run, note) = serde_json::from_str(line).unwrap();
            read.add(run, note);
        }
        read.notes
    }

    /// The runs that started after `moment`, in order.
    pub fn since(&self, moment: Moment) -> Vec<Entry> {
        self.now();
        let read = self.read.lock();
        let later = read.entries.values().filter(|it| it.run.started > moment);
        let mut entries: Vec<_> = later.cloned().collect();
        entries.sort_by_key(|entry| entry.run.started);
        entries
    }
}

impl Reading {
    fn add(&mut self, id: u64, note: Note) {
        self.notes += 1;
        let now = self.notes;
        if let Note::Started { primary, pid, at } = note {
            let run = Run {
                primary,
                started: now,
                ..Run::default()
            };
            let entry = Entry {
                run,
                pid,
                at,
                is_writing: false,
            };
            self.entries.insert(id, entry);
            return;
        }
        let entry = self.entries.get_mut(&id).unwrap();
        entry.is_writing = matches!(note, Note::Writing(_));
        match note {
            Note::Read(read) => entry.run.reads.push(read),
            Note::Writing(what) => entry.run.writes.push(Write {
                what,
                begun: now,
                answered: None,
            }),
            Note::Answered(version) => {
                entry.run.writes.last_mut().unwrap().answered = Some((now, version));
            }
            Note::Withheld => {
                entry.run.writes.pop();
            }
            Note::Started { .. } | Note::Unanswered => {}
        }
    }
}
