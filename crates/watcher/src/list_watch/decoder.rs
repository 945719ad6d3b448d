//! From the API server's JSON to what a plan wants published.

use std::sync::Arc;

use knockon_core::{Action, Object, Origin, Projection, Split, Version, View};
use knockon_kube::ApiError;
use kube::core::Status;
use serde::Deserialize;

use super::api::Line;
use crate::event::Event;

/// Whether an object is small enough to publish.
pub(crate) type SizeCheck = Box<dyn Fn(&Object) -> bool + Send + Sync>;

pub(super) struct Decoder {
    pub view: View,
    pub fits: SizeCheck,
}

#[derive(Deserialize)]
struct WatchEvent<'a, T> {
    r#type: &'a str,
    object: T,
}

impl Decoder {
    /// One item of a list, if it passes a filter.
    pub fn item(&self, json: &[u8]) -> Option<Object> {
        let projection = Projection::new(&self.view, json).map_err(ApiError::from);
        projection
            .and_then(|it| self.admit(it))
            .unwrap_or_else(|_| {
                tracing::warn!("skipping an object without valid metadata");
                None
            })
    }

    /// One line of a watch.
    pub fn interpret(&self, line: &Line) -> Result<(Version, Event), ApiError> {
        let WatchEvent::<Split<'_>> { r#type, object } = serde_json::from_str(&line.json)?;
        if r#type == "ERROR" {
            let WatchEvent::<Status> { object, .. } = serde_json::from_str(&line.json)?;
            return Err(ApiError::Status(object.boxed()));
        }
        let projection = Projection::of(&self.view, object)?;
        let facts = projection.facts();
        let (version, name) = (facts.version.clone(), facts.name.clone());
        let action = match r#type {
            "BOOKMARK" => return Ok((version.clone(), Event::Advanced(version))),
            "ADDED" => Action::Created,
            "DELETED" => Action::Deleted,
            _ => Action::Updated,
        };
        let mut origin = Origin {
            action,
            seen_at: line.seen_at,
            ..Origin::default()
        };
        // Neither a deletion nor a `deletionTimestamp` is recorded in `managedFields`.
        if action != Action::Deleted && !facts.terminating && self.passes_a_filter(facts) {
            origin.managers = projection.latest_managers();
        }
        let object = match action {
            Action::Deleted => None,
            _ => self.admit(projection)?.map(Arc::new),
        };
        Ok((
            version.clone(),
            Event::Changed(version, name, object, origin),
        ))
    }

    fn passes_a_filter(&self, facts: &Object) -> bool {
        self.view.filters.iter().any(|filter| filter.admits(facts))
    }

    /// The object to publish, if it passes a filter.
    fn admit(&self, projection: Projection<'_>) -> Result<Option<Object>, ApiError> {
        if !self.passes_a_filter(projection.facts()) {
            return Ok(None);
        }
        let object = projection.into_object(&self.fits);
        object.map(Some).map_err(|_| ApiError::Malformed)
    }
}
