//! What must be true of a history once its faults have stopped. The simulation and the real
//! processes both record one, and both are judged here.
//!
//! Their operator copies a value into a child of each primary, which it makes with `generateName`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Any clock that all of a history's recorders share.
pub type Moment = u64;

/// One call of the operator's function, whether or not it returned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub primary: String,
    /// When its claim was granted, or as soon after that as can be known.
    pub started: Moment,
    pub reads: Vec<Read>,
    /// Those that the API server may have accepted.
    pub writes: Vec<Write>,
}

/// What a run found when it looked for something that runs write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Read {
    /// `child` or `status`, say. It is compared only within one primary.
    pub what: String,
    /// The highest resource version found; 0 for nothing.
    pub version: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    pub what: String,
    /// Before the claim was checked.
    pub begun: Moment,
    /// When the answer came, and the resource version in it.
    pub answered: Option<(Moment, u64)>,
}

/// Everything that happened, and where it ended.
#[derive(Debug, Default)]
pub struct History {
    pub runs: Vec<Run>,
    /// When etcd went back to a snapshot, which undoes writes and reuses their versions.
    pub restores: Vec<Moment>,
    /// For each primary, the value that a fresh start would give its child.
    pub wanted: BTreeMap<String, String>,
    /// For each primary, the values of the children that it has.
    pub children: BTreeMap<String, Vec<String>>,
    /// When the cluster was found to be right. The recording went on for a while.
    pub settled: Moment,
}

impl History {
    /// Each broken promise, in words.
    pub fn violations(&self) -> Vec<String> {
        let mut violations = Vec::new();
        for (primary, wanted) in &self.wanted {
            let mut runs: Vec<_> = self
                .runs
                .iter()
                .filter(|run| run.primary == *primary)
                .collect();
            runs.sort_by_key(|run| run.started);
            let children = self.children.get(primary).map_or(&[][..], Vec::as_slice);
            let found = [
                unconverged(wanted, children),
                overlap(&runs),
                self.stale_read(&runs),
                duplicate(&runs, children),
                self.late_write(&runs),
            ];
            violations.extend(
                found
                    .into_iter()
                    .flatten()
                    .map(|it| format!("{primary}: {it}")),
            );
        }
        violations
    }

    fn stale_read(&self, runs: &[&Run]) -> Option<String> {
        let mut written: Vec<(&str, Moment, u64)> = Vec::new();
        for run in runs {
            let is_undone = |at: Moment| self.restores.iter().any(|restore| at <= *restore);
            for read in &run.reads {
                let missed = written.iter().find(|(what, at, version)| {
                    *what == read.what
                        && *at < run.started
                        && read.version < *version
                        && !is_undone(*at)
                });
                if let Some(write) = missed {
                    return Some(format!(
                        "the run at {} read {read:?}, older than {write:?}",
                        run.started
                    ));
                }
            }
            let answered = run
                .writes
                .iter()
                .filter_map(|it| Some((&*it.what, it.answered?)));
            written.extend(answered.map(|(what, (at, version))| (what, at, version)));
        }
        None
    }

    fn late_write(&self, runs: &[&Run]) -> Option<String> {
        let late = runs
            .iter()
            .flat_map(|run| &run.writes)
            .find(|it| it.begun > self.settled);
        late.map(|write| format!("{write:?} came after the cluster was right"))
    }
}

fn unconverged(wanted: &str, children: &[String]) -> Option<String> {
    (children.is_empty() || children.iter().any(|value| value != wanted))
        .then(|| format!("its children hold {children:?}, not {wanted:?}"))
}

/// A paused run may wake up beside its successor. What it must not do is begin a write.
fn overlap(runs: &[&Run]) -> Option<String> {
    runs.windows(2).find_map(|pair| {
        let write = pair[0]
            .writes
            .iter()
            .find(|write| write.begun > pair[1].started)?;
        Some(format!(
            "{write:?} began after the next run started, at {}",
            pair[1].started
        ))
    })
}

/// A create that was still unanswered when the next run started may land beside that run's own.
fn duplicate(runs: &[&Run], children: &[String]) -> Option<String> {
    let in_flight = runs.windows(2).filter(|pair| {
        let is_open = |write: &Write| write.answered.is_none_or(|(at, _)| at >= pair[1].started);
        let saw_none = |read: &Read| read.what == "child" && read.version == 0;
        pair[0].reads.iter().any(saw_none) && pair[0].writes.iter().any(is_open)
    });
    (children.len() > 1 + in_flight.count()).then(|| format!("it has {} children", children.len()))
}

#[test]
fn each_check_can_fail() {
    let run = |started, read, write: Option<(Moment, u64)>| Run {
        primary: "a".into(),
        started,
        reads: vec![Read {
            what: "child".into(),
            version: read,
        }],
        writes: Vec::from_iter(write.map(|(begun, version)| Write {
            what: "child".into(),
            begun,
            answered: Some((begun + 1, version)),
        })),
    };
    let judge = |runs: Vec<Run>, children: &[&str]| {
        let history = History {
            runs,
            wanted: [("a".into(), "x".into())].into(),
            children: [("a".into(), children.iter().map(|&it| it.into()).collect())].into(),
            settled: 100,
            ..History::default()
        };
        history.violations().join("; ")
    };
    let first = || run(10, 0, Some((11, 5)));
    assert_eq!(judge(vec![first(), run(20, 5, None)], &["x"]), "");
    assert!(judge(vec![first()], &["y"]).contains("not \"x\""));
    assert!(judge(vec![first(), run(20, 5, None)], &["x", "x"]).contains("2 children"));
    assert!(judge(vec![first(), run(20, 4, None)], &["x"]).contains("older than"));
    assert!(judge(vec![run(10, 0, Some((21, 5))), run(20, 0, None)], &["x"]).contains("next run"));
    assert!(judge(vec![run(101, 0, Some((102, 5)))], &["x"]).contains("was right"));
}
