//! What one run has read and written in one cluster.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use knockon_core::{ObjectKey, ObjectName, Query, TypeKey, Version};

/// It lasts for one run, and decides what that run's writes are conditional on.
#[derive(Default)]
pub(crate) struct RunCache {
    pub objects: HashMap<ObjectKey, CachedObject>,
    /// The objects that someone else changed during the run, each with the version first read.
    pub changed_by_others: HashMap<ObjectKey, Version>,
    /// Those objects as the run first knew them, with any status that it has set since.
    pub superseded: HashMap<ObjectKey, CachedObject>,
    /// The objects that the run applied or created, or tried to. Pruning spares them.
    pub wanted: HashSet<ObjectKey>,
    pub observations: HashMap<TypeKey, Observations>,
}

/// An object as the run last read or wrote it.
#[derive(Clone)]
pub(crate) struct CachedObject {
    pub name: ObjectName,
    pub version: Version,
    /// It stays text, as most objects are only ever parsed into the operator's own types.
    pub json: Bytes,
    /// False if it was made from a caller's stale copy, and so holds only metadata.
    pub is_whole: bool,
    /// The earlier versions that this run's own writes have replaced.
    pub replaced: Vec<Version>,
}

impl CachedObject {
    /// Whether this is that version, or what the run's own writes have made of it.
    pub fn stands_for(&self, version: &Version) -> bool {
        self.version == *version || self.replaced.contains(version)
    }
}

/// The code's reads of one type, in order.
#[derive(Default)]
pub(crate) struct Observations {
    pub reads: Vec<Observation>,
    /// The objects that the run has written, for which these reads are out of date.
    pub written: HashSet<ObjectName>,
}

pub(crate) struct Observation {
    pub query: Query,
    pub polled: bool,
    /// `None` until the answer has come.
    pub found: Option<HashMap<ObjectName, Version>>,
}
