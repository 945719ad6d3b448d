//! An object as the index knows it.

use std::sync::Arc;

use crate::{Body, Digest, Labels, Link, ObjectName, Version};

/// The facts that decide which queries an object answers, and its body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// Its namespace and name.
    pub name: ObjectName,
    /// `metadata.uid`.
    pub uid: Arc<str>,
    /// `metadata.resourceVersion`.
    pub version: Version,
    /// `metadata.generation`, or 0 if the type has none.
    pub generation: u64,
    /// Whether `metadata.deletionTimestamp` is set.
    pub terminating: bool,
    /// `metadata.labels`.
    pub labels: Labels,
    /// `metadata.finalizers`.
    pub finalizers: Vec<String>,
    /// The UIDs in `metadata.ownerReferences`.
    pub owners: Vec<String>,
    /// The primaries that it names at declared paths.
    pub links: Vec<Link>,
    /// Its labels, finalizers, owners and links are unknown, because they did not fit in a message.
    /// It then counts as matching everything, and readers check it live.
    pub opaque: bool,
    /// What the bus carries of its JSON.
    pub body: Body,
}

impl Object {
    /// Identifies this version of this object.
    pub fn identity(&self) -> Digest {
        self.incarnation().text(&self.version.0)
    }

    /// Identifies this object, at any version.
    pub fn incarnation(&self) -> Digest {
        Digest::of(&*self.name.namespace)
            .text(&self.name.name)
            .text(&self.uid)
    }

    /// Identifies this version in the form in which it was published, which declarations affect.
    pub fn fingerprint(&self) -> Digest {
        self.identity()
            .set(self.links.iter().map(Link::digest))
            .number(self.opaque.into())
            .bytes(self.body.compressed())
    }

    /// Whether it holds, or may hold, this finalizer.
    pub fn holds(&self, finalizer: &str) -> bool {
        self.opaque || self.finalizers.iter().any(|held| held == finalizer)
    }

    /// Forgets everything whose size its author controls.
    #[must_use]
    pub fn into_opaque(self) -> Self {
        Self {
            name: self.name,
            uid: self.uid,
            version: self.version,
            generation: self.generation,
            terminating: self.terminating,
            opaque: true,
            ..Self::default()
        }
    }
}
