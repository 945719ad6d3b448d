//! An object as the index knows it.

use serde::{Deserialize, de::DeserializeOwned};

use crate::{Body, Digest, Labels, Link, ObjectName, Relations, Uid, Version};

/// The facts that decide which queries an object answers, and its body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// Its namespace and name.
    pub name: ObjectName,
    /// `metadata.uid`.
    pub uid: Uid,
    /// `metadata.resourceVersion`.
    pub version: Version,
    /// `metadata.generation`, or 0 if the type has none.
    pub generation: u64,
    /// How often its content has changed although those two have not.
    pub edition: Edition,
    /// Whether `metadata.deletionTimestamp` is set.
    pub terminating: bool,
    /// `metadata.labels`.
    pub labels: Labels,
    /// Its finalizers, owners and links.
    pub relations: Relations,
    /// Its labels, finalizers, owners and links are unknown, because they did not fit in a message.
    /// It then counts as matching everything, and readers check it live.
    pub opaque: bool,
    /// What the bus carries of its JSON.
    pub body: Body,
    /// Whether the body leaves out the [head](Self::head).
    pub headless: bool,
}

/// Counts the changes that the API server's own numbers miss. A CRD's new default, its pruning and
/// its conversion all change what is served without a write, and an aggregated API may have no
/// resource versions at all. The watcher does the counting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edition {
    /// The changes of anything under the present resource version.
    pub of_version: u32,
    /// The changes outside `metadata` and `status` under the present generation, if there is one.
    pub of_generation: u32,
}

impl Object {
    /// Identifies this content of this object.
    pub fn identity(&self) -> Digest {
        self.incarnation()
            .version(&self.version)
            .count(self.edition.of_version)
    }

    /// Identifies this object, at any version.
    pub fn incarnation(&self) -> Digest {
        let place = Digest::of(&*self.name.namespace).text(&self.name.name);
        self.uid.with_text(|uid| place.text(uid))
    }

    /// Identifies this version in the form in which it was published, which declarations affect.
    pub fn fingerprint(&self) -> Digest {
        let digest = self
            .identity()
            .set(self.relations.links().iter().map(Link::digest))
            .number(self.opaque.into())
            .bytes(self.body.compressed())
            .count(self.edition.of_generation);
        if self.headless {
            digest.bytes(&self.head())
        } else {
            digest
        }
    }

    /// The object as the watcher will publish it, if it is the result of a write to `old`.
    #[must_use]
    pub fn succeeding(mut self, old: Option<&Self>) -> Self {
        if let Some(old) = old.filter(|old| old.uid == self.uid) {
            if self.version == old.version {
                self.edition.of_version = old.edition.of_version;
            }
            if self.generation == old.generation {
                self.edition.of_generation = old.edition.of_generation;
            }
        }
        self
    }

    /// The status in its body; the default if it has none that reads as a `T`.
    pub fn status<T: Default + DeserializeOwned>(&self) -> T {
        #[derive(Deserialize)]
        struct Stored<T> {
            status: T,
        }

        let json = self.json().unwrap_or_default();
        serde_json::from_slice::<Stored<T>>(&json).map_or_else(|_| T::default(), |it| it.status)
    }

    /// Whether it holds, or may hold, this finalizer.
    pub fn holds(&self, finalizer: &str) -> bool {
        self.opaque
            || self
                .relations
                .finalizers()
                .iter()
                .any(|held| held == finalizer)
    }

    /// Forgets everything whose size its author controls.
    #[must_use]
    pub fn into_opaque(self) -> Self {
        Self {
            name: self.name,
            uid: self.uid,
            version: self.version,
            generation: self.generation,
            edition: self.edition,
            terminating: self.terminating,
            opaque: true,
            ..Self::default()
        }
    }
}
