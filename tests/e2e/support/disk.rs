//! A disk that a test can fill.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::Command,
};

use knockon_sandbox::{Process, ScratchDir};

use super::eventually;

/// A tmpfs of 64 MiB in a mount namespace of its own, which others reach through `/proc`.
pub struct SmallDisk {
    root: PathBuf,
    _holder: Process,
    _dir: ScratchDir,
}

impl SmallDisk {
    /// Moves a directory that nobody is using onto a new disk, and leaves a link in its place.
    pub async fn under(dir: &Path) -> Self {
        let scratch = ScratchDir::new().unwrap();
        let mount = scratch.path().join("disk");
        fs::create_dir(&mount).unwrap();
        let script = r#"mount -t tmpfs -o size=64m none "$0" && cp -R "$1/." "$0/content" &&
            touch "$0/ready" && exec sleep infinity"#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]);
        command.arg(&mount).arg(dir);
        let holder = Process::start(scratch.path(), "disk", command).unwrap();
        let root = PathBuf::from(format!("/proc/{}/root{}", holder.pid(), mount.display()));
        eventually("a tmpfs in a user namespace", async || {
            holder.ensure_running().unwrap();
            root.join("ready").exists()
        })
        .await;
        fs::remove_dir_all(dir).unwrap();
        std::os::unix::fs::symlink(root.join("content"), dir).unwrap();
        Self {
            root,
            _holder: holder,
            _dir: scratch,
        }
    }

    /// Takes all its room, as another program might.
    pub fn fill(&self) {
        Self::fill_with(&self.root.join("ballast"));
    }

    /// Takes all the room of a file's disk with that file.
    pub fn fill_with(file: &Path) {
        let written = io::copy(&mut io::repeat(0), &mut fs::File::create(file).unwrap());
        assert_eq!(written.unwrap_err().kind(), ErrorKind::StorageFull);
    }

    /// Undoes [`SmallDisk::fill`].
    pub fn free(&self) {
        fs::remove_file(self.root.join("ballast")).unwrap();
    }
}
