//! One system's processes, and the journal that its replicas keep.

use std::{
    fmt,
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use knockon_bench::journal::Entry;
use knockon_sandbox::{Process, ScratchDir};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::{
    bench::Bench,
    changes::{Change, Sightings},
    platform::{Platform, Shape},
    usage::{self, Parts},
    workload::Kind,
};

const JOURNAL_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_SILENCE: Duration = Duration::from_mins(1);
const IDLE_WINDOW: Duration = Duration::from_secs(1);
/// A system at rest and the API server together stay below this share of one core.
const IDLE_LOAD: f64 = 0.15;
/// After so long without a reconcile, whatever load is left is the system's load at rest.
const IDLE_ANYWAY: Duration = Duration::from_secs(10);
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum System {
    Knockon,
    ControllerRuntime,
    /// The controller-runtime operator, with Knockon's manager
    KnockonGo,
    KubeRs,
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// Dropping it ends every process.
pub struct Fleet<'a> {
    bench: &'a Bench,
    system: System,
    pub replicas: Vec<Process>,
    /// How long it may go without a reconcile while one is awaited.
    pub longest_silence: Duration,
    /// For Knockon.
    pub platform: Option<Platform>,
    journal: BufReader<File>,
    /// The start of a line that was still being written.
    line: String,
    dir: ScratchDir,
}

impl<'a> Fleet<'a> {
    /// Starts what the system needs before its first operator, with nothing left from earlier ones.
    pub async fn start(bench: &'a Bench, system: System) -> Result<Self> {
        Self::start_with(bench, system, Shape::Small, None).await
    }

    /// `synthetic` is the kubeconfig of a stand-in for a further cluster.
    pub async fn start_with(
        bench: &'a Bench,
        system: System,
        shape: Shape,
        synthetic: Option<PathBuf>,
    ) -> Result<Self> {
        let dir = ScratchDir::new()?;
        let platform = match system {
            System::Knockon | System::KnockonGo => {
                Some(Platform::start(bench, dir.path(), shape, synthetic).await?)
            }
            System::ControllerRuntime | System::KubeRs => None,
        };
        bench.api.delete(LEASES).await?;
        Ok(Self {
            bench,
            system,
            replicas: Vec::new(),
            longest_silence: LONGEST_SILENCE,
            platform,
            journal: BufReader::new(File::create_new(dir.path().join("journal"))?),
            line: String::new(),
            dir,
        })
    }

    /// Starts a replica of `operator`, with further variables.
    pub async fn add(&mut self, operator: &str, settings: &[(&str, &str)]) -> Result<()> {
        let written_for = match self.system {
            System::KnockonGo => System::ControllerRuntime,
            system => system,
        };
        let command = || {
            let mut command = Command::new(self.bench.program(&format!("{written_for}-operator")));
            command
                .env_clear()
                .envs(settings.iter().copied())
                .env("BENCH_OPERATOR", operator)
                .env("BENCH_JOURNAL", self.dir.path().join("journal"))
                .env("BENCH_KUBECONFIG", &self.bench.peer_kubeconfig);
            command
        };
        let command = match &self.platform {
            Some(platform) => {
                platform
                    .admit(self.bench, self.system, operator, command)
                    .await?
            }
            None => command(),
        };
        let name = format!("{operator}-{}", self.replicas.len());
        self.replicas
            .push(Process::start(self.dir.path(), &name, command)?);
        Ok(())
    }

    fn processes(&self) -> impl Iterator<Item = (&'static str, &Process)> {
        let replicas = self.replicas.iter().map(|it| ("reconcilers", it));
        replicas.chain(self.platform.iter().flat_map(Platform::processes))
    }

    /// Every process whose cost is the system's.
    pub fn parts(&self) -> Parts {
        self.processes()
            .map(|(part, it)| (part, it.pid()))
            .collect()
    }

    /// The last lines that each process has logged.
    pub fn logs(&self) -> String {
        let logs = self
            .processes()
            .map(|(_, it)| format!("{}: {}", it.name(), it.log_tail(3)));
        logs.collect::<Vec<_>>().join("\n")
    }

    /// Stops every process but NATS with SIGTERM, and then starts them all again.
    pub async fn restart(&self) -> Result<()> {
        let own = || self.processes().filter(|(part, _)| *part != "nats");
        for (_, process) in own() {
            process.stop().await;
        }
        own().try_for_each(|(_, process)| process.start_again())
    }

    /// The reconciles since the last call. It fails if a process has ended.
    pub fn entries(&mut self) -> Result<Vec<Entry>> {
        self.processes()
            .try_for_each(|(_, process)| process.ensure_running())?;
        let mut entries = Vec::new();
        while self.journal.read_line(&mut self.line)? > 0 && self.line.ends_with('\n') {
            entries.push(std::mem::take(&mut self.line).parse()?);
        }
        Ok(entries)
    }

    /// Passes new reconciles to `check` until it has what it waits for.
    pub async fn until<T>(
        &mut self,
        what: &str,
        mut check: impl FnMut(Vec<Entry>) -> Option<T>,
    ) -> Result<T> {
        let mut heard_at = Instant::now();
        loop {
            let entries = self.entries()?;
            if !entries.is_empty() {
                heard_at = Instant::now();
            }
            if let Some(found) = check(entries) {
                return Ok(found);
            }
            if heard_at.elapsed() > self.longest_silence {
                return Err(anyhow::anyhow!(self.logs()))
                    .context(format!("{} fell silent before {what}", self.system));
            }
            sleep(JOURNAL_INTERVAL).await;
        }
    }

    /// Waits until each of these primaries has had a reconcile that is `right`. Returns when the
    /// last of those held its objects.
    pub async fn until_each(
        &mut self,
        primaries: impl IntoIterator<Item = usize>,
        right: impl Fn(&Entry) -> bool,
    ) -> Result<u64> {
        let mut waiting: std::collections::HashSet<_> = primaries.into_iter().collect();
        let mut last = 0;
        self.until("every primary had run", |entries| {
            for entry in entries {
                if right(&entry) && waiting.remove(&entry.primary) {
                    last = last.max(entry.secret.at);
                }
            }
            waiting.is_empty().then_some(last)
        })
        .await
    }

    /// Waits until a reconcile has held each change. Returns the milliseconds that each took, and
    /// how many reconciles there were.
    pub async fn latencies(&mut self, changes: &[Change]) -> Result<(Vec<(Kind, f64)>, usize)> {
        let (mut sightings, mut runs) = (Sightings::default(), 0);
        self.until("it had seen every change", |entries| {
            runs += entries.len();
            for entry in &entries {
                sightings.add(entry);
            }
            Some((sightings.latencies(changes)?, runs))
        })
        .await
    }

    /// Waits until the system and the API server are at rest. Returns the reconciles meanwhile.
    pub async fn settle(&mut self) -> Result<usize> {
        let mut parts = self.parts();
        parts.push(("API server", self.bench.api_server_pid()));
        let (mut runs, started) = (0, Instant::now());
        let mut ran_at = started;
        loop {
            let before = usage::cpu(&parts)?.total();
            sleep(IDLE_WINDOW).await;
            let new = self.entries()?.len();
            let load = (usage::cpu(&parts)?.total() - before) / IDLE_WINDOW.as_secs_f64();
            runs += new;
            if new > 0 {
                ran_at = Instant::now();
            } else if load < IDLE_LOAD || ran_at.elapsed() > IDLE_ANYWAY {
                return Ok(runs);
            }
            ensure!(
                started.elapsed() < self.longest_silence,
                "{} does not come to rest",
                self.system
            );
        }
    }
}
