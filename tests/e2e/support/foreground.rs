//! `knockon up` and `knockon demo`, seen from outside.

use std::{
    io::ErrorKind,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

use knockon_sandbox::{Process, ScratchDir, Signal, programs};
use serde_json::json;

use super::{eventually, eventually_eq, finished_lines};

/// Places in `/proc/<pid>/stat`, counted from after the state.
const PARENT: usize = 0;
const START: usize = 18;

/// A command that a person would leave running in a terminal. A failing test prints its output.
pub struct Foreground {
    process: Process,
    _dir: ScratchDir,
}

impl Foreground {
    /// Starts `command`.
    pub async fn start(command: Command) -> Self {
        // Keeps a first install out of the test's deadlines.
        programs([
            "etcd",
            "kube-apiserver",
            "kube-controller-manager",
            "kubectl",
            "nats-server",
        ])
        .await
        .unwrap();
        let dir = ScratchDir::new().unwrap();
        Self {
            process: Process::start(dir.path(), "knockon", command).unwrap(),
            _dir: dir,
        }
    }

    /// All that it has printed, on either stream.
    pub fn output(&self) -> String {
        finished_lines(self.process.log(), 0)
    }

    /// Waits for a line that starts with `prefix`.
    pub async fn line(&self, prefix: &str) -> String {
        eventually(&format!("a line starting {prefix:?}"), async || {
            let ended = self.process.exit_status();
            let line = self
                .output()
                .lines()
                .find(|line| line.starts_with(prefix))
                .map(str::to_owned);
            assert!(
                line.is_some() || ended.is_none(),
                "it ended without printing {prefix:?}"
            );
            line
        })
        .await
    }

    /// Waits until it ends by itself.
    pub async fn exit_status(&self) -> ExitStatus {
        eventually("the command to end", async || self.process.exit_status()).await
    }

    /// Sends `signal`, and asserts that no process that it started is left.
    pub async fn end_with(&self, signal: Signal) -> ExitStatus {
        // An ID is soon given out again, so a process is known by its start too.
        let children = self.children().into_iter();
        let mut children: Vec<_> = children.map(|pid| (pid, stat(pid, START))).collect();
        assert!(!children.is_empty());
        self.process.signal(signal);
        let status = self.exit_status().await;
        let mut left = || {
            children.retain(|(pid, start)| start.is_some() && stat(*pid, START) == *start);
            children.len()
        };
        if signal == Signal::SIGKILL {
            eventually_eq("the processes left", 0, async || left()).await;
        }
        assert_eq!(left(), 0, "processes outlived the command");
        status
    }

    /// The IDs of the live processes that it started.
    pub fn children(&self) -> Vec<u32> {
        let entries = Path::new("/proc").read_dir().unwrap().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(|pid| stat(*pid, PARENT) == Some(self.process.pid().into()))
            .collect()
    }
}

impl Drop for Foreground {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("---- knockon\n{}", self.process.log_tail(60));
        }
    }
}

/// `None` if the process has ended, even if nobody has waited for it yet.
fn stat(pid: u32, field: usize) -> Option<u64> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(field)?.parse().ok()
}

/// A kubeconfig that nothing should use. Its server notices any connection.
pub struct Decoy {
    server: TcpListener,
    dir: ScratchDir,
}

impl Default for Decoy {
    fn default() -> Self {
        let decoy = Self {
            server: TcpListener::bind("127.0.0.1:0").unwrap(),
            dir: ScratchDir::new().unwrap(),
        };
        decoy.server.set_nonblocking(true).unwrap();
        let kubeconfig = json!({
            "clusters": [{"name": "decoy", "cluster": {"server": decoy.url()}}],
            "contexts": [{"name": "decoy", "context": {"cluster": "decoy"}}],
            "current-context": "decoy",
        });
        std::fs::write(decoy.kubeconfig(), kubeconfig.to_string()).unwrap();
        decoy
    }
}

impl Decoy {
    /// The file.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.path().join("kubeconfig")
    }

    /// Its server.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.local_addr().unwrap())
    }

    /// Asserts that nothing has connected.
    pub fn assert_untouched(&self) {
        let pending = self.server.accept().map_err(|error| error.kind());
        assert_eq!(
            pending.err(),
            Some(ErrorKind::WouldBlock),
            "an ambient setting was used"
        );
    }
}
