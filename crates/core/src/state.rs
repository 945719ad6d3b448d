//! What the STATE stream holds.

use std::{sync::Arc, time::Duration};

use crate::{
    Claim, Digest, Object, ObjectName, Origin, Receipt, RunKey, Trigger, TypeKey, Version,
};

/// One message of the STATE stream. Each replaces the last one about the same thing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// An object changed or went.
    Delta(TypeKey, Delta),
    /// How far a type has been published.
    Checkpoint(TypeKey, Checkpoint),
    /// Some checkpoints still hold.
    Heartbeat(Heartbeat),
    /// A run is under way.
    Claim(RunKey, Claim),
    /// A claim was given back, and the primary has no receipt to put in its place.
    Released(RunKey),
    /// A run has ended.
    Receipt(RunKey, Receipt),
    /// Someone has asked for a run.
    Trigger(RunKey, Trigger),
}

/// The new state of one key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delta {
    /// The key within the type.
    pub name: ObjectName,
    /// `None` once it is deleted or has left every filter.
    pub object: Option<Arc<Object>>,
    /// Where this leaves the type. Deltas of a relist come in no order and have none.
    pub progress: Option<Progress>,
    /// The watch event behind it, which a relist lacks too.
    pub origin: Option<Origin>,
}

/// A statement that a type, at some resource version, consisted of exactly these objects.
///
/// STATE keeps only the last message about each object, so a reader that lags can miss one that a
/// later message has replaced. It has reached the version only if its own summary agrees.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Every change up to this version has been published.
    pub version: Version,
    /// The objects published.
    pub summary: Summary,
}

/// The count and digest of a set of objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// How many there are.
    pub count: u64,
    /// The sum of their [`Object::fingerprint`]s.
    pub digest: Digest,
}

impl Summary {
    /// Accounts for one key's change from `old` to `new`.
    pub fn replace(&mut self, old: Option<Digest>, new: Option<Digest>) {
        self.count = self.count + u64::from(new.is_some()) - u64::from(old.is_some());
        self.digest = self.digest + new.unwrap_or_default() - old.unwrap_or_default();
    }
}

/// The state of one type, which its watcher writes or repeats every few seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// Whether the published objects can be relied on.
    pub state: SyncState,
    /// Why the type is forbidden or failing; if it is synced, why a list for further declarations is.
    pub message: String,
    /// Where a watch resumes.
    pub progress: Progress,
    /// Rises when earlier resource versions lose their meaning: the type stopped being served, or
    /// they went backwards, as after an etcd restore.
    pub epoch: u64,
    /// The declarations that the published objects serve.
    pub covers: Vec<Coverage>,
    /// The declarations that ask for more of the type than they may read.
    pub denials: Vec<Denial>,
    /// Identifies the filters and paths applied. A change needs a relist.
    pub plan: Digest,
    /// Whether bodies and annotations are withheld.
    pub sensitive: bool,
    /// The watcher replica that publishes the type; empty once it has let go.
    pub owner: String,
}

/// A watcher's word that some of its checkpoints still hold, in place of writing each again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heartbeat {
    /// The watcher replica.
    pub owner: String,
    /// Types, each with the sequence number of a checkpoint after which nothing has been published.
    pub checkpoints: Vec<(TypeKey, u64)>,
    /// How long until the watcher must review one of the rights that it has granted.
    pub rights_stand_for: Duration,
}

/// One generation of one `OperatorInputs`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coverage {
    /// Its UID.
    pub uid: Arc<str>,
    /// Its generation.
    pub generation: u64,
}

impl From<&Object> for Coverage {
    fn from(declaration: &Object) -> Self {
        Self {
            uid: declaration.uid.to_string().into(),
            generation: declaration.generation,
        }
    }
}

/// Why a declaration gets nothing of a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    /// The declaration.
    pub declaration: Coverage,
    /// The right that its ServiceAccount lacks.
    pub reason: String,
}

/// Whether the published objects of a type can be relied on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SyncState {
    /// A list has not been published in full.
    #[default]
    Listing,
    /// They follow the API server.
    Synced,
    /// The API server does not know the type, so there are none.
    NotServed,
    /// The watcher may not list or watch the type.
    Forbidden,
    /// Listing fails for another reason.
    Failing,
    /// No operator declares the type any more.
    Retired,
}
