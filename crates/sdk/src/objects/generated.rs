//! Finding objects by their `generateName`.

use knockon_core::Query;

use super::Objects;
use crate::{Error, Input, Object};

impl<K> Input<K> {
    /// Lets [`Objects::generated`] find these objects. The kind's inputs can have no other paths.
    pub fn by_generate_name(self) -> Self {
        self.naming_primaries_at("$.metadata.generateName")
    }
}

impl<K: Object> Objects<K> {
    /// The objects whose `generateName` is `prefix`, sorted by name. No other object of the kind wakes
    /// the primary. The input must be declared [`by_generate_name`](Input::by_generate_name).
    pub async fn generated(&self, prefix: &str) -> Result<Vec<K>, Error> {
        // The index already links an object to the name at a declared path.
        let primary = self.locate(None, prefix)?;
        let query = Query::Referrers {
            primary,
            uid: "".into(),
        };
        self.whole(&query).await
    }
}
