//! Semantic versions, as Sprig reads them.

use std::fmt;

use semver::{BuildMetadata, Prerelease};

use super::error::Result;

pub const MAX_BYTES: usize = 512;
pub struct Version {
    pub parsed: semver::Version,
    pub original: String,
}

impl Version {
    pub fn parse(text: &str) -> Result<Self> {
        let (parsed, _) = parse(text, false).ok_or("the value is not a semantic version")?;
        Ok(Self {
            parsed,
            original: text.into(),
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parsed.fmt(f)
    }
}

/// A version whose missing numbers are zero, and how many it states.
pub fn parse(text: &str, with_wildcards: bool) -> Option<(semver::Version, usize)> {
    let text =
        Some(text.strip_prefix('v').unwrap_or(text)).filter(|text| text.len() <= MAX_BYTES)?;
    let (text, build) = text.split_once('+').unwrap_or((text, ""));
    let (text, pre) = text.split_once('-').unwrap_or((text, ""));
    let stated = text
        .split('.')
        .take_while(|part| !(with_wildcards && matches!(*part, "x" | "X" | "*")));
    let stated = stated
        .map(|part| part.parse().ok())
        .collect::<Option<Vec<u64>>>()?;
    let [major, minor, patch] = [0, 1, 2].map(|i| stated.get(i).copied().unwrap_or(0));
    let (pre, build) = (Prerelease::new(pre).ok()?, BuildMetadata::new(build).ok()?);
    (stated.len() <= 3).then_some((
        semver::Version {
            major,
            minor,
            patch,
            pre,
            build,
        },
        stated.len(),
    ))
}
