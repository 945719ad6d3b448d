//! The list for a new plan, kept aside until it can take over from the working watch. No I/O.

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{Object, ObjectName, SyncState, Version};

use crate::{budget::Sizes, event::Event, queue::QueueItem};

/// What a list-and-watch has found, of which nothing is published yet.
#[derive(Default)]
pub(crate) struct Candidate {
    pub contents: Contents,
    pub sizes: Sizes,
    /// Why it cannot go on for now.
    pub failure: Option<String>,
}

#[derive(Default)]
pub(crate) enum Contents {
    /// The list has not ended.
    #[default]
    Unknown,
    /// The objects at a version.
    Listed(Version, BTreeMap<ObjectName, Arc<Object>>),
    /// They do not fit in NATS, so only their sizes are followed.
    TooLarge,
    NotServed,
}

impl Candidate {
    pub fn apply(&mut self, item: QueueItem) {
        match item {
            QueueItem::Changes(changes) => {
                self.sizes.apply(&changes);
                let Contents::Listed(reached, objects) = &mut self.contents else {
                    return;
                };
                for change in changes {
                    *reached = change.version;
                    match change.object {
                        Some(object) => objects.insert(change.name, object),
                        None => objects.remove(&change.name),
                    };
                }
            }
            QueueItem::Other(Event::Listed(version, objects)) => {
                self.sizes = Sizes::of(objects.values());
                let objects = objects.into_iter().map(|(name, it)| (name, Arc::new(it)));
                self.contents = Contents::Listed(version, objects.collect());
                self.failure = None;
            }
            QueueItem::Other(Event::Advanced(version)) => {
                if let Contents::Listed(reached, _) = &mut self.contents {
                    (*reached, self.failure) = (version, None);
                }
            }
            QueueItem::Other(Event::NotServed) => self.contents = Contents::NotServed,
            // A slow list is no failure, and the queue never yields a single `Changed`.
            QueueItem::Other(Event::Stalled(SyncState::Listing, _) | Event::Changed(..)) => {}
            QueueItem::Other(Event::Stalled(_, message)) => self.failure = Some(message),
        }
    }
}
