//! The built-in kinds of Kubernetes: their fields' numbers in protobuf, and their form in JSON.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::LazyLock};

use knockon_core::TypeKey;

/// If it were malformed, nothing would be known, and every watch would be in JSON.
pub(in crate::list_watch) static SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| Schema::parse(include_str!("kubernetes.schema")).unwrap_or_default());

#[derive(Default)]
pub(in crate::list_watch) struct Schema {
    /// The minor versions of Kubernetes whose JSON it describes.
    minors: Option<RangeInclusive<u32>>,
    /// By `apiVersion` and `kind`, each with its plural.
    kinds: BTreeMap<(&'static str, &'static str), (&'static str, MessageId)>,
    /// Each with its fields in the order of the JSON.
    messages: Vec<Vec<Field>>,
}

#[derive(Clone, Copy)]
pub(super) struct MessageId(usize);

pub(super) struct Field {
    pub number: u32,
    pub name: &'static str,
    pub shape: Shape,
    pub of: Type,
    /// If it is absent from the protobuf, the JSON has `null`. Otherwise it is absent there too.
    pub is_nullable: bool,
    /// The value, in JSON, that protobuf has and JSON leaves out.
    pub omitted: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    One,
    List,
    Map,
    /// In JSON, its fields stand among those of the message that holds it.
    Inline,
}

#[derive(Clone, Copy)]
pub(super) enum Type {
    Bool,
    Integer,
    String,
    Bytes,
    /// A list of strings in a message of its own.
    Strings,
    Time,
    MicroTime,
    Quantity,
    IntOrString,
    Json,
    Message(MessageId),
}

impl Schema {
    fn parse(text: &'static str) -> Option<Self> {
        let names = text.lines().filter_map(|it| it.strip_prefix("message "));
        let ids: BTreeMap<_, _> = names.zip((0..).map(MessageId)).collect();
        let mut schema = Self::default();
        for line in text.lines().filter(|it| !it.starts_with('#')) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["minors", oldest, newest] => {
                    schema.minors = Some(oldest.parse().ok()?..=newest.parse().ok()?);
                }
                ["kind", api_version, kind, resource, message] => {
                    let message = *ids.get(message)?;
                    schema
                        .kinds
                        .insert((api_version, kind), (resource, message));
                }
                ["message", _] => schema.messages.push(Vec::new()),
                [number, name, shape, of, ref rest @ ..] => {
                    schema.messages.last_mut()?.push(Field {
                        number: number.parse().ok()?,
                        name,
                        shape: Shape::named(shape)?,
                        of: Type::named(of).or_else(|| ids.get(of).copied().map(Type::Message))?,
                        is_nullable: rest == ["nullable"],
                        omitted: rest
                            .strip_prefix(&["omit"])
                            .and_then(|it| it.first().copied()),
                    });
                }
                _ => return None,
            }
        }
        schema.messages.iter_mut().for_each(Vec::shrink_to_fit);
        Some(schema)
    }

    pub fn has(&self, type_key: &TypeKey) -> bool {
        self.kinds.iter().any(|((api_version, _), (resource, _))| {
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            [group, version, resource] == [&*type_key.group, &type_key.version, &type_key.resource]
        })
    }

    /// Whether this minor version of Kubernetes writes the same JSON.
    pub fn describes(&self, minor: u32) -> bool {
        self.minors.as_ref().is_some_and(|it| it.contains(&minor))
    }

    pub(super) fn kind(&self, api_version: &str, kind: &str) -> Option<MessageId> {
        let kinds: &BTreeMap<(&str, &str), _> = &self.kinds;
        kinds.get(&(api_version, kind)).map(|(_, message)| *message)
    }

    pub(super) fn fields(&self, message: MessageId) -> &[Field] {
        &self.messages[message.0]
    }
}

impl Shape {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "one" => Self::One,
            "list" => Self::List,
            "map" => Self::Map,
            "inline" => Self::Inline,
            _ => return None,
        })
    }
}

impl Type {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Bool,
            "integer" => Self::Integer,
            "string" => Self::String,
            "bytes" => Self::Bytes,
            "strings" => Self::Strings,
            "time" => Self::Time,
            "microTime" => Self::MicroTime,
            "quantity" => Self::Quantity,
            "intOrString" => Self::IntOrString,
            "json" => Self::Json,
            _ => return None,
        })
    }
}
