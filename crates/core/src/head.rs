//! The start of an object's JSON, which is made from its facts so that its body need not repeat them.

use std::io;

use serde::{Serialize, Serializer as _};

use crate::{Body, Fields, Labels, Object, Uid, Version, decompress_after, join};

const START: &[u8] = br#"{"metadata":"#;

#[derive(Serialize)]
#[serde(untagged)]
enum Fact<'a> {
    Text(&'a str),
    Texts(&'a [String]),
    Number(u64),
    Uid(&'a Uid),
    Version(&'a Version),
    Labels(&'a Labels),
}

impl Object {
    /// Stored bodies lack exactly these fields of `metadata`, so none may be dropped. An empty one
    /// stays in the body, as it was written.
    fn facts_in_head(&self) -> impl Iterator<Item = (&'static str, Fact<'_>)> {
        let (name, version, finalizers) = (&self.name, &self.version, self.relations.finalizers());
        [
            ("name", Fact::Text(&name.name), name.name.is_empty()),
            (
                "namespace",
                Fact::Text(&name.namespace),
                name.namespace.is_empty(),
            ),
            ("uid", Fact::Uid(&self.uid), self.uid == Uid::default()),
            (
                "resourceVersion",
                Fact::Version(version),
                version.is_empty(),
            ),
            (
                "generation",
                Fact::Number(self.generation),
                self.generation == 0,
            ),
            (
                "labels",
                Fact::Labels(&self.labels),
                self.labels == Labels::default(),
            ),
            ("finalizers", Fact::Texts(finalizers), finalizers.is_empty()),
        ]
        .into_iter()
        .filter_map(|(field, fact, is_empty)| (!is_empty).then_some((field, fact)))
    }

    /// The text that goes before its body; empty if the body has it all.
    pub fn head(&self) -> Vec<u8> {
        if !self.headless || self.body == Body::Absent {
            return Vec::new();
        }
        let mut head = Vec::with_capacity(256);
        head.extend(START);
        // Neither these values nor a vector can make it fail.
        let _ = serde_json::Serializer::new(&mut head).collect_map(self.facts_in_head());
        // The body goes on within `metadata`.
        head.pop();
        head
    }

    /// What follows the head in the JSON of an object with these facts.
    pub(crate) fn tail(
        &self,
        mut metadata: Fields<'_>,
        others: &Fields<'_>,
    ) -> io::Result<Vec<u8>> {
        let mut has_facts = false;
        for (field, _) in self.facts_in_head() {
            has_facts = true;
            metadata.remove(field);
        }
        let inner: &[u8] = if has_facts && !metadata.is_empty() {
            b","
        } else {
            b""
        };
        let outer: &[u8] = if others.is_empty() { b"" } else { b"," };
        // Each goes in without its opening brace.
        Ok([inner, &join(&metadata)?[1..], outer, &join(others)?[1..]].concat())
    }

    /// As much of its JSON as the bus carries; empty if that is nothing.
    pub fn json(&self) -> io::Result<Vec<u8>> {
        match &self.body {
            Body::Absent => Ok(Vec::new()),
            Body::Metadata(body) | Body::Full(body) => decompress_after(&self.head(), body),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Projection, TypeKey, View, compress};

    fn parsed(object: &Object) -> Value {
        serde_json::from_slice(&object.json().unwrap()).unwrap()
    }

    #[test]
    fn an_object_comes_back_as_it_was_and_its_body_repeats_no_fact() {
        let view = View::unrestricted(&TypeKey::local("g", "v1", "things"));
        let facts = json!({
            "name": "fact \"\u{e9}", "namespace": "fact", "uid": "fact", "resourceVersion": "007",
            "generation": 3, "labels": {"fact": "", "b": "\n"}, "finalizers": ["fact", "a"],
        });
        let empty = json!({"name": "", "generation": 0, "labels": {}, "finalizers": null});
        let both = json!({"name": "fact", "annotations": {"a": "b"}});
        for metadata in [facts, empty, both, json!({})] {
            let alone = json!({"metadata": metadata});
            for whole in [json!({"metadata": metadata, "a": 1, "z": {}}), alone] {
                let text = whole.to_string();
                let projection = Projection::new(&view, text.as_bytes()).unwrap();
                let object = projection.into_object(|_| true).unwrap();
                assert_eq!(parsed(&object), whole);
                let tail = decompress_after(b"", object.body.compressed()).unwrap();
                assert!(!String::from_utf8(tail).unwrap().contains("fact"));
            }
        }
    }

    #[test]
    fn the_fingerprint_covers_what_the_body_leaves_out() {
        let view = View::unrestricted(&TypeKey::local("g", "v1", "things"));
        let fingerprint = |label: &str, finalizers: [&str; 2]| {
            let text = json!({"metadata": {"labels": {"a": label}, "finalizers": finalizers}});
            let text = text.to_string();
            let projection = Projection::new(&view, text.as_bytes()).unwrap();
            projection.into_object(|_| true).unwrap().fingerprint()
        };
        assert_ne!(fingerprint("1", ["a", "b"]), fingerprint("2", ["a", "b"]));
        assert_ne!(fingerprint("1", ["a", "b"]), fingerprint("1", ["b", "a"]));
    }

    #[test]
    fn a_body_that_was_stored_with_its_head_opens() {
        let whole = json!({"metadata": {"uid": "u"}, "spec": 1});
        let object = Object {
            uid: "u".into(),
            body: Body::Full(compress(whole.to_string().as_bytes()).unwrap()),
            ..Object::default()
        };
        assert_eq!(parsed(&object), whole);
    }
}
