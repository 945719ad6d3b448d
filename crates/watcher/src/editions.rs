//! Noticing content that changes under one resource version or generation. No I/O.

use std::{num::NonZeroU64, sync::Arc};

use knockon_core::{Body, Digest, Edition, Fields, Object};
use serde::Deserialize;
use serde_json::value::RawValue;

/// What an object last held.
///
/// The digest of a part is `None` if the bus does not carry that part. It is then not compared, so a
/// declaration that asks for more or less of each object changes no edition.
pub(crate) struct Content {
    /// Identifies the object and its resource version.
    version: NonZeroU64,
    /// Identifies the object and its generation, if it has one.
    generation: Part,
    metadata: Part,
    /// Everything but `metadata` and `status`.
    spec: Part,
    status: Part,
    edition: Edition,
}

/// Half the size of an `Option<Digest>`.
type Part = Option<NonZeroU64>;

fn part(digest: Digest) -> NonZeroU64 {
    NonZeroU64::new(digest.0).unwrap_or(NonZeroU64::MAX)
}

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(borrow)]
    annotations: Option<&'a RawValue>,
}

impl Content {
    /// Gives the next state of an object its edition.
    pub fn number(object: &mut Arc<Object>, old: Option<&Self>) -> Self {
        let mut new = Self::of(object);
        new.edition = old.map(|old| new.edition_after(old)).unwrap_or_default();
        if object.edition != new.edition {
            Arc::make_mut(object).edition = new.edition;
        }
        new
    }

    /// Of an object that has its edition.
    pub fn of(object: &Object) -> Self {
        let json = object.json().unwrap_or_default();
        let mut fields: Fields<'_> = serde_json::from_slice(&json).unwrap_or_default();
        let digest = |raw: Option<&RawValue>| Digest::of(raw.map_or("", RawValue::get));
        // The order of its other fields depends on whether the whole object was asked for.
        let metadata = fields.remove("metadata").and_then(|raw| {
            let Metadata { annotations } = serde_json::from_str(raw.get()).ok()?;
            let labels = object.labels.iter();
            let digest = digest(annotations)
                .set(labels.map(|(key, value)| Digest::of(key).text(value)))
                .set(object.relations.finalizers().iter().map(Digest::of))
                .set(object.relations.owners().iter().map(Digest::of));
            Some(
                digest
                    .number(object.generation)
                    .number(object.terminating.into()),
            )
        });
        let status = digest(fields.remove("status"));
        let spec = fields
            .iter()
            .map(|(key, raw)| Digest::of(key.as_str()).text(raw.get()));
        let (incarnation, is_whole) = (object.incarnation(), matches!(object.body, Body::Full(_)));
        Self {
            version: part(incarnation.version(&object.version)),
            generation: (object.generation > 0)
                .then(|| part(incarnation.number(object.generation))),
            metadata: metadata.map(part),
            spec: is_whole.then(|| part(spec.sum())),
            status: is_whole.then(|| part(status)),
            edition: object.edition,
        }
    }

    fn edition_after(&self, old: &Self) -> Edition {
        let differ = |a: Part, b: Part| a.zip(b).is_some_and(|(a, b)| a != b);
        let spec = differ(self.spec, old.spec);
        let any = spec || differ(self.status, old.status) || differ(self.metadata, old.metadata);
        let mut edition = Edition::default();
        if self.version == old.version {
            edition.of_version = old.edition.of_version.wrapping_add(any.into());
        }
        if self.generation.is_some() && self.generation == old.generation {
            edition.of_generation = old.edition.of_generation.wrapping_add(spec.into());
        }
        edition
    }
}

#[cfg(test)]
mod tests {
    use knockon_core::{Detail, Projection, TypeKey, View};
    use serde_json::{Value, json};

    use super::*;

    fn thing(version: &str, generation: u64, spec: u8, status: u8) -> Value {
        let metadata = json!({
            "name": "a", "resourceVersion": version, "generation": generation,
            "managedFields": [{"manager": "m"}],
        });
        json!({"metadata": metadata, "spec": spec, "status": status})
    }

    fn project(json: &Value, detail: Detail) -> Arc<Object> {
        let mut view = View::unrestricted(&TypeKey::local("g", "v1", "things"));
        view.detail = detail;
        let json = json.to_string();
        let projection = Projection::new(&view, json.as_bytes()).unwrap();
        Arc::new(projection.into_object(|_| true).unwrap())
    }

    /// Each state's edition. A new watcher takes over at every step, and must count the same.
    fn editions(states: impl IntoIterator<Item = Arc<Object>>) -> Vec<(u32, u32)> {
        let (mut steady, mut restarted) = (None, None);
        let number = |mut object: Arc<Object>| {
            let mut other = object.clone();
            steady = Some(Content::number(&mut object, steady.as_ref()));
            Content::number(&mut other, restarted.as_ref());
            assert_eq!(other, object);
            restarted = Some(Content::of(&object));
            let edition = object.edition;
            (edition.of_version, edition.of_generation)
        };
        states.into_iter().map(number).collect()
    }

    #[test]
    fn an_edition_counts_what_the_version_and_the_generation_miss() {
        let (states, expected): (Vec<_>, Vec<_>) = [
            (thing("1", 1, 0, 0), (0, 0)),
            (thing("1", 1, 0, 0), (0, 0)),
            (thing("1", 1, 1, 0), (1, 1)),
            (thing("1", 1, 1, 1), (2, 1)),
            (thing("2", 1, 1, 2), (0, 1)),
            // A default that is first seen together with a write of the status.
            (thing("3", 1, 2, 3), (0, 2)),
            (thing("4", 2, 3, 3), (0, 0)),
        ]
        .into_iter()
        .unzip();
        let states = states.iter().map(|it| project(it, Detail::Full));
        assert_eq!(editions(states), expected);
    }

    #[test]
    fn without_versions_every_change_counts() {
        let mut labelled = thing("", 0, 1, 0);
        labelled["metadata"]["labels"] = json!({"a": "b"});
        let states = [thing("", 0, 0, 0), thing("", 0, 1, 0), labelled];
        let states = states.iter().map(|it| project(it, Detail::Full));
        assert_eq!(editions(states), [(0, 0), (1, 0), (2, 0)]);
    }

    #[test]
    fn publishing_more_or_less_of_an_object_is_no_change() {
        use Detail::{Full, Metadata, WithManagedFields};
        let details = [Full, WithManagedFields, Metadata, Full];
        let states = details.map(|detail| project(&thing("1", 1, 0, 0), detail));
        assert_eq!(editions(states), [(0, 0); 4]);
    }
}
