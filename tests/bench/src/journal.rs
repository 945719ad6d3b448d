//! The file in which operators say what each reconcile held, and when.
//!
//! A line is `<pid> <primary> <time> <ConfigMap's checksum> <time> <Secret's checksum>`. Appending
//! one wakes nobody, so it disturbs the measurement less than a message would.

use std::{
    fs::File,
    io::{self, Write},
    str::FromStr,
    time::SystemTime,
};

use anyhow::{Context, bail};

use crate::{AppStatus, Content, checksum, setting};

/// Microseconds by the one clock that Go and Rust processes share.
pub fn now() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_micros().try_into().unwrap_or_default()
}

/// An object in the hands of a reconcile.
#[derive(Clone, Debug)]
pub struct Held {
    /// When the read returned.
    pub at: u64,
    /// Of its content.
    pub checksum: String,
}

impl Held {
    /// Notes an object that has just been read.
    pub fn now(object: &impl Content) -> Self {
        Self {
            at: now(),
            checksum: checksum(object.content().unwrap_or_default()),
        }
    }
}

/// An operator's end of the journal.
pub struct Writer {
    file: File,
    pid: u32,
}

impl Writer {
    /// Opens the file that the harness has made.
    pub fn open() -> io::Result<Self> {
        Ok(Self {
            file: File::options()
                .append(true)
                .open(setting("BENCH_JOURNAL"))?,
            pid: std::process::id(),
        })
    }

    /// Adds a line, and returns the status that follows from it.
    pub fn record(&self, primary: &str, config_map: Held, secret: Held) -> io::Result<AppStatus> {
        let line = format!(
            "{} {primary} {} {} {} {}\n",
            self.pid, config_map.at, config_map.checksum, secret.at, secret.checksum
        );
        (&self.file).write_all(line.as_bytes())?;
        Ok(AppStatus {
            config_map: config_map.checksum,
            secret: secret.checksum,
            rollout: None,
        })
    }
}

/// One reconcile.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The replica that ran it.
    pub pid: u32,
    /// The number in the primary's name.
    pub primary: usize,
    /// Its first read.
    pub config_map: Held,
    /// Its second read.
    pub secret: Held,
}

impl FromStr for Entry {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> anyhow::Result<Self> {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [pid, primary, first_at, first, second_at, second] = fields[..] else {
            bail!("a journal line has six fields, unlike {line:?}");
        };
        let (_, number) = primary.rsplit_once('-').context("a name has no number")?;
        let held = |at: &str, checksum: &str| {
            let checksum = checksum.to_owned();
            at.parse().map(|at| Held { at, checksum })
        };
        Ok(Self {
            pid: pid.parse()?,
            primary: number.parse()?,
            config_map: held(first_at, first)?,
            secret: held(second_at, second)?,
        })
    }
}
