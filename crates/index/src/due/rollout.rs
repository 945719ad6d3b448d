//! Which replicas may run which primaries while old and new code are both about.

use knockon_core::{Revision, spec::Builds};

/// How a revision stands to the declared one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rank {
    /// Every primary should have been run by it.
    Current,
    /// It has the declared name, and a build that the status does not list.
    Unlisted,
    /// It runs only what the declared revision has not.
    Other,
}

#[derive(Default)]
pub(crate) struct Rollout {
    pub builds: Builds,
    /// Those of the connected replicas.
    pub present: Vec<Revision>,
}

impl Rollout {
    pub fn rank(&self, declared: &str, revision: &Revision) -> Rank {
        let is_in = |builds: &[String]| builds.iter().any(|it| **it == *revision.build);
        if *revision.name != *declared {
            Rank::Other
        } else if self.builds.revision != declared
            || self.builds.current.is_empty()
            || is_in(&self.builds.current)
        {
            Rank::Current
        } else if revision.build.is_empty() || is_in(&self.builds.replaced) {
            Rank::Other
        } else {
            Rank::Unlisted
        }
    }

    /// Whether a replica of the declared revision is connected.
    pub fn has_declared(&self, declared: &str) -> bool {
        self.present
            .iter()
            .any(|it| self.rank(declared, it) != Rank::Other)
    }

    /// Whether there are replicas, and all of other revisions.
    pub fn has_only_others(&self, declared: &str) -> bool {
        !self.present.is_empty() && !self.has_declared(declared)
    }

    /// Names the revision that is wanted and those that are there.
    pub fn mismatch(&self, declared: &str) -> String {
        let by_build = self.present.iter().any(|it| *it.name == *declared);
        let wanted = Revision {
            name: declared.into(),
            build: if by_build {
                self.builds.current.join(" or ")
            } else {
                String::new()
            }
            .into(),
        };
        let mut present: Vec<_> = self.present.iter().map(ToString::to_string).collect();
        // Every indexer must come to the same words.
        present.sort();
        let present = present.join(", ");
        format!("No replica has the declared revision {wanted}. The replicas have {present}")
    }
}
