//! From the values of `-f` to text.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};

/// For all files together.
const MAX_MIB: u64 = 16;
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];
const STDIN: &str = "-";

/// What a message calls the file.
pub(super) fn name(path: &Path) -> String {
    if path == STDIN {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}

/// The files that `given` stands for.
pub(super) fn find(given: &[PathBuf], recursive: bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for value in given {
        for path in expand(value)? {
            if path.as_path() != STDIN && path.is_dir() {
                list(&path, recursive, &mut files)
                    .with_context(|| format!("cannot use {}", path.display()))?;
            } else {
                files.push(path);
            }
        }
    }
    ensure!(
        files.iter().filter(|it| it.as_path() == STDIN).count() < 2,
        "standard input can be read only once"
    );
    ensure!(
        !files.is_empty(),
        "found no file that ends in .yaml, .yml or .json{}",
        if recursive {
            ""
        } else {
            "; -R also reads the folders within a folder"
        }
    );
    Ok(files)
}

/// A value that names nothing as it stands may be a list with commas, or a pattern.
fn expand(value: &Path) -> Result<Vec<PathBuf>> {
    let Some(text) = value.to_str().filter(|_| !value.exists()) else {
        return Ok(vec![value.to_owned()]);
    };
    if text.starts_with("http://") || text.starts_with("https://") {
        bail!("-f takes no URL; use `curl -fsSL URL | knockon ... -f -`");
    }
    let mut paths = Vec::new();
    for part in text.split(',') {
        let matches: Vec<_> = glob::glob(part).into_iter().flatten().flatten().collect();
        if matches.is_empty() || Path::new(part).exists() {
            paths.push(part.into());
        } else {
            paths.extend(matches);
        }
    }
    Ok(paths)
}

fn list(folder: &Path, recursive: bool, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        // A link to a folder is not followed, so there can be no loop.
        if entry.file_type()?.is_dir() {
            if recursive {
                list(&path, recursive, files)?;
            }
        } else if EXTENSIONS.iter().any(|it| extension == *it) && !path.is_dir() {
            files.push(path);
        }
    }
    Ok(())
}

/// Reads files up to a limit on their total size.
#[derive(Default)]
pub(super) struct Reader {
    bytes_read: u64,
}

impl Reader {
    /// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
    pub fn read(&mut self, path: &Path) -> Result<String> {
        let source: Box<dyn Read> = if path == STDIN {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let (left, mut bytes) = ((MAX_MIB << 20).saturating_sub(self.bytes_read), Vec::new());
        let length = source.take(left + 1).read_to_end(&mut bytes)? as u64;
        ensure!(length <= left, "the manifests are over {MAX_MIB} MiB");
        self.bytes_read += length;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed || text.contains('\0') {
            let before = text.split(['\u{fffd}', '\0']).next().unwrap_or_default();
            return Err(anyhow!(
                "line {} is not UTF-8, nor UTF-16 with a byte order mark; save the file as UTF-8",
                before.split('\n').count()
            ));
        }
        Ok(text.into_owned())
    }
}
