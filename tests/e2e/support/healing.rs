//! Noticing that the system has healed itself. It does that so well that a test would otherwise
//! pass after a regression had caused a lapse, a replay or a relist.

use std::{
    io::{Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use parking_lot::Mutex;

/// Each counter, and how far it gets without a fault. An indexer starts with one replay.
const COUNTERS: [(&str, u64); 3] = [
    ("knockon_indexer_lapses_total", 0),
    ("knockon_indexer_replays_total", 1),
    ("knockon_watcher_relists_total", 0),
];
const SCRAPE_TIMEOUT: Duration = Duration::from_mins(1);

/// The healing done by the watchers and indexers of one directory.
pub struct Healing {
    dir: PathBuf,
    is_expected: AtomicBool,
    /// What replicas had counted when they were stopped.
    earlier: Mutex<Vec<String>>,
}

impl Healing {
    /// For the directory of a [`super::Stack`], of `knockon up` or of the demo.
    pub fn in_dir(dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
            is_expected: AtomicBool::new(false),
            earlier: Mutex::default(),
        }
    }

    /// Says that the test inflicts a fault.
    pub fn expect(&self) {
        self.is_expected.store(true, Ordering::Relaxed);
    }

    /// Keeps the counts of a replica that is about to lose them.
    pub(super) fn remember(&self, replica: &str) {
        if !self.is_expected.load(Ordering::Relaxed) {
            self.earlier.lock().extend(self.signs_in(replica));
        }
    }

    /// Each counter that shows healing, with its replica. None may be paused.
    pub fn signs(&self) -> Vec<String> {
        let listeners = self.dir.join("ports").read_dir().unwrap().flatten();
        let now = listeners.flat_map(|it| self.signs_in(&it.file_name().to_string_lossy()));
        now.chain(self.earlier.lock().clone()).collect()
    }

    /// Asserts that there was none, unless it is expected.
    pub fn assert_none(&self) {
        let is_expected = || self.is_expected.load(Ordering::Relaxed);
        if !is_expected() {
            let signs = self.signs();
            // Another test on a shared stack may have struck meanwhile.
            assert!(
                signs.is_empty() || is_expected(),
                "the system had to heal, though the test did not call `expect_faults`: {signs:#?}"
            );
        }
    }

    fn signs_in(&self, listener: &str) -> Vec<String> {
        let is_counting = listener.split_once('-').is_some_and(|(service, number)| {
            ["watcher", "indexer"].contains(&service) && number.parse::<u32>().is_ok()
        });
        let page = is_counting.then(|| self.scrape(listener)).flatten();
        let is_sign = |line: &&str| {
            let count = || line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
            COUNTERS
                .iter()
                .any(|(name, usual)| line.starts_with(name) && count() > *usual)
        };
        let signs = page.iter().flat_map(|it| it.lines()).filter(is_sign);
        signs.map(|line| format!("{listener}: {line}")).collect()
    }

    /// `None` if it is not running. It blocks, so that a destructor can call it.
    fn scrape(&self, replica: &str) -> Option<String> {
        let port = std::fs::read_to_string(self.dir.join("ports").join(replica)).unwrap();
        let mut connection = TcpStream::connect(format!("127.0.0.1:{}", port.trim())).ok()?;
        connection.set_read_timeout(Some(SCRAPE_TIMEOUT)).unwrap();
        let mut page = String::new();
        connection
            .write_all(b"GET /metrics HTTP/1.0\r\n\r\n")
            .ok()?;
        connection.read_to_string(&mut page).ok()?;
        Some(page)
    }
}
