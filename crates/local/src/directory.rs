//! The directory that holds a local system's state.

use std::{
    fmt::Write,
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use knockon_sandbox::ScratchDir;

use crate::terminal::{note, quote};

/// Also marks the directory as Knockon's.
const LOCK: &str = "knockon.lock";

/// A directory that no other `up` can use while this exists.
pub(crate) struct Directory {
    path: PathBuf,
    _lock: File,
    scratch: Option<ScratchDir>,
}

impl Directory {
    /// A temporary directory, removed when this program ends.
    pub(crate) fn temporary() -> Result<Self> {
        let scratch = ScratchDir::new()?;
        let mut directory = Self::claim(scratch.path())?;
        directory.scratch = Some(scratch);
        Ok(directory)
    }

    /// Takes `path`, creating it if need be.
    pub(crate) fn claim(path: &Path) -> Result<Self> {
        let cannot_use = || format!("cannot use {} as the directory", path.display());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .with_context(cannot_use)?;
        let path = path.canonicalize().with_context(cannot_use)?;
        ensure!(
            path.to_str().is_some_and(|text| !text.contains('\n')),
            "{}: its name must be one line of UTF-8",
            cannot_use()
        );
        if !path.join(LOCK).exists() {
            for name in [
                "env",
                "credentials",
                "nats",
                "pids",
                "ports",
                "cluster",
                "cluster-id",
                "webhooks",
            ] {
                ensure_absent(&path.join(name))?;
            }
        }

        let lock = File::create(path.join(LOCK)).with_context(cannot_use)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("{} is in use by another `knockon up`", path.display())
            }
            result => result.with_context(cannot_use)?,
        }
        // After a kill they name processes that are gone.
        remove_if_present(&path.join("pids")).with_context(cannot_use)?;
        Ok(Self {
            path,
            _lock: lock,
            scratch: None,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether `kubeconfig` is the one that this directory's own sandbox wrote.
    pub(crate) fn owns(&self, kubeconfig: &Path) -> bool {
        self.has_sandbox()
            && kubeconfig
                .canonicalize()
                .is_ok_and(|path| path == self.path.join("kubeconfig"))
    }

    /// Fails if a sandbox here would overwrite someone's own kubeconfig.
    pub(crate) fn ensure_room_for_sandbox(&self) -> Result<()> {
        if self.has_sandbox() {
            return Ok(());
        }
        ensure_absent(&self.path.join("kubeconfig"))
    }

    fn has_sandbox(&self) -> bool {
        self.path.join("cluster").is_dir()
    }

    /// Empties the bus's store if it describes a cluster other than `id`: resource versions mean
    /// nothing outside the cluster that gave them.
    pub(crate) fn bind_to_cluster(&self, id: &str) -> Result<()> {
        let record = self.path.join("cluster-id");
        if fs::read_to_string(&record).is_ok_and(|last| last.trim() != id) {
            note("This directory last served another cluster, so the bus starts empty.");
            remove_if_present(&self.path.join("nats")).context("cannot empty the bus's store")?;
        }
        fs::write(&record, format!("{id}\n"))
            .with_context(|| format!("cannot write {}", record.display()))
    }

    /// Writes the `env` file.
    pub(crate) fn write_env(&self, variables: &[(&str, String)]) -> Result<()> {
        let mut text = String::new();
        for (key, value) in variables {
            writeln!(text, "{key}={}", quote(value))?;
        }
        let path = self.path.join("env");
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    }
}

fn ensure_absent(path: &Path) -> Result<()> {
    ensure!(
        !path.exists(),
        "{} is not Knockon's and would be overwritten; move it or choose another --dir",
        path.display()
    );
    Ok(())
}

fn remove_if_present(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn someone_elses_files_are_never_overwritten() {
        let scratch = ScratchDir::new().unwrap();
        fs::write(scratch.path().join("env"), "mine").unwrap();
        let error = Directory::claim(scratch.path()).err().unwrap();
        assert!(
            error.to_string().contains("env is not Knockon's"),
            "{error}"
        );

        let kubeconfig = scratch.path().join("kubeconfig");
        fs::rename(scratch.path().join("env"), &kubeconfig).unwrap();
        let directory = Directory::claim(scratch.path()).unwrap();
        assert!(!directory.owns(&kubeconfig));
        assert!(directory.ensure_room_for_sandbox().is_err());
    }

    #[test]
    fn the_bus_is_kept_for_the_same_cluster_only() {
        let directory = Directory::temporary().unwrap();
        let store = directory.path().join("nats");
        directory.bind_to_cluster("a").unwrap();
        fs::create_dir(&store).unwrap();
        directory.bind_to_cluster("a").unwrap();
        assert!(store.exists());
        directory.bind_to_cluster("b").unwrap();
        assert!(!store.exists());
    }
}
