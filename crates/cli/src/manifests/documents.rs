//! From a file's text to its objects. No error quotes a value, because the file may hold a Secret.

use anyhow::{Result, anyhow};
use serde_json::{Deserializer, Value};
use serde_saphyr::{
    DuplicateKeyPolicy, Error, MessageFormatter, UserMessageFormatter, budget::BudgetBreach,
};

/// Each level takes much of the parser's stack.
const MAX_DEPTH: usize = 64;
/// More than a file within the limit on size has, unless aliases multiply it.
const MAX_NODES: usize = 4_000_000;

/// The objects in YAML documents or in a stream of JSON objects, with lists replaced by their items.
pub(super) fn objects(text: &str) -> Result<Vec<Value>> {
    let documents = if text.trim_start().starts_with('{') {
        json_or_yaml(text)?
    } else {
        yaml(text)?
    };
    let mut objects = Vec::new();
    for document in documents {
        flatten(document, &mut objects);
    }
    Ok(objects)
}

/// YAML may begin with a brace too.
fn json_or_yaml(text: &str) -> Result<Vec<Value>> {
    let stream = Deserializer::from_str(text).into_iter();
    stream.collect::<Result<_, _>>().or_else(|error| {
        let is_yaml = text.lines().any(|line| line.starts_with("---"));
        yaml(text).map_err(|other| if is_yaml { other } else { anyhow!("{error}") })
    })
}

fn yaml(text: &str) -> Result<Vec<Value>> {
    // kubectl reads YAML 1.1, where `defaultMode: 0644` is octal, and lets a key be repeated.
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        emit_comments: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: MAX_NODES,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        let place = error
            .location()
            .map(|it| format!(" at line {} column {}", it.line(), it.column()));
        // Text that was copied from a web page has them, and they look like spaces.
        let hint = text.lines().position(|line| line.contains('\u{a0}'));
        let hint = hint.map(|index| format!("; line {} has a no-break space", index + 1));
        let [place, hint] = [place, hint].map(Option::unwrap_or_default);
        anyhow!("{}{place}{hint}", fault(&error))
    })
}

/// The parser's words, except where they name its settings or a value.
fn fault(error: &Error) -> String {
    match error.without_snippet() {
        Error::AliasError { error, .. } => fault(error),
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => format!("it is nested over {MAX_DEPTH} levels deep"),
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => {
            "it has too many values or aliases".to_owned()
        }
        Error::NonFiniteFloat { .. } => "a number is not finite; put it in quotes".to_owned(),
        Error::UnknownAnchor { .. } => {
            "an alias has no anchor; put a value that starts with * in quotes".to_owned()
        }
        Error::UnsupportedTag { .. } => {
            "a tag is unknown; put a value that starts with ! in quotes".to_owned()
        }
        Error::SerdeInvalidType { .. } | Error::SerdeInvalidValue { .. } => {
            "a key or value has no form in JSON".to_owned()
        }
        other => UserMessageFormatter.format_message(other).into_owned(),
    }
}

fn flatten(mut document: Value, objects: &mut Vec<Value>) {
    let kind = document["kind"].as_str().unwrap_or_default();
    let item_kind = kind.strip_suffix("List").map(str::to_owned);
    let items = match (&item_kind, document.get_mut("items")) {
        (Some(_), Some(Value::Array(items))) => std::mem::take(items),
        (Some(_), Some(Value::Null)) => return,
        _ => return objects.extend(Some(document).filter(|it| !it.is_null())),
    };
    for mut item in items {
        // The API server leaves the type out of the items of a `ConfigMapList`.
        if let Some(fields) = item.as_object_mut().filter(|it| !it.contains_key("kind")) {
            fields.insert("kind".to_owned(), item_kind.clone().into());
            fields.insert("apiVersion".to_owned(), document["apiVersion"].clone());
        }
        flatten(item, objects);
    }
}
