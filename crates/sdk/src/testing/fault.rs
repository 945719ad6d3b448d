//! Writes that go wrong on purpose.

use knockon_core::TypeKey;

use crate::kind::Kind;

/// Something that happens to one of the operator's writes, once. See
/// [`TestCluster::inject`](super::TestCluster::inject).
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    pub(super) effect: Effect,
    /// How many matching writes pass first.
    skip: usize,
    only: Option<TypeKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Conflict,
    FailedWrite,
    LostAnswer,
    Crash,
}

impl Fault {
    /// Someone else changes the object just before the write arrives.
    pub fn conflict() -> Self {
        Self::new(Effect::Conflict)
    }

    /// The write is not stored, and gets a 500.
    pub fn failed_write() -> Self {
        Self::new(Effect::FailedWrite)
    }

    /// The write is stored, and gets a 500 all the same.
    pub fn lost_answer() -> Self {
        Self::new(Effect::LostAnswer)
    }

    /// The replica dies as it is about to send the write. Its claim lapses, and another takes over.
    pub fn crash() -> Self {
        Self::new(Effect::Crash)
    }

    fn new(effect: Effect) -> Self {
        Self {
            effect,
            skip: 0,
            only: None,
        }
    }

    /// Lets this many writes through first. `Fault::crash().after(1)` dies between two writes.
    pub fn after(self, writes: usize) -> Self {
        Self {
            skip: writes,
            ..self
        }
    }

    /// Counts and strikes only the writes to one kind. Otherwise it is every write but an Event.
    pub fn on<K>(self, kind: &Kind<K>) -> Self {
        Self {
            only: Some(kind.type_key.clone()),
            ..self
        }
    }

    /// Counts a write, and tells whether the fault strikes it.
    pub(super) fn strikes(&mut self, of: &TypeKey) -> bool {
        let matches = self
            .only
            .as_ref()
            .map_or(&*of.resource != "events", |only| only == of);
        let strikes = matches && self.skip == 0;
        self.skip = self.skip.saturating_sub(matches.into());
        strikes
    }
}
