//! Opening the page without putting its secret on a command line, which every user can read.

use std::{env, io::Write, process::Stdio};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use tokio::process::Command;

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

/// Opens a file that leads to `link`, and that only its owner can read. It lasts until it is dropped.
pub(super) fn open(link: &str) -> Result<NamedTempFile> {
    let file = tempfile::Builder::new()
        .prefix("knockon-ui-")
        .suffix(".html")
        .tempfile();
    let mut file = file.context("cannot write the file that leads to the page")?;
    write!(
        file,
        r#"<!doctype html><meta http-equiv="refresh" content="0;url={link}">"#
    )?;
    let program = env::var_os("BROWSER").filter(|it| !it.is_empty());
    let program = program.unwrap_or(OPENER.into());
    Command::new(&program)
        .arg(file.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        // Ctrl-C is not meant for the browser.
        .process_group(0)
        .spawn()
        .with_context(|| format!("cannot start {}", program.display()))?;
    Ok(file)
}
