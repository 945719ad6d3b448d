//! Reading the output directory.

pub(crate) mod allow;
mod request;
mod results;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::request::Parts;
pub(crate) use self::request::Request;
pub(crate) use self::results::Results;
use self::yaml::parse;

const RESULTS: &str = "controller-results.yaml";
const LOGS: [&str; 2] = ["stdout.log", "stderr.log"];

/// All that one run of an operator asks for.
pub(crate) struct Output {
    pub results: Results,
    /// In the order in which to send them.
    pub requests: Vec<Request>,
    /// What is wrong with the files that did not become requests.
    pub faults: Vec<String>,
}

/// `None` unless the output is complete, which the results file marks.
pub(crate) fn read(dir: &Path) -> Result<Option<Output>> {
    let (mut results, mut faults) = (None, Vec::new());
    let mut requests = BTreeMap::<PathBuf, Parts>::new();
    for (path, is_file) in list(dir).context("cannot list the output")? {
        let content = || fs::read(dir.join(&path));
        let shown = path.display();
        if !is_file {
            faults.push(format!("{shown} is not a regular file"));
        } else if path == Path::new(RESULTS) {
            results = Some(parse(&content()?).context(RESULTS)?);
        } else if let Some((request, part)) = split(&path) {
            requests
                .entry(request)
                .or_default()
                .insert(part, content()?);
        } else if !LOGS.iter().any(|log| path == Path::new(log)) {
            faults.push(format!("{shown} is not part of a request"));
        }
    }
    let parsed = requests.into_iter().filter_map(|(path, parts)| {
        Request::parse(&path, &parts)
            .inspect_err(|fault| faults.push(format!("{} was not sent: {fault:#}", path.display())))
            .ok()
    });
    let mut requests: Vec<_> = parsed.collect();
    // The sort is stable, so the path decides the rest.
    requests.sort_by_key(Request::turn);
    Ok(results.map(|results| Output {
        results,
        requests,
        faults,
    }))
}

/// All but the directories under `root`, and whether each is a regular file. No link is followed.
fn list(root: &Path) -> std::io::Result<BTreeMap<PathBuf, bool>> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![PathBuf::new()]);
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(root.join(&dir))? {
            let entry = entry?;
            let (path, file_type) = (dir.join(entry.file_name()), entry.file_type()?);
            if file_type.is_dir() {
                pending.push(path);
            } else {
                found.insert(path, file_type.is_file());
            }
        }
    }
    Ok(found)
}

/// Splits `<dir>/<hash>-<part>-<name>.yaml` into `<dir>/<hash>-<name>` and the part.
fn split(path: &Path) -> Option<(PathBuf, &'static str)> {
    let file = path.file_name()?.to_str()?.strip_suffix(".yaml")?;
    let (hash, rest) = file.split_once('-')?;
    let (part, name) = rest.split_once('-')?;
    let part = request::PARTS.into_iter().find(|known| *known == part)?;
    Some((path.with_file_name(format!("{hash}-{name}")), part))
}
