//! What is remembered of a run.

use std::{convert::Infallible, fmt, time::Duration};

use crate::{
    Change, Digest, Object, ObjectKey, ObjectName, Query, Revision, Time, Trace, TypeKey, Uid,
    Version, Written,
};

/// How long a claim holds without renewal.
pub const CLAIM_LENGTH: Duration = Duration::from_secs(4);

/// The exclusive right to run one primary. It replaces the last receipt while it lasts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The primary's UID.
    pub uid: Uid,
    /// That of the replica that runs.
    pub revision: Revision,
    /// Carried over, in case the run never ends.
    pub counters: RunCounters,
    /// The run's latest writes, so that the runs which they wake need not wait to learn their cause.
    pub writes: Vec<Written>,
}

/// A request for a run. It is stored beside the primary's claim or receipt, and so disturbs neither.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trigger {
    /// The Kubernetes user who asked, or the operator itself.
    pub by: String,
    /// Why, in free text; it may be empty.
    pub reason: String,
}

impl Trigger {
    /// How many bytes of each text are kept.
    pub const MAX_LENGTH: usize = 256;

    /// Cuts the texts to [`Self::MAX_LENGTH`].
    pub fn new(by: &str, reason: &str) -> Self {
        let [by, reason] =
            [by, reason].map(|it| it[..it.floor_char_boundary(Self::MAX_LENGTH)].to_owned());
        Self { by, reason }
    }
}

/// What a run read and wrote, and so when the primary is due again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The primary's UID.
    pub uid: Uid,
    /// The point in the primary's life that the run saw.
    pub stage: Stage,
    /// The revision of the replica that ran.
    pub revision: Revision,
    /// Why it ran.
    pub cause: Cause,
    /// The latest of the changes that it ran for, if there was one and it is known.
    pub change: Option<Box<Change>>,
    /// Its trace, if it was sampled.
    pub trace: Option<Trace>,
    /// What it changed, in order. Of very many writes, only the latest are kept.
    pub writes: Box<[Written]>,
    /// How it ended.
    pub outcome: Outcome,
    /// Each query, with the result that it should have now.
    pub reads: Box<[Read]>,
    /// The versions that it wrote or saw, which the index may not have yet.
    pub barriers: Box<[Barrier]>,
    /// When it was claimed.
    pub started_at: Time,
    /// When it ended.
    pub ended_at: Time,
    /// When to run even if nothing changes.
    pub timer: Option<Time>,
    /// It failed, and asked not to be retried.
    pub no_retry: bool,
    /// The run passed. If an earlier one has reconciled the primary, the receipt describes that run.
    pub passed: bool,
    /// The sequence number of the last [`Trigger`] before it began; 0 if there was none.
    pub trigger_seen: u64,
    /// Who has asked for another run. Only earlier releases set it, in place of a [`Trigger`].
    pub triggered_by: Option<String>,
    /// Some write may have landed unreported, so the next run cannot rely on the index.
    pub read_live: bool,
    /// The types that such a write can be of; none stands for all.
    pub live_types: Box<[TypeKey]>,
    /// What earlier runs leave to later ones.
    pub counters: RunCounters,
}

/// The counters behind backoff, rate limiting and trouble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunCounters {
    /// Consecutive runs that failed or never ended.
    pub failures: u32,
    /// Whether the run began while another revision than its own was declared.
    pub by_other_revision: bool,
    /// Consecutive runs with no rest between them.
    pub streak: u32,
    /// When the first run of the terminating primary began.
    pub terminating_since: Option<Time>,
    /// Consecutive runs that left a write with no definite answer.
    pub unknown_writes: u32,
    /// When the rate limit will allow a full burst of runs again.
    pub rested_at: Time,
    /// Whether some run has ended other than with a pass.
    pub has_reconciled: bool,
}

/// A point in a primary's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It exists.
    Live,
    /// It is marked for deletion.
    Terminating,
    /// It has gone.
    Gone,
}

/// Why a primary is due.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It has no receipt for its UID.
    New,
    /// Something that it read has changed.
    Changed {
        /// The type read.
        type_key: TypeKey,
        /// The object that changed last, where known.
        name: Option<ObjectName>,
    },
    /// The last run's timer has passed.
    Timer,
    /// The last run failed.
    Retry,
    /// The last run never ended.
    Lapsed,
    /// The last run was by another revision.
    Revision,
    /// Someone asked for a run.
    Triggered(Box<Trigger>),
}

impl Cause {
    /// One lower-case word.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Changed { .. } => "changed",
            Self::Timer => "timer",
            Self::Retry => "retry",
            Self::Lapsed => "lapsed",
            Self::Revision => "revision",
            Self::Triggered(_) => "triggered",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::New => f.write_str("new"),
            Self::Changed {
                type_key,
                name: Some(name),
            } => write!(f, "{type_key} {name} changed"),
            Self::Changed {
                type_key,
                name: None,
            } => write!(f, "{type_key} changed"),
            Self::Timer => f.write_str("timer"),
            Self::Retry => f.write_str("retry"),
            Self::Lapsed => f.write_str("lapsed claim"),
            Self::Revision => f.write_str("revision"),
            Self::Triggered(it) if it.reason.is_empty() => write!(f, "triggered by {}", it.by),
            Self::Triggered(it) => write!(f, "triggered by {}: {}", it.by, it.reason),
        }
    }
}

/// How a run ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// It did its work.
    #[default]
    Succeeded,
    /// A write was refused because the object had changed.
    Conflicted(String),
    /// Anything else went wrong.
    Failed(String),
}

impl Outcome {
    /// How many bytes of an error are kept.
    pub const MAX_ERROR_LENGTH: usize = 2048;

    /// One lower-case word.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Conflicted(_) => "conflicted",
            Self::Failed(_) => "failed",
        }
    }
}

/// What a replica reports at the end of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    /// How it ended.
    pub outcome: Outcome,
    /// When to run again even if nothing changes.
    pub requeue_after: Option<Duration>,
    /// A failure sets no timer for a retry. It means nothing with another outcome.
    pub no_retry: bool,
    /// The types of the writes that were sent and got no definite answer.
    pub unknown_writes: Vec<TypeKey>,
    /// The operator's code ignored what the run was for. It means nothing in a run with no gate.
    pub pass: bool,
}

/// A query and the digest of its expected result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    /// The type asked about.
    pub type_key: TypeKey,
    /// The question.
    pub query: Query,
    /// The primary is due when the index gives another.
    pub digest: Digest,
}

/// A write. A replica reports its result as JSON, and the index records it as an [`Object`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write<O = Object> {
    /// The object did not exist before.
    Created(O),
    /// The object is now at this version.
    Updated {
        /// The result.
        object: O,
        /// The version that the write was conditional on, if the write may spare its author a run.
        based_on: Option<Version>,
    },
    /// The API server accepted the deletion of this version.
    Deleted(ObjectName, Version),
    /// The API server deleted this very version at once, and its going need not wake the author.
    Removed(ObjectName, Version),
    /// The API server refused a write because the object is no longer at this version.
    Conflicted(ObjectName, Version),
}

impl<O> Write<O> {
    /// The same write, with its result in another form.
    pub fn try_map<T, E>(self, convert: impl FnOnce(O) -> Result<T, E>) -> Result<Write<T>, E> {
        Ok(match self {
            Self::Created(object) => Write::Created(convert(object)?),
            Self::Updated { object, based_on } => Write::Updated {
                object: convert(object)?,
                based_on,
            },
            Self::Deleted(name, version) => Write::Deleted(name, version),
            Self::Removed(name, version) => Write::Removed(name, version),
            Self::Conflicted(name, version) => Write::Conflicted(name, version),
        })
    }

    /// Like [`try_map`](Self::try_map), for a conversion that cannot fail.
    pub fn map<T>(self, convert: impl FnOnce(O) -> T) -> Write<T> {
        let Ok(write) = self.try_map(|object| Ok::<_, Infallible>(convert(object)));
        write
    }
}

/// Something known about a key that the index must reach before it can answer for that key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// The key.
    pub key: ObjectKey,
    /// The version that `effect` speaks of.
    pub version: Version,
    /// What is known.
    pub effect: Effect,
    /// The [`Checkpoint::epoch`](crate::Checkpoint::epoch) in which the version has meaning.
    pub epoch: u64,
}

impl Barrier {
    /// Whether the answer to this query depends on it.
    pub fn concerns(&self, type_key: &TypeKey, query: &Query) -> bool {
        (self.effect == Effect::Floor || query.concerns(&self.key.name))
            && self.key.type_key == *type_key
    }
}

/// What a [`Barrier`] knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// The run wrote this version.
    Written,
    /// A live read found this version.
    Observed,
    /// The key has moved past this version.
    Superseded,
    /// A conflict suggests that the key has moved past this version. An admission webhook can answer with a
    /// conflict too, so this only makes the next run check.
    Conflicted,
    /// Of a whole type, so with no name: earlier runs have seen it at this version. An indexer that
    /// has applied the receipt may still lack a delta that was replaced before it could read it.
    Floor,
}
