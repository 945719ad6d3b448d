//! Answers as people read them.

mod diagram;
mod graph;
mod history;
mod impact;
mod pause;
mod runs;
mod status;
#[cfg(test)]
mod tests;
mod why;

use k8s_openapi::jiff::Timestamp;

pub(crate) use self::{
    diagram::{dot, mermaid},
    graph::{omissions, tree},
    history::history,
    impact::impact,
    pause::pause_changes,
    runs::{RunLog, triggered},
    status::status,
    why::why,
};
use knockon_api::explain::{Action, Cause, Fight, Outcome, Writer};

use crate::{
    kinds::Kinds,
    text::{BAD, GOOD, Text, WARNING},
};

const PARTIAL: &str = "This leaves out what you may not list.";
const HIDDEN_ERROR: &str = "(hidden: the run used objects that you may not list)";

/// The time from `start` to `end`, in the largest unit of which there are two.
fn span(start: Timestamp, end: Timestamp) -> String {
    let millis = (end.as_millisecond() - start.as_millisecond()).max(0);
    let units = [
        (86_400_000, "d"),
        (3_600_000, "h"),
        (60_000, "m"),
        (1000, "s"),
    ];
    let fitting = units.into_iter().find(|(size, _)| millis >= 2 * size);
    let (size, unit) = fitting.unwrap_or((1, "ms"));
    format!("{}{unit}", millis / size)
}

/// `namespace` is the primary's.
fn cause(cause: &Cause, namespace: &str, kinds: &Kinds) -> String {
    match cause {
        Cause::New => "first run".into(),
        Cause::Changed {
            object,
            action,
            writer,
            managers,
        } => {
            let change = format!(
                "{} {}",
                kinds.name_from(namespace, object),
                past_tense(*action)
            );
            match writer {
                Some(writer) => format!("{change} by {}", writer_name(writer, namespace, kinds)),
                None if managers.is_empty() => change,
                None => format!("{change} by {}", managers.join(" or ")),
            }
        }
        Cause::TypeChanged { type_ } => format!("a change to {}", kinds.plural(type_)),
        Cause::Hidden => "a change to something that you may not list".into(),
        Cause::Triggered { by, reason } if reason.is_empty() => format!("triggered by {by}"),
        Cause::Triggered { by, reason } => format!("triggered by {by}: {reason}"),
        Cause::Timer => "timer".into(),
        Cause::Retry => "retry".into(),
        Cause::Lapsed => "the run before never ended".into(),
        Cause::Revision => "a new revision of the operator".into(),
    }
}

fn past_tense(action: Action) -> &'static str {
    match action {
        Action::Changed => "changed",
        Action::Created => "created",
        Action::Updated => "updated",
        Action::Deleted => "deleted",
    }
}

fn outcome(outcome: Outcome) -> Text {
    match outcome {
        Outcome::Succeeded => Text::new(GOOD, "succeeded"),
        Outcome::Conflicted => Text::new(WARNING, "conflicted"),
        Outcome::Failed => Text::new(BAD, "failed"),
    }
}

fn writer_name(writer: &Writer, namespace: &str, kinds: &Kinds) -> String {
    match &writer.primary {
        Some(primary) => format!(
            "{} ({})",
            writer.operator,
            kinds.name_from(namespace, primary)
        ),
        None => writer.operator.clone(),
    }
}

fn writer_names(fight: &Fight, namespace: &str, kinds: &Kinds) -> String {
    let names = fight
        .between
        .iter()
        .map(|it| writer_name(it, namespace, kinds));
    names.collect::<Vec<_>>().join(" and ")
}

/// The words that narrow a list to a value in a field index, with a space in front.
fn having(path: &str, value: &str) -> String {
    format!(" where {path} is {value:?}")
}

/// The words that narrow a list to a selector, with a space in front.
fn with(selector: &str) -> String {
    if selector.is_empty() {
        String::new()
    } else {
        format!(" with {selector}")
    }
}
