//! What a service demands of its template beyond its schema.
//!
//! Most service operators run without their webhooks, so nobody else checks these.

use crate::draft::Draft;
use crate::path::Path;

/// A demand on every value that a path matches. A value that is absent meets it.
#[derive(Clone, Debug)]
pub struct Rule {
    pub(crate) path: Path,
    pub(crate) constraint: Constraint,
    pub(crate) applies: fn(&Draft) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Constraint {
    OneOf(&'static [&'static str]),
    NotEmpty,
    Having(&'static str),
    Files(&'static [&'static str]),
    Schedule,
    Url,
    Probe,
    Fixed,
    NoDecrease,
}

impl Rule {
    fn new(path: impl Into<Path>, constraint: Constraint) -> Self {
        Self {
            path: path.into(),
            constraint,
            applies: |_| true,
        }
    }

    /// The string is one of `choices`.
    pub fn one_of(path: &str, choices: &'static [&'static str]) -> Self {
        Self::new(path, Constraint::OneOf(choices))
    }

    /// The string is not empty.
    pub fn not_empty(path: &str) -> Self {
        Self::new(path, Constraint::NotEmpty)
    }

    /// The object at `parent` has a value at `field`, and that is not empty.
    pub fn having(parent: &str, field: &'static str) -> Self {
        Self::new(parent, Constraint::Having(field))
    }

    /// The `defaultConfigOverwrite` of `parent` has only these files. A name may hold one `*`.
    pub fn overwrites(parent: &str, files: &'static [&'static str]) -> Self {
        let path = Path::from(parent).key("defaultConfigOverwrite");
        Self::new(path, Constraint::Files(files))
    }

    /// The string is a CronJob's schedule.
    pub fn schedule(path: &str) -> Self {
        Self::new(path, Constraint::Schedule)
    }

    /// The string is a URL with a scheme.
    pub fn url(path: &str) -> Self {
        Self::new(path, Constraint::Url)
    }

    /// The probes in `override.probes` of `parent` can be run.
    pub fn probes(parent: &str) -> Self {
        Self::new(
            Path::from(parent).join("override.probes.*"),
            Constraint::Probe,
        )
    }

    /// The string never changes.
    pub fn fixed(path: &str) -> Self {
        Self::new(path, Constraint::Fixed)
    }

    /// The number never goes down.
    pub fn no_decrease(path: &str) -> Self {
        Self::new(path, Constraint::NoDecrease)
    }

    pub(crate) fn only_if(self, applies: fn(&Draft) -> bool) -> Self {
        Self { applies, ..self }
    }
}

/// A value for a field that the template leaves out, or leaves at `""` or `0`.
#[derive(Clone, Debug)]
pub(crate) enum Fill {
    Value(serde_json::Value),
    /// The value of another field.
    Copy(Path),
}
