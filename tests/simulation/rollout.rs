//! Replicas of two revisions that come and go, and the check that the old never follows the new.

use knockon_core::{Revision, RunKey};

pub const REVISIONS: [&str; 2] = ["blue", "green"];

/// Each generation of the declaration is a rollout or a rollback.
pub fn declared_in(generation: u64) -> &'static str {
    REVISIONS[usize::from(generation.is_multiple_of(2))]
}

#[derive(Default)]
pub struct Rollout {
    /// Of [`REVISIONS`], the one that has no replica.
    away: Option<&'static str>,
    departures: u32,
    begun: Vec<Begun>,
}

#[derive(Debug)]
struct Begun {
    key: RunKey,
    terms: Terms,
    /// The declaration's in the cluster.
    generation: u64,
    /// That of the bus which held its claim.
    bus_incarnation: u32,
    departures: u32,
}

/// How things stood when a run was admitted.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub revision: &'static str,
    /// The declaration's in the index.
    pub generation: u64,
    all_present: bool,
    departures: u32,
}

impl Rollout {
    pub fn present(&self) -> Vec<&'static str> {
        REVISIONS
            .into_iter()
            .filter(|it| Some(*it) != self.away)
            .collect()
    }

    pub fn replicas(&self) -> Vec<Revision> {
        self.present().into_iter().map(Revision::from).collect()
    }

    pub fn send_away(&mut self, revision: Option<&'static str>) {
        self.departures += u32::from(revision.is_some());
        self.away = revision;
    }

    pub fn terms(&self, revision: &'static str, generation: u64) -> Terms {
        Terms {
            revision,
            generation,
            all_present: self.away.is_none(),
            departures: self.departures,
        }
    }

    pub fn begin(&mut self, key: &RunKey, terms: Terms, generation: u64, bus_incarnation: u32) {
        self.begun.push(Begun {
            key: key.clone(),
            terms,
            generation,
            bus_incarnation,
            departures: self.departures,
        });
    }

    /// How many runs were by a revision that was not the declared one.
    pub fn old_runs(&self) -> usize {
        self.begun.iter().filter(|it| !it.is_declared()).count()
    }

    pub fn violation(&self) -> Option<String> {
        self.begun.iter().enumerate().find_map(|(place, new)| {
            let old = self.begun[place..].iter().find(|it| it.undoes(new))?;
            Some(format!("{old:?} followed {new:?}"))
        })
    }
}

impl Begun {
    fn is_declared(&self) -> bool {
        self.terms.revision == declared_in(self.terms.generation)
    }

    fn undoes(&self, new: &Self) -> bool {
        // The stated limit: after a wipe, only a connected replica shows that its revision has come.
        let is_forgotten = self.bus_incarnation != new.bus_incarnation
            && (!new.terms.all_present || self.departures != new.terms.departures);
        new.is_declared()
            && self.key == new.key
            && self.terms.revision != new.terms.revision
            && self.generation == new.terms.generation
            && !is_forgotten
    }
}

#[test]
fn an_old_revision_may_follow_a_new_one_only_after_a_rollback() {
    let key = RunKey {
        operator: "copier".into(),
        primary: knockon_core::ObjectName::new("", "a"),
    };
    let violates = |runs: [(&'static str, u64); 2]| {
        let mut rollout = Rollout::default();
        for (revision, generation) in runs {
            rollout.begin(&key, rollout.terms(revision, generation), generation, 0);
        }
        rollout.violation().is_some()
    };
    assert!(violates([("green", 2), ("blue", 2)]));
    assert!(!violates([("blue", 2), ("green", 2)]));
    assert!(!violates([("green", 2), ("blue", 3)]));
}
