//! Objects as JSON, and how much of one goes to the indexer.

use std::collections::BTreeMap;

use bytes::Bytes;
use knockon_core::{ObjectName, Version};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// How much of each object a reader needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// All of it.
    Whole,
    /// Its `metadata`.
    Metadata,
}

/// One object's JSON, which may lack `apiVersion` and `kind`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// Its namespace and name.
    pub name: ObjectName,
    /// Its resource version.
    pub version: Version,
    /// The text.
    pub json: Bytes,
    /// It is known to have neither `apiVersion` nor `kind`, like every body on the bus.
    pub is_bare: bool,
}

#[derive(Deserialize, Serialize)]
struct Envelope<Metadata> {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    namespace: String,
    name: String,
    resource_version: String,
}

impl Document {
    /// Reads an object that the API server returned.
    pub fn parse(json: Bytes) -> serde_json::Result<Self> {
        let Envelope::<Identity> { metadata } = serde_json::from_slice(&json)?;
        Ok(Self {
            name: ObjectName::new(&metadata.namespace, &metadata.name),
            version: Version::from(metadata.resource_version),
            json,
            is_bare: false,
        })
    }
}

/// The metadata, less the two fields that can hold a copy of a Secret or name its keys. Text that
/// is no object becomes nothing, which the indexer refuses.
pub(crate) fn public_metadata(json: &[u8]) -> Bytes {
    let stripped =
        serde_json::from_slice(json).and_then(|mut it: Envelope<BTreeMap<String, &RawValue>>| {
            it.metadata.remove("annotations");
            it.metadata.remove("managedFields");
            serde_json::to_vec(&it)
        });
    stripped.unwrap_or_default().into()
}
