//! A child process with a log and a PID file, which can be signalled and started again.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{Id, WaitPidFlag, waitid},
    },
    unistd::Pid,
};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use crate::{reaper::Group, wait::INTERVAL};

/// How long a process has after SIGTERM, as in a pod.
const GRACE: Duration = Duration::from_secs(30);

/// A child process. It and its descendants are killed when this is dropped or this program ends.
pub struct Process {
    name: String,
    log: PathBuf,
    pid_file: PathBuf,
    command: Mutex<Command>,
    running: Mutex<Running>,
}

struct Running {
    child: Child,
    _group: Group,
}

impl Running {
    fn start(command: &mut Command, pid_file: &Path) -> Result<Self> {
        let group = Group::new()?;
        group.admit(command);
        let child = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let running = Self {
            child,
            _group: group,
        };

        // By rename, so that a reader never finds the file empty.
        let draft = pid_file.with_file_name(format!(".{}", running.child.id()));
        fs::write(&draft, format!("{}\n", running.child.id()))
            .and_then(|()| fs::rename(&draft, pid_file))
            .with_context(|| format!("cannot write {}", pid_file.display()))?;
        Ok(running)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Process {
    /// Starts `command`, with its output added to `dir/logs/<name>.log` and its ID in
    /// `dir/pids/<name>`.
    pub fn start(dir: &Path, name: &str, mut command: Command) -> Result<Self> {
        let log = dir.join("logs").join(format!("{name}.log"));
        let pid_file = dir.join("pids").join(name);
        let output = fs::create_dir_all(dir.join("logs"))
            .and_then(|()| fs::create_dir_all(dir.join("pids")))
            .and_then(|()| File::options().create(true).append(true).open(&log))
            .with_context(|| format!("cannot write in {}", dir.display()))?;
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let running = Running::start(&mut command, &pid_file)?;
        Ok(Self {
            name: name.to_owned(),
            log,
            pid_file,
            command: Mutex::new(command),
            running: Mutex::new(running),
        })
    }

    /// Its name, such as `watcher-0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file that holds its output, across restarts.
    pub fn log(&self) -> &Path {
        &self.log
    }

    /// The last lines of its output.
    pub fn log_tail(&self, lines: usize) -> String {
        let bytes = fs::read(&self.log).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let all: Vec<_> = text.lines().collect();
        all[all.len().saturating_sub(lines)..].join("\n")
    }

    /// The ID of its latest start.
    pub fn pid(&self) -> u32 {
        self.running.lock().child.id()
    }

    /// How it ended, or `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.running.lock().child.try_wait().ok().flatten()
    }

    /// Sends it a signal, unless it has ended. After SIGSTOP, it does nothing more once this returns.
    pub fn signal(&self, signal: Signal) {
        // An ID cannot be reused until it is waited for, which the lock prevents.
        let mut running = self.running.lock();
        if let Ok(None) = running.child.try_wait() {
            let pid = Pid::from_raw(running.child.id().cast_signed());
            if kill(pid, signal).is_ok() && signal == Signal::SIGSTOP {
                // Its other threads go on until the one that got the signal has had a turn.
                let halted = WaitPidFlag::WSTOPPED | WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
                let _ = waitid(Id::Pid(pid), halted);
            }
        }
    }

    /// Waits until it ends.
    pub async fn exited(&self) -> ExitStatus {
        loop {
            if let Some(status) = self.exit_status() {
                return status;
            }
            sleep(INTERVAL).await;
        }
    }

    /// Sends SIGTERM and waits; kills it if it takes more than 30 seconds.
    pub async fn stop(&self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.signal(Signal::SIGCONT);
        match timeout(GRACE, self.exited()).await {
            Ok(status) => status,
            Err(_) => self.kill().await,
        }
    }

    /// Sends SIGKILL and waits.
    pub async fn kill(&self) -> ExitStatus {
        self.signal(Signal::SIGKILL);
        self.exited().await
    }

    /// Runs the same command again, once it has ended.
    pub fn start_again(&self) -> Result<()> {
        ensure!(
            self.exit_status().is_some(),
            "{} is still running",
            self.name
        );
        *self.running.lock() = Running::start(&mut self.command.lock(), &self.pid_file)?;
        Ok(())
    }

    /// Fails, with the end of the log, if it has ended.
    pub fn ensure_running(&self) -> Result<()> {
        self.exit_status()
            .map_or(Ok(()), |status| Err(self.obituary(status)))
    }

    /// Awaits `work`, but fails with the end of the log as soon as this process ends.
    pub async fn while_running<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            result = work => result,
            status = self.exited() => Err(self.obituary(status)),
        }
    }

    fn obituary(&self, status: ExitStatus) -> anyhow::Error {
        anyhow!("{} ended ({status}):\n{}", self.name, self.log_tail(10))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.pid_file);
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    fn shell(dir: &Path, script: &str) -> Process {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir(dir);
        Process::start(dir, "shell-0", command).unwrap()
    }

    #[tokio::test]
    async fn a_restart_adds_to_the_log_and_rewrites_the_pid_file() {
        let dir = tempfile::tempdir().unwrap();
        let process = shell(dir.path(), "echo $$");
        let first = process.pid();
        process.exited().await;
        process.start_again().unwrap();
        process.exited().await;

        assert_eq!(process.log_tail(5), format!("{first}\n{}", process.pid()));
        let recorded = fs::read_to_string(dir.path().join("pids/shell-0")).unwrap();
        assert_eq!(recorded.trim(), process.pid().to_string());
    }

    #[tokio::test]
    async fn an_early_exit_is_reported_with_its_output() {
        let dir = tempfile::tempdir().unwrap();
        let process = shell(dir.path(), "echo bad flag >&2; exit 2");
        let error = process
            .while_running(std::future::pending::<Result<()>>())
            .await
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "shell-0 ended (exit status: 2):\nbad flag"
        );
    }

    #[tokio::test]
    async fn a_process_has_stopped_when_the_signal_returns_and_can_still_be_waited_for() {
        let dir = tempfile::tempdir().unwrap();
        let process = shell(dir.path(), "exec sleep 600");
        for _ in 0..100 {
            process.signal(Signal::SIGCONT);
            for _ in 0..2 {
                process.signal(Signal::SIGSTOP);
                let stat = fs::read_to_string(format!("/proc/{}/stat", process.pid())).unwrap();
                assert!(stat.contains(") T "), "{stat}");
            }
        }
        assert!(!process.kill().await.success());
    }

    #[tokio::test]
    async fn dropping_a_group_kills_descendants() {
        let group = Group::new().unwrap();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "sleep 600 &"]).stdout(Stdio::piped());
        group.admit(&mut command);
        let mut shell = tokio::process::Command::from(command).spawn().unwrap();
        let mut held_by_sleep = shell.stdout.take().unwrap();
        shell.wait().await.unwrap();

        drop(group);
        let closed = timeout(GRACE, held_by_sleep.read(&mut [0])).await;
        assert_eq!(closed.unwrap().unwrap(), 0);
    }
}
