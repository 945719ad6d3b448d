//! Order-independent digests.

use std::{iter::Sum, ops};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Version;

/// A 64-bit hash. The digest of a set is the sum of its members' digests, so a member can be added
/// or taken out without visiting the others.
///
/// Digests are stored in receipts and checkpoints: changing how one is computed makes every primary
/// run once after an upgrade.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub u64);

impl Digest {
    /// Starts the digest of a sequence.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(0).bytes(bytes.as_ref())
    }

    /// Continues the sequence with bytes.
    #[must_use]
    pub fn bytes(self, bytes: &[u8]) -> Self {
        Self(xxh3_64_with_seed(bytes, self.0))
    }

    /// Continues the sequence with text.
    #[must_use]
    pub fn text(self, text: &str) -> Self {
        self.bytes(text.as_bytes())
    }

    /// Continues the sequence with the text of a resource version.
    #[must_use]
    pub fn version(self, version: &Version) -> Self {
        version.with_text(|text| self.text(text))
    }

    /// Continues the sequence with a number.
    #[must_use]
    pub fn number(self, number: u64) -> Self {
        self.bytes(&number.to_le_bytes())
    }

    /// Continues the sequence with a count, unless that is 0.
    #[must_use]
    pub fn count(self, count: u32) -> Self {
        match count {
            0 => self,
            _ => self.number(count.into()),
        }
    }

    /// Continues the sequence with a set.
    #[must_use]
    pub fn set(self, members: impl IntoIterator<Item = Self>) -> Self {
        self.number(members.into_iter().sum::<Self>().0)
    }
}

impl ops::Add for Digest {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl ops::Sub for Digest {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl Sum for Digest {
    fn sum<I: Iterator<Item = Self>>(members: I) -> Self {
        members.fold(Self(0), ops::Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_boundaries_between_parts_count() {
        assert_ne!(Digest::of("ab").text("c"), Digest::of("a").text("bc"));
        assert_ne!(Digest::of("").text("a"), Digest::of("a").text(""));
    }

    #[test]
    fn the_hash_function_is_xxh3() {
        assert_eq!(Digest::of(""), Digest(0x2d06_8005_38d3_94c2));
    }
}
