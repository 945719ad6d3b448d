//! Why a program did not start. The system's own error blames the program for what its interpreter lacks.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::anyhow;
use nix::errno::Errno;

/// The kernel reads no more of a `#!` line.
const HEAD_BYTES: u64 = 256;

pub(super) fn explain(program: &Path, error: io::Error) -> anyhow::Error {
    let cause = cause(program, &error).map_or_else(|| error.into(), |cause| anyhow!(cause));
    cause.context(format!("cannot start {}", program.display()))
}

fn cause(program: &Path, error: &io::Error) -> Option<String> {
    let mode = program.metadata().ok()?.permissions().mode() & 0o777;
    if mode & 0o111 == 0 {
        return Some(format!("it is not executable (mode {mode:04o})"));
    }
    let mut head = Vec::new();
    File::open(program)
        .ok()?
        .take(HEAD_BYTES)
        .read_to_end(&mut head)
        .ok()?;
    let head = String::from_utf8_lossy(&head);
    // A carriage return is part of the name, as it is for the kernel.
    let line = head
        .strip_prefix("#!")
        .map(|it| it.trim_start_matches([' ', '\t']));
    let interpreter = line.and_then(|it| it.split([' ', '\t', '\n']).next());
    match (error.kind(), interpreter) {
        (ErrorKind::NotFound, Some(it)) if !Path::new(it).exists() => {
            Some(format!("its interpreter {it:?} does not exist here"))
        }
        (ErrorKind::NotFound, _) => {
            Some("the dynamic loader that it needs does not exist here; link it statically".into())
        }
        _ if error.raw_os_error() == Some(Errno::ENOEXEC as i32) => {
            Some("it has no #! line, and is no program for this machine".into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_message_names_what_is_missing() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("operator");
        for (text, mode, kind, expected) in [
            (
                "#!/bin/sh\n",
                0o644,
                ErrorKind::PermissionDenied,
                "not executable (mode 0644)",
            ),
            (
                "#! /no/python -u\n",
                0o755,
                ErrorKind::NotFound,
                r#"interpreter "/no/python" does"#,
            ),
            (
                "#!/bin/sh\r\n",
                0o755,
                ErrorKind::NotFound,
                r#"interpreter "/bin/sh\r" does"#,
            ),
            ("\x7fELF", 0o755, ErrorKind::NotFound, "dynamic loader"),
        ] {
            fs::write(&file, text).unwrap();
            fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
            let message = format!("{:#}", explain(&file, kind.into()));
            assert!(message.contains(expected), "{message}");
        }
    }
}
