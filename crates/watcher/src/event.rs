//! What a list-and-watch reports, and where it begins.

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{Object, ObjectName, Origin, SyncState, Version};

/// What a list-and-watch has found.
pub enum Event {
    /// Every page of a list has arrived.
    Listed(Version, BTreeMap<ObjectName, Object>),
    /// One key has a new state: `None` if it is deleted or passes no filter.
    Changed(Version, ObjectName, Option<Arc<Object>>, Origin),
    /// A watch is open, and nothing has changed up to this version.
    Advanced(Version),
    /// The API server does not know the type.
    NotServed,
    /// The type cannot be followed for now.
    Stalled(SyncState, String),
}

/// The parts of an [`Event::Changed`].
pub(crate) struct Change {
    pub version: Version,
    pub name: ObjectName,
    pub object: Option<Arc<Object>>,
    pub origin: Origin,
}

/// Where a list-and-watch begins.
#[derive(Debug, PartialEq, Eq)]
pub enum Start {
    /// With a list.
    List,
    /// With a watch from this version.
    Watch(Version),
    /// By waiting for the type to be served.
    Discover,
}
