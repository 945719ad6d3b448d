//! Reading an operator's YAML files.

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

/// For files that hold no object, since the error can quote them.
pub(super) fn parse<T: DeserializeOwned>(yaml: &[u8]) -> Result<T> {
    serde_saphyr::from_slice(yaml).map_err(|error| anyhow!("{}", error.without_snippet()))
}
