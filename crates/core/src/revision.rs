//! Which code a replica runs.

use std::{
    fmt,
    io::{self, Read},
    sync::Arc,
};

use xxhash_rust::xxh3::Xxh3Default;

/// An operator's code and settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision {
    /// What a declaration calls it: the version, and a digest of the settings.
    pub name: Arc<str>,
    /// Tells apart code that goes by one name. Builds with the same text before a colon exclude
    /// each other; others may be one release on several architectures.
    pub build: Arc<str>,
}

impl Revision {
    /// The build of a program that runs on this machine.
    pub fn build_of(mut executable: impl Read) -> io::Result<Arc<str>> {
        let mut hasher = Xxh3Default::new();
        io::copy(&mut executable, &mut hasher)?;
        Ok(format!("{}:{:016x}", std::env::consts::ARCH, hasher.digest()).into())
    }
}

impl From<&str> for Revision {
    fn from(name: &str) -> Self {
        Self {
            name: name.into(),
            build: Arc::default(),
        }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name)?;
        if !self.build.is_empty() {
            write!(f, " (build {})", self.build.escape_debug())?;
        }
        Ok(())
    }
}
