//! Finding other projects' programs, and installing them on first use.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::reaper::Group;

const INSTALL_SCRIPT: &str = include_str!("../install.sh");

/// The paths of the named programs: from PATH, or else pinned versions from the cache.
///
/// Installs what is missing, with progress on standard error. It knows `etcd`, `kube-apiserver`,
/// `kube-controller-manager`, `kubectl`, `helm`, `nats-server` and `promtool`.
pub async fn programs<const N: usize>(names: [&str; N]) -> Result<[PathBuf; N]> {
    let group = Group::new()?;
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", INSTALL_SCRIPT, "install.sh"])
        .args(names);
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    group.admit(&mut command);

    let script = tokio::process::Command::from(command).spawn();
    let output = script
        .context("cannot start /bin/sh")?
        .wait_with_output()
        .await?;
    ensure!(
        output.status.success(),
        "cannot find or install all of: {}",
        names.join(", ")
    );

    let stdout = String::from_utf8(output.stdout)?;
    // PATH may have relative entries, and servers run in another directory.
    let paths = stdout
        .lines()
        .map(std::path::absolute)
        .collect::<Result<Vec<_>, _>>()?;
    paths
        .try_into()
        .ok()
        .with_context(|| format!("expected {N} paths, but got {stdout:?}"))
}

/// A command for one of the sandbox's servers. The user's proxies, `ETCD_*` settings and cluster
/// credentials do not reach it.
pub(crate) fn server_command(program: &Path) -> Command {
    let kept =
        std::env::vars_os().filter(|(key, _)| key == "PATH" || key == "HOME" || key == "TMPDIR");
    let mut command = Command::new(program);
    command.env_clear().envs(kept);
    command
}
