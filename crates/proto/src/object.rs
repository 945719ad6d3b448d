//! Conversions for `object.proto`.

use knockon_core::{
    Body, Digest, Edition, Link, Object, ObjectName, Query, Relations, Requirement, RunKey,
    Selector, Test, TypeKey, Version, shared,
};

use crate::{
    Malformed, boxed, or_empty,
    v1::{self, query::Question, requirement},
};

impl From<&TypeKey> for v1::TypeKey {
    fn from(key: &TypeKey) -> Self {
        Self {
            cluster: key.cluster.as_ref().into(),
            group: key.group.as_ref().into(),
            version: key.version.as_ref().into(),
            resource: key.resource.as_ref().into(),
        }
    }
}

impl From<v1::TypeKey> for TypeKey {
    fn from(key: v1::TypeKey) -> Self {
        Self::new(&key.cluster, &key.group, &key.version, &key.resource)
    }
}

impl From<&ObjectName> for v1::ObjectName {
    fn from(name: &ObjectName) -> Self {
        Self {
            namespace: name.namespace.as_ref().into(),
            name: name.name.as_ref().into(),
        }
    }
}

impl From<v1::ObjectName> for ObjectName {
    fn from(name: v1::ObjectName) -> Self {
        Self::new(&name.namespace, &name.name)
    }
}

impl From<&RunKey> for v1::RunKey {
    fn from(key: &RunKey) -> Self {
        Self {
            operator: key.operator.as_ref().into(),
            primary: Some((&key.primary).into()),
        }
    }
}

impl From<v1::RunKey> for RunKey {
    fn from(key: v1::RunKey) -> Self {
        Self {
            operator: shared(&key.operator),
            primary: or_empty(key.primary),
        }
    }
}

impl From<&Object> for v1::Object {
    fn from(object: &Object) -> Self {
        let link = |link: &Link| v1::Link {
            rule: link.rule.0,
            target: Some((&link.target).into()),
        };
        let label = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
        Self {
            name: Some((&object.name).into()),
            uid: object.uid.with_text(str::to_owned),
            resource_version: (&object.version).into(),
            generation: object.generation,
            version_edition: object.edition.of_version,
            generation_edition: object.edition.of_generation,
            terminating: object.terminating,
            labels: object.labels.iter().map(label).collect(),
            finalizers: object.relations.finalizers().to_vec(),
            owner_uids: object.relations.owners().to_vec(),
            links: object.relations.links().iter().map(link).collect(),
            opaque: object.opaque,
            headless: object.headless,
            body: match &object.body {
                Body::Absent => None,
                Body::Metadata(bytes) => Some(v1::object::Body::MetadataBody(bytes.clone().into())),
                Body::Full(bytes) => Some(v1::object::Body::FullBody(bytes.clone().into())),
            },
        }
    }
}

/// At least the length of an object's encoding, and little more. It builds no message.
pub fn encoded_size(object: &Object) -> usize {
    /// The tags, lengths and numbers of the fields that do not repeat.
    const FIXED: usize = 66;
    /// Those around one member of a list.
    const EACH: usize = 8;
    let name = |it: &ObjectName| it.namespace.len() + it.name.len();
    let labels = object
        .labels
        .iter()
        .map(|(key, value)| key.len() + value.len());
    let texts = object
        .relations
        .finalizers()
        .iter()
        .chain(object.relations.owners())
        .map(String::len);
    let links = object
        .relations
        .links()
        .iter()
        .map(|it| name(&it.target) + 2 * EACH);
    let members: usize = labels.chain(texts).chain(links).map(|it| it + EACH).sum();
    let identity =
        name(&object.name) + object.uid.with_text(str::len) + object.version.with_text(str::len);
    FIXED + identity + members + object.body.compressed().len()
}

impl From<v1::Object> for Object {
    fn from(object: v1::Object) -> Self {
        let link = |link: v1::Link| Link {
            rule: Digest(link.rule),
            target: or_empty(link.target),
        };
        Self {
            name: or_empty(object.name),
            uid: object.uid.into(),
            version: Version::from(object.resource_version),
            generation: object.generation,
            edition: Edition {
                of_version: object.version_edition,
                of_generation: object.generation_edition,
            },
            terminating: object.terminating,
            labels: object.labels.into_iter().collect(),
            relations: Relations::new(
                boxed(object.finalizers),
                boxed(object.owner_uids),
                boxed(object.links.into_iter().map(link).collect()),
            ),
            opaque: object.opaque,
            headless: object.headless,
            body: match object.body {
                None => Body::Absent,
                Some(v1::object::Body::MetadataBody(bytes)) => Body::Metadata(bytes[..].into()),
                Some(v1::object::Body::FullBody(bytes)) => Body::Full(bytes[..].into()),
            },
        }
    }
}

impl From<&Query> for v1::Query {
    fn from(query: &Query) -> Self {
        let question = match query {
            Query::Get(name) => Question::Get(name.into()),
            Query::List(it) => Question::List(v1::query::List {
                namespace: it.namespace.as_ref().into(),
                selector: it.selector.requirements().map(Into::into).collect(),
            }),
            Query::Referrers(it) => Question::Referrers(v1::query::Referrers {
                primary: Some((&it.primary).into()),
                uid: it.uid.as_ref().into(),
            }),
            Query::Indexed(it) => Question::Indexed(v1::query::Indexed {
                namespace: it.namespace.as_ref().into(),
                path: it.path.as_ref().into(),
                value: it.value.as_ref().into(),
            }),
            Query::Served => Question::Served(v1::query::Served {}),
            Query::Everything => Question::Everything(v1::query::Everything {}),
        };
        Self {
            question: Some(question),
        }
    }
}

impl TryFrom<v1::Query> for Query {
    type Error = Malformed;

    fn try_from(query: v1::Query) -> Result<Self, Malformed> {
        Ok(match query.question.ok_or(Malformed::Unknown("query"))? {
            Question::Get(name) => Self::Get(name.into()),
            Question::List(list) => {
                let requirements = list.selector.into_iter().map(Requirement::try_from);
                let selector = Selector::new(requirements.collect::<Result<Vec<_>, _>>()?)?;
                Self::list(&list.namespace, selector)
            }
            Question::Referrers(it) => Self::referrers(or_empty(it.primary), it.uid.into()),
            Question::Indexed(it) => Self::indexed(&it.namespace, &it.path, &it.value),
            Question::Served(_) => Self::Served,
            Question::Everything(_) => Self::Everything,
        })
    }
}

impl From<&Requirement> for v1::Requirement {
    fn from(requirement: &Requirement) -> Self {
        let test = match requirement.test {
            Test::In => requirement::Test::In,
            Test::NotIn => requirement::Test::NotIn,
            Test::Exists => requirement::Test::Exists,
            Test::DoesNotExist => requirement::Test::DoesNotExist,
        };
        Self {
            key: requirement.key.clone(),
            test: test.into(),
            values: requirement.values.iter().cloned().collect(),
        }
    }
}

impl TryFrom<v1::Requirement> for Requirement {
    type Error = Malformed;

    fn try_from(requirement: v1::Requirement) -> Result<Self, Malformed> {
        Ok(Self {
            test: match requirement.test() {
                requirement::Test::Unspecified => return Err(Malformed::Unknown("label test")),
                requirement::Test::In => Test::In,
                requirement::Test::NotIn => Test::NotIn,
                requirement::Test::Exists => Test::Exists,
                requirement::Test::DoesNotExist => Test::DoesNotExist,
            },
            key: requirement.key,
            values: requirement.values.into_iter().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn the_size_of_an_object_is_never_underestimated() {
        for (length, count) in [(0, 0), (1, 1), (63, 50), (317, 50), (16_000, 1)] {
            let text = |number: usize| format!("{number:0length$}");
            let link = |it| Link {
                rule: Digest(1),
                target: ObjectName::new(&text(it), &text(it)),
            };
            let object = Object {
                name: link(0).target,
                uid: text(0).into(),
                version: Version::from(text(0)),
                generation: u64::MAX,
                edition: Edition {
                    of_version: u32::MAX,
                    of_generation: u32::MAX,
                },
                terminating: true,
                opaque: true,
                headless: true,
                labels: (0..count).map(|it| (text(it), "v".repeat(63))).collect(),
                relations: Relations::new(
                    (0..count).map(text).collect(),
                    (0..count).map(text).collect(),
                    (0..count).map(link).collect(),
                ),
                body: Body::Full(vec![0; length * 100].into()),
            };
            let exact = v1::Object::from(&object).encoded_len();
            let size = encoded_size(&object);
            assert!(
                (exact..exact + exact / 10 + 66).contains(&size),
                "{size} for {exact}"
            );
        }
    }
}
