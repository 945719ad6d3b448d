//! Cleaning up after this program even when it is killed outright.
//!
//! A tiny shell blocks reading a pipe that only this program can write. The kernel closes the pipe
//! however the program ends, and the shell then does its one job.

use std::{
    ffi::OsStr,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// Runs a shell command when it is dropped or this program ends.
struct Reaper(Child);

impl Reaper {
    fn new(job: &str, argument: &OsStr) -> Result<Self> {
        Command::new("/bin/sh")
            .arg("-c")
            .arg(format!("trap '' HUP INT TERM; read -r _; {job}"))
            .arg("reaper")
            .arg(argument)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
            .context("cannot start /bin/sh")
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}

/// A process group whose members are killed when it is dropped or this program ends.
///
/// Ctrl-C at the terminal does not reach them, so their owner can stop them in order.
pub(crate) struct Group(Reaper);

impl Group {
    pub(crate) fn new() -> Result<Self> {
        Reaper::new("kill -s KILL 0", OsStr::new("")).map(Self)
    }

    /// Makes `command` start in this group.
    pub(crate) fn admit(&self, command: &mut Command) {
        let Reaper(leader) = &self.0;
        command.process_group(leader.id().cast_signed());
    }
}

/// A private temporary directory, removed when it is dropped or this program ends.
pub struct ScratchDir {
    dir: TempDir,
    _reaper: Reaper,
}

impl ScratchDir {
    /// Creates an empty directory.
    pub fn new() -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("knockon-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()
            .context("cannot create a temporary directory")?;
        // The first try can race with the last writes of processes that are being killed.
        let remove = r#"rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;
        let reaper = Reaper::new(remove, dir.path().as_os_str())?;
        Ok(Self {
            dir,
            _reaper: reaper,
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}
