//! Which builds of one revision are wanted.
//!
//! Nothing declares a build, so that there is nothing to forget. The order in which builds turn up
//! stands in for a declaration, and is kept in the status of the `OperatorInputs`.

use std::time::Duration;

use knockon_core::spec::Builds;

/// With no replica of the newest build for this long, it has been rolled back.
const ROLLED_BACK_AFTER: Duration = Duration::from_secs(15);
/// A build that has had no replica for this long is no part of a rollout or a restart.
pub const BUILDS_REMEMBERED: Duration = Duration::from_mins(5);

/// What follows from `stored`, given the builds of `revision` that have a replica, oldest first.
/// `absence` is how long a build has had none while the operator had some.
pub fn succession(
    stored: &Builds,
    revision: &str,
    present: &[&str],
    absence: impl Fn(&str) -> Duration,
) -> Builds {
    if present.is_empty() {
        return stored.clone();
    }
    let (mut current, mut replaced) = if stored.revision == revision {
        (stored.current.clone(), stored.replaced.clone())
    } else {
        Default::default()
    };
    current.retain(|build| absence(build) < BUILDS_REMEMBERED);
    replaced.retain(|build| absence(build) < BUILDS_REMEMBERED);

    if current.iter().all(|it| absence(it) >= ROLLED_BACK_AFTER) {
        replaced.retain(|build| !present.contains(&build.as_str()));
        replaced.append(&mut current);
    } else if !replaced.iter().any(|build| has_rival(build, &current)) {
        // The rollout is over, and did not replace those of other architectures after all.
        replaced.retain(|build| !present.contains(&build.as_str()));
    }
    for &build in present {
        if !current.iter().chain(&replaced).any(|known| known == build) {
            if has_rival(build, &current) {
                // Those of other architectures were one release with its rival.
                replaced.append(&mut current);
            }
            current.push(build.to_owned());
        }
    }
    Builds {
        revision: revision.to_owned(),
        current,
        replaced,
    }
}

fn has_rival(build: &str, among: &[String]) -> bool {
    among
        .iter()
        .any(|other| other.split(':').next() == build.split(':').next())
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[derive(Default)]
    struct Fleet {
        builds: Builds,
        now: u64,
        last_seen: HashMap<String, u64>,
    }

    impl Fleet {
        /// Lets these builds run for a while, and returns the current ones.
        fn runs(&mut self, present: &str, seconds: u64) -> String {
            let present: Vec<_> = present.split_whitespace().collect();
            for _ in 0..seconds {
                self.now += 1;
                self.last_seen
                    .extend(present.iter().map(|&it| (it.to_owned(), self.now)));
                let absence = |build: &str| Duration::from_secs(self.now - self.last_seen[build]);
                let next = succession(&self.builds, "1", &present, absence);
                assert_eq!(
                    succession(&next, "1", &present, absence),
                    next,
                    "it settles"
                );
                self.builds = next;
            }
            self.builds.current.join(" ")
        }
    }

    #[test]
    fn a_new_build_takes_over_and_an_old_one_that_restarts_does_not() {
        let mut fleet = Fleet::default();
        assert_eq!(fleet.runs("x:1", 1), "x:1");
        assert_eq!(fleet.runs("x:1 x:2", 1), "x:2");
        assert_eq!(fleet.runs("x:2", 60), "x:2");
        assert_eq!(fleet.runs("x:2 x:1", 600), "x:2");
        assert_eq!(fleet.runs("", 3600), "x:2");
    }

    #[test]
    fn a_rollback_works_at_once_or_when_the_newer_build_has_gone() {
        let mut fleet = Fleet::default();
        fleet.runs("x:1 x:2", 1);
        assert_eq!(fleet.runs("x:1", 14), "x:2");
        assert_eq!(fleet.runs("x:1", 1), "x:1");
        fleet.runs("x:1", 300);
        assert_eq!(fleet.runs("x:1 x:2", 1), "x:2");
    }

    #[test]
    fn two_architectures_share_a_release_and_are_replaced_together() {
        let mut fleet = Fleet::default();
        assert_eq!(fleet.runs("x:1 arm:1", 600), "x:1 arm:1");
        assert_eq!(fleet.runs("x:1", 120), "x:1 arm:1");
        assert_eq!(fleet.runs("x:1 arm:1 x:2", 1), "x:2");
        assert_eq!(fleet.runs("arm:1 x:2", 60), "x:2");
        assert_eq!(fleet.runs("arm:1 x:2 arm:2", 600), "x:2 arm:2");
    }

    #[test]
    fn a_release_that_begins_on_another_architecture_still_reaches_everything() {
        let mut fleet = Fleet::default();
        assert_eq!(fleet.runs("x:1 arm:2", 1), "x:1 arm:2");
        assert_eq!(fleet.runs("arm:2", 300), "arm:2");

        let mut fleet = Fleet::default();
        assert_eq!(fleet.runs("x:1 arm:2 x:2", 1), "x:2");
        assert_eq!(fleet.runs("arm:2 x:2", 300), "x:2 arm:2");
    }
}
