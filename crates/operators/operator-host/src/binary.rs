//! Finding the operators' executables.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::Xxh3;

const PREFIX: &str = "hosted-";
/// Leaves room for the prefixes within the 128 bytes of a field manager.
const MAX_NAME_LENGTH: usize = 100;

/// One operator's executable.
#[derive(Clone, Debug)]
pub(crate) struct Binary {
    /// The file's name.
    pub name: String,
    /// Absolute, with links left in place: one program may act by the name that it is called by.
    pub path: PathBuf,
}

impl Binary {
    /// The name of its `OperatorInputs`.
    pub fn operator_name(&self) -> String {
        let name = self.name.to_ascii_lowercase();
        let words = name.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let mut name = format!("{PREFIX}{}", words.join("-"));
        name.truncate(MAX_NAME_LENGTH);
        name.trim_end_matches('-').to_owned()
    }

    /// Changes when the program does.
    pub fn digest(&self) -> io::Result<u64> {
        let mut file = BufReader::with_capacity(1 << 20, File::open(&self.path)?);
        let mut hasher = Xxh3::new();
        while let chunk @ [_, ..] = file.fill_buf()? {
            hasher.update(chunk);
            let length = chunk.len();
            file.consume(length);
        }
        Ok(hasher.digest())
    }
}

/// The files among `paths` and the executables in the directories among them, each once.
pub(crate) fn find(paths: &[PathBuf]) -> Result<Vec<Binary>> {
    let mut found = BTreeMap::<String, Binary>::new();
    for given in paths {
        let files = expand(given);
        for path in files.with_context(|| format!("--hosted-operator {}", given.display()))? {
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let binary = Binary { name, path };
            let name = binary.operator_name();
            let first = found.entry(name.clone()).or_insert(binary.clone());
            ensure!(
                first.path.canonicalize()? == binary.path.canonicalize()?,
                "{} and {} would share the OperatorInputs {name}; rename one",
                first.path.display(),
                binary.path.display()
            );
        }
    }
    Ok(found.into_values().collect())
}

/// Why `paths` lead to no executable.
pub(crate) fn why_none(paths: &[PathBuf]) -> String {
    let mut files = paths
        .iter()
        .flat_map(|dir| files_in(dir).unwrap_or_default());
    match files.next() {
        Some(file) => format!(
            "{} is not executable; use chmod +x, or give its volume a defaultMode of 0755",
            file.display()
        ),
        None => "name an executable with --hosted-operator".into(),
    }
}

fn expand(given: &Path) -> io::Result<Vec<PathBuf>> {
    let path = std::path::absolute(given)?;
    if !path.metadata()?.is_dir() {
        return Ok(vec![path]);
    }
    let mut files = files_in(&path)?;
    files.retain(|file| {
        file.metadata()
            .is_ok_and(|it| it.permissions().mode() & 0o111 != 0)
    });
    Ok(files)
}

fn files_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.is_file());
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn directory_of(files: &[(&str, u32)]) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        for (name, mode) in files {
            let path = dir.path().join(name);
            fs::write(&path, name).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(*mode)).unwrap();
        }
        dir
    }

    #[test]
    fn a_directory_means_its_executables_each_once() {
        let dir = directory_of(&[
            ("b", 0o755),
            ("My_Operator (2).sh", 0o700),
            ("notes", 0o644),
        ]);
        fs::create_dir(dir.path().join("inner")).unwrap();
        let found = find(&[dir.path().into(), dir.path().join("b")]).unwrap();
        let names: Vec<_> = found.iter().map(Binary::operator_name).collect();
        assert_eq!(names, ["hosted-b", "hosted-my-operator-2-sh"]);
        assert_ne!(found[0].digest().unwrap(), found[1].digest().unwrap());
    }

    #[test]
    fn a_directory_with_no_executable_names_a_file_that_could_be_one() {
        let dir = directory_of(&[("greeter", 0o644)]);
        assert!(why_none(&[dir.path().into()]).contains("greeter is not executable"));
    }

    #[test]
    fn a_missing_path_and_a_shared_name_are_refused() {
        let dir = directory_of(&[("a_b", 0o755), ("a-b", 0o755)]);
        let error = |path: PathBuf| format!("{:#}", find(&[path]).unwrap_err());
        assert!(error(dir.path().into()).contains("would share the OperatorInputs hosted-a-b"));
        assert!(error(dir.path().join("typo")).contains("typo: No such file"));
    }
}
