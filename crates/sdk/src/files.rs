//! Directories of manifests that an operator's user supplies.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::Value;

/// Several times what the API server accepts as one object.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file or directory that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct InvalidFile {
    path: PathBuf,
    reason: String,
}

impl InvalidFile {
    /// Says what is wrong with `path`.
    pub fn new(path: &Path, reason: impl std::fmt::Display) -> Self {
        Self {
            path: path.into(),
            reason: reason.to_string(),
        }
    }
}

/// A YAML or JSON file of Kubernetes objects.
#[derive(Debug)]
#[non_exhaustive]
pub struct ManifestFile {
    /// Where it is.
    pub path: PathBuf,
    /// What it says.
    pub text: String,
}

impl ManifestFile {
    /// The `.yaml`, `.yml` and `.json` files directly in `dir`, in order of name.
    pub fn read_all(dir: &Path) -> Result<Vec<Self>, InvalidFile> {
        let paths = manifests_in(dir).map_err(|error| InvalidFile::new(dir, error))?;
        paths.into_iter().map(Self::read).collect()
    }

    fn read(path: PathBuf) -> Result<Self, InvalidFile> {
        let invalid = |error| InvalidFile::new(&path, error);
        if path.metadata().map_err(invalid)?.len() > MAX_FILE_BYTES {
            let reason = format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20);
            return Err(InvalidFile::new(&path, reason));
        }
        let text = fs::read_to_string(&path).map_err(invalid)?;
        Ok(Self { path, text })
    }

    /// The object of each document, or its items if it is a list.
    pub fn objects(&self) -> Result<Vec<Value>, InvalidFile> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(&self.text)
            .map_err(|error| InvalidFile::new(&self.path, error))?;
        let items = |mut document: Value| match document.get_mut("items") {
            Some(Value::Array(items)) => std::mem::take(items),
            _ => Vec::from_iter((!document.is_null()).then_some(document)),
        };
        Ok(documents.into_iter().flat_map(items).collect())
    }
}

/// Hidden entries are editors' leftovers, or the workings of a mounted ConfigMap.
fn manifests_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in dir.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        if !name.starts_with('.') && matches!(extension, Some("yaml" | "yml" | "json")) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
