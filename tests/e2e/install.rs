//! The install script, on a PATH where shell scripts play the installers. Nothing is downloaded.

use std::{
    fs,
    os::unix::fs::symlink,
    path::PathBuf,
    process::{Command, Output, Stdio},
};

use knockon_sandbox::{Process, ScratchDir};

use crate::support::eventually;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sandbox/install.sh");
const UTILITIES: &str =
    "cat chmod env flock grep gzip mkdir mktemp mv rm sed sha256sum sleep tar tr uname";

/// Makes `bin/etcd` under `--prefix`, once the file `hold` is gone.
const MICROMAMBA: &str = r#"
    while [ "$1" != --prefix ]; do shift; done
    mkdir -p "$2/bin"
    echo partial >"$2/bin/etcd"
    echo call >>"$HOME/calls"
    while [ -e "$HOME/hold" ]; do sleep 0.05; done
    echo whole >"$2/bin/etcd""#;

/// Serves an archive that holds `etcd`, and the checksum of that archive or of the file `other`.
const CURL: &str = r#"
    while [ "$1" != --output ]; do shift; done
    cd "$HOME"
    case $3 in
    *.tar.gz) mkdir top; echo whole >top/etcd; tar -czf archive top; cat archive >"$2" ;;
    *SHA256SUMS) if [ -e other ]; then sha256sum other; else sha256sum archive; fi >"$2" ;;
    esac"#;

/// A home directory, and a PATH that holds only the basic utilities and what a test adds.
struct Machine(ScratchDir);

impl Machine {
    fn with(programs: &[(&str, &str)]) -> Self {
        let machine = Self(ScratchDir::new().unwrap());
        let bin = machine.file("bin");
        fs::create_dir(&bin).unwrap();
        for name in UTILITIES.split(' ') {
            let path = std::env::var_os("PATH").unwrap();
            let found = std::env::split_paths(&path)
                .map(|dir| dir.join(name))
                .find(|file| file.exists());
            symlink(found.expect(name), bin.join(name)).unwrap();
        }
        for (name, body) in programs {
            // Written by a child: another thread's fork could hold our handle and make the file busy.
            let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
            let written = Command::new("/bin/sh")
                .args(["-c", write])
                .arg(bin.join(name))
                .arg(body)
                .status();
            assert!(written.unwrap().success());
        }
        machine
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn install_etcd(&self) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args([SCRIPT, "etcd"])
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", self.file("bin"));
        command.env("XDG_CACHE_HOME", self.file("my cache"));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn cached(&self) -> Vec<String> {
        let entries = self.file("my cache/knockon").read_dir().unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn assert_installed(&self, output: &Output) {
        let path = self.file("my cache/knockon/etcd-3.4.16/etcd");
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            format!("{}\n", path.display()),
            "{output:?}"
        );
        assert_eq!(fs::read_to_string(path).unwrap(), "whole\n");
        assert_eq!(self.cached(), ["etcd-3.4.16", "lock"]);
    }
}

fn assert_failed(output: &Output, cause: &str) {
    assert!(
        !output.status.success() && output.stdout.is_empty(),
        "{output:?}"
    );
    assert!(
        String::from_utf8_lossy(&output.stderr).contains(cause),
        "{output:?}"
    );
}

#[test]
fn a_program_on_path_is_used() {
    let machine = Machine::with(&[("etcd", ""), ("micromamba", MICROMAMBA)]);
    let output = machine.install_etcd().output().unwrap();
    assert_eq!(
        output.stdout,
        format!("{}\n", machine.file("bin/etcd").display()).as_bytes()
    );
    assert!(!machine.file("my cache").exists());
}

#[test]
fn two_at_once_install_once() {
    let machine = Machine::with(&[("micromamba", MICROMAMBA)]);
    let both = [
        machine.install_etcd().spawn(),
        machine.install_etcd().spawn(),
    ];
    for output in both.map(|child| child.unwrap().wait_with_output().unwrap()) {
        machine.assert_installed(&output);
    }
    assert_eq!(fs::read_to_string(machine.file("calls")).unwrap(), "call\n");
}

#[tokio::test]
async fn a_killed_install_leaves_nothing_that_the_next_would_use() {
    let machine = Machine::with(&[("micromamba", MICROMAMBA)]);
    fs::write(machine.file("hold"), "").unwrap();
    let doomed = Process::start(machine.0.path(), "install", machine.install_etcd()).unwrap();
    eventually("the install to be under way", async || {
        machine.file("calls").exists()
    })
    .await;
    drop(doomed);

    fs::remove_file(machine.file("hold")).unwrap();
    machine.assert_installed(&machine.install_etcd().output().unwrap());
}

#[test]
fn the_release_archive_is_used_when_conda_fails() {
    let machine = Machine::with(&[("micromamba", "exit 1"), ("curl", CURL)]);
    machine.assert_installed(&machine.install_etcd().output().unwrap());
}

#[test]
fn an_archive_with_the_wrong_checksum_is_refused() {
    let machine = Machine::with(&[("curl", CURL)]);
    fs::write(machine.file("other"), "").unwrap();
    assert_failed(
        &machine.install_etcd().output().unwrap(),
        "does not match its published checksum",
    );
    assert_eq!(machine.cached(), ["lock"]);
}

#[test]
fn with_no_installer_the_error_names_what_to_install() {
    let output = Machine::with(&[]).install_etcd().output().unwrap();
    assert_failed(
        &output,
        "Put etcd 3.4.16 on PATH, or install micromamba, conda or curl",
    );
}
