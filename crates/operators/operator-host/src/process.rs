//! Running one of an operator's commands, in a private directory and within limits.

mod cause;

use std::{
    ffi::{OsStr, OsString},
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tempfile::TempDir;
use tokio::{process::Command, task::spawn_blocking, time::sleep};

const PRIVATE: u32 = 0o700;
const MEASURE_EVERY: Duration = Duration::from_millis(50);
/// What each file and directory counts besides its length, so that their number is limited too.
const ENTRY_BYTES: u64 = 512;
/// Variables that hold the host's settings and credentials, or lead to them.
const WITHHELD: [&str; 5] = ["KNOCKON_", "KUBECONFIG", "KUBERNETES_", "NATS_", "OTEL_"];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub time: Duration,
    pub bytes: u64,
}

/// The directories and logs of one command. Dropping it removes them.
pub(crate) struct Workspace(TempDir);

/// Dropping it kills every process in the group, whatever ends the wait for its leader.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        // It fails only if none is left.
        let _ = killpg(self.0, Signal::SIGKILL);
    }
}

impl Workspace {
    pub fn new() -> Result<Self> {
        let create = || {
            let root = tempfile::Builder::new()
                .prefix("knockon-hosted-")
                .permissions(Permissions::from_mode(PRIVATE))
                .tempdir()?;
            let workspace = Self(root);
            for dir in [workspace.input(), workspace.output(), workspace.home()] {
                DirBuilder::new().mode(PRIVATE).create(dir)?;
            }
            io::Result::Ok(workspace)
        };
        create().context("cannot create a temporary directory")
    }

    pub fn input(&self) -> PathBuf {
        self.0.path().join("input")
    }

    pub fn output(&self) -> PathBuf {
        self.0.path().join("output")
    }

    pub fn stdout(&self) -> PathBuf {
        self.0.path().join("stdout.log")
    }

    pub fn stderr(&self) -> PathBuf {
        self.0.path().join("stderr.log")
    }

    fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    /// Runs `program` to its end. Passing a limit is an error, and leaves none of its processes.
    pub async fn run(
        &self,
        program: &Path,
        args: &[OsString],
        limits: Limits,
    ) -> Result<ExitStatus> {
        let allowed = self.size().await?.saturating_add(limits.bytes);
        let mut child = Command::new(program)
            .args(args)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| !is_withheld(name)))
            .envs([("HOME", self.home()), ("TMPDIR", self.home())])
            .current_dir(self.home())
            .stdin(Stdio::null())
            .stdout(File::create(self.stdout())?)
            .stderr(File::create(self.stderr())?)
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| cause::explain(program, error))?;
        let leader = child.id().and_then(|id| i32::try_from(id).ok());
        let group = leader.map(|id| Group(Pid::from_raw(id)));

        let check_size = async || {
            let within = self.size().await? <= allowed;
            ensure!(
                within,
                "killed for writing more than {} bytes",
                limits.bytes
            );
            Ok(())
        };
        let too_large = async {
            loop {
                sleep(MEASURE_EVERY).await;
                if let Err(error) = check_size().await {
                    return error;
                }
            }
        };
        let ended = tokio::select! {
            status = child.wait() => status.map_err(Into::into),
            error = too_large => Err(error),
            () = sleep(limits.time) => {
                Err(anyhow!("killed after {}", humantime::format_duration(limits.time)))
            }
        };
        drop(group);
        // A process that is still writing would get in the way of removing the directories.
        let _ = child.kill().await;
        let status = ended?;
        check_size().await.map(|()| status)
    }

    async fn size(&self) -> Result<u64> {
        let root = self.0.path().to_owned();
        Ok(spawn_blocking(|| size_of(root)).await?)
    }
}

/// The last `bytes` of a log.
pub(crate) fn tail(log: &Path, bytes: u64) -> String {
    let read = || {
        let (mut file, mut tail) = (File::open(log)?, Vec::new());
        file.seek(SeekFrom::Start(
            file.metadata()?.len().saturating_sub(bytes),
        ))?;
        file.take(bytes).read_to_end(&mut tail)?;
        io::Result::Ok(tail)
    };
    String::from_utf8_lossy(&read().unwrap_or_default())
        .trim()
        .to_owned()
}

fn is_withheld(name: &OsStr) -> bool {
    WITHHELD
        .iter()
        .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Follows no link, and passes over whatever vanishes meanwhile.
fn size_of(root: PathBuf) -> u64 {
    let (mut size, mut pending) = (0_u64, vec![root]);
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            size = size.saturating_add(ENTRY_BYTES);
            match entry.metadata() {
                Ok(it) if it.is_dir() => pending.push(entry.path()),
                Ok(it) => size = size.saturating_add(it.len()),
                Err(_) => {}
            }
        }
    }
    size
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits {
        time: Duration::from_mins(2),
        bytes: 100_000,
    };

    async fn sh(workspace: &Workspace, script: &str) -> Result<ExitStatus> {
        workspace
            .run(Path::new("/bin/sh"), &["-c".into(), script.into()], LIMITS)
            .await
    }

    #[tokio::test]
    async fn logs_files_and_their_number_all_count_towards_the_limit() {
        let scripts = [
            "while :; do echo 0123456789012345678901234567890123456789 >&2; done",
            "head -c 200000 /dev/zero > ../output/large",
            "i=0; while :; do : > $((i += 1)); done",
        ];
        for script in scripts {
            let error = sh(&Workspace::new().unwrap(), script).await.unwrap_err();
            assert_eq!(
                error.to_string(),
                "killed for writing more than 100000 bytes"
            );
        }
    }

    #[tokio::test]
    async fn the_input_does_not_count_and_goes_with_the_workspace() {
        let workspace = Workspace::new().unwrap();
        let input = workspace.input();
        fs::write(input.join("large"), vec![0; 200_000]).unwrap();
        assert_eq!(
            sh(&workspace, "echo abcdef; exit 3").await.unwrap().code(),
            Some(3)
        );
        assert_eq!(tail(&workspace.stdout(), 4), "def");
        drop(workspace);
        assert!(!input.exists());
    }
}
