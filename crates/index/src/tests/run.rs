//! A reconciler for the [`World`], which a test can also step through by hand.

use std::time::Duration;

use knockon_core::{
    Ending, Object, Outcome, Query, Receipt, Record, Requirement, Revision, RunKey, Selector, Test,
    Trace, Write,
};
use serde_json::Value;

use super::world::{Kind, NAMESPACE, OPERATOR, World};
use crate::{Answer, RunRecorder};

pub struct Run {
    pub key: RunKey,
    pub recorder: RunRecorder,
    /// How many of its reads the index could not answer.
    pub live_reads: usize,
    /// Reported with what it applies.
    pub span: Option<Trace>,
}

pub fn key(primary: &str) -> RunKey {
    RunKey {
        operator: OPERATOR.into(),
        primary: Kind::Primary.name(primary),
    }
}

/// From `name` or `name/build`.
pub fn replica(revision: &str) -> Revision {
    let (name, build) = revision.split_once('/').unwrap_or((revision, ""));
    let (name, build) = (name.into(), build.into());
    Revision { name, build }
}

pub fn list(app: &str) -> Query {
    let (key, values) = ("app".into(), [app.to_owned()].into());
    let test = Test::In;
    let selector = Selector::new([Requirement { key, test, values }]);
    Query::list(NAMESPACE, selector.unwrap())
}

pub fn body(object: &Object) -> Value {
    serde_json::from_slice(&object.json().unwrap()).unwrap_or_default()
}

/// The secondaries that a primary depends on: its referrers, those that `spec.selects` selects,
/// those in `spec.reads`, and any that these name in `spec.next`.
pub fn inputs_of(primary: &Object, mut read: impl FnMut(Query) -> Vec<Object>) -> Vec<Object> {
    let (uid, spec) = (primary.uid.to_string().into(), body(primary)["spec"].take());
    let mut found = read(Query::referrers(primary.name.clone(), uid));
    found.extend(
        spec["selects"]
            .as_str()
            .into_iter()
            .flat_map(|app| read(list(app))),
    );
    let mut get = |name: &Value| Some(read(Query::Get(Kind::Secondary.name(name.as_str()?))));
    for name in spec["reads"].as_array().into_iter().flatten() {
        for named in get(name).into_iter().flatten() {
            let next = get(&body(&named)["spec"]["next"]);
            found.extend([named].into_iter().chain(next.into_iter().flatten()));
        }
    }
    found
}

impl World {
    /// Runs whatever is offered until nothing is. Returns the primaries, sorted, once for each run.
    pub fn runs(&mut self) -> Vec<String> {
        self.runs_as("")
    }

    pub fn runs_as(&mut self, revision: &str) -> Vec<String> {
        let mut names = Vec::new();
        self.advance();
        while !self.offers.is_empty() {
            let key = self.offers.remove(0);
            if let Some(mut run) = self.claim(&key, revision) {
                run.reconcile(self);
                run.end(self);
                names.push(match &*key.operator {
                    OPERATOR => key.primary.name.to_string(),
                    other => format!("{other}:{}", key.primary.name),
                });
            }
            assert!(names.len() < 100_000, "it spins");
            self.advance();
        }
        names.sort();
        names
    }

    pub fn claim(&mut self, key: &RunKey, revision: &str) -> Option<Run> {
        let recorder = self.index.admit(key, &replica(revision), self.now)?;
        self.publish(Record::Claim(key.clone(), recorder.claim()));
        Some(Run {
            key: key.clone(),
            recorder,
            live_reads: 0,
            span: None,
        })
    }

    /// Starts a run of a primary that must be on offer, and reads the primary.
    pub fn begin(&mut self, primary: &str) -> Run {
        self.advance();
        assert!(
            self.offers.contains(&key(primary)),
            "{primary} is not offered"
        );
        self.offers.retain(|offer| *offer != key(primary));
        let mut run = self.claim(&key(primary), "").unwrap();
        run.get(self, Kind::Primary, primary);
        run
    }

    /// Changes a primary and starts its run.
    pub fn wake(&mut self, primary: &str) -> Run {
        self.touch(Kind::Primary, primary);
        self.begin(primary)
    }

    /// The names of the secondaries that the primary's last whole run found.
    pub fn found_by(&self, primary: &str) -> Vec<&str> {
        self.findings[&key(primary)]
            .iter()
            .map(|object| &*object.name.name)
            .collect()
    }

    /// Whether that run found this secondary as it is now.
    pub fn saw_latest(&self, primary: &str, secondary: &str) -> bool {
        self.findings[&key(primary)].contains(&self.live(Kind::Secondary, secondary).unwrap())
    }

    /// What the API server would answer, within the operator's declaration.
    pub fn truth(&self, operator: &str, kind: Kind, query: &Query) -> Vec<Object> {
        let view = self
            .index
            .view(operator, &kind.key())
            .filter(|view| view.permits(query));
        let mut objects = self.all_live(kind);
        objects.retain(|object| view.is_some_and(|view| view.answers(query, object)));
        objects
    }
}

impl Run {
    pub fn reconcile(&mut self, world: &mut World) {
        let primary = self
            .read(world, Kind::Primary, Query::Get(self.key.primary.clone()))
            .pop();
        let read = |query| self.read(world, Kind::Secondary, query);
        let found = primary.map(|primary| inputs_of(&primary, read));
        world
            .findings
            .insert(self.key.clone(), found.unwrap_or_default());
    }

    #[expect(clippy::needless_pass_by_value, reason = "most callers build it there")]
    pub fn read(&mut self, world: &World, kind: Kind, query: Query) -> Vec<Object> {
        match self.recorder.read(&world.index, &kind.key(), &query) {
            Answer::Found { objects, .. } => objects.iter().map(|it| (**it).clone()).collect(),
            Answer::Refused(_) => Vec::new(),
            Answer::Behind(read) | Answer::Live(read) => {
                self.live_reads += 1;
                let mut found = world.all_live(kind);
                found.retain(|object| query.concerns(&object.name));
                self.recorder.observe(read, found);
                world.truth(&self.key.operator, kind, &query)
            }
        }
    }

    pub fn get(&mut self, world: &World, kind: Kind, name: &str) -> Option<Object> {
        self.read(world, kind, Query::Get(kind.name(name))).pop()
    }

    /// Reads an object and then creates it, or updates it on condition that it is as read.
    pub fn apply(&mut self, world: &mut World, kind: Kind, name: &str, patch: Value) {
        let read = self.get(world, kind, name).map(|object| object.version);
        let write = match (read, world.live(kind, name).map(|object| object.version)) {
            (None, None) => Write::Created(world.edit(kind, name, patch)),
            (Some(read), live) if live.as_ref() != Some(&read) => {
                Write::Conflicted(kind.name(name), read)
            }
            (based_on, _) => Write::Updated {
                object: world.edit(kind, name, patch),
                based_on,
            },
        };
        self.recorder
            .write(&world.index, &kind.key(), write, self.span);
    }

    /// Updates an object with no precondition, or with one that must not spare the writer a run.
    pub fn patch_unseen(&mut self, world: &mut World, kind: Kind, name: &str, patch: Value) {
        let write = Write::Updated {
            object: world.edit(kind, name, patch),
            based_on: None,
        };
        self.recorder.write(&world.index, &kind.key(), write, None);
    }

    pub fn delete(&mut self, world: &mut World, name: &str) {
        let read = self.get(world, Kind::Secondary, name);
        if let Some(read) = read.filter(|it| world.live(Kind::Secondary, name).as_ref() == Some(it))
        {
            world.delete(Kind::Secondary, name);
            self.recorder.write(
                &world.index,
                &Kind::Secondary.key(),
                Write::Deleted(read.name, read.version),
                None,
            );
        }
    }

    /// Deletes the version that the run reads, and reports it as gone.
    pub fn remove(&mut self, world: &mut World, name: &str) {
        let read = self.get(world, Kind::Secondary, name).unwrap();
        world.delete(Kind::Secondary, name);
        let write = Write::Removed(read.name, read.version);
        self.recorder
            .write(&world.index, &Kind::Secondary.key(), write, None);
    }

    pub fn end(self, world: &mut World) {
        self.end_with(world, Ending::default(), |_| true);
    }

    pub fn fail(self, world: &mut World) {
        let outcome = Outcome::Failed("on purpose".into());
        self.end_with(
            world,
            Ending {
                outcome,
                ..Ending::default()
            },
            |_| true,
        );
    }

    pub fn requeue(self, world: &mut World, millis: u64) {
        let requeue_after = Some(Duration::from_millis(millis));
        self.end_with(
            world,
            Ending {
                requeue_after,
                ..Ending::default()
            },
            |_| true,
        );
    }

    pub fn end_with(self, world: &mut World, ending: Ending, fits: impl Fn(&Receipt) -> bool) {
        let receipt = world.index.close(self.recorder, ending, world.now, fits);
        world.publish(Record::Receipt(self.key, receipt));
    }
}
