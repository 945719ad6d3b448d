//! `knockon status`.

use knockon_core::spec::{InputState, InputStatus};

use super::{HIDDEN_ERROR, PARTIAL, pause, span, writer_names};
use knockon_api::explain::{Failure, Operator, State, Status, Troubled, Type};

use crate::{
    kinds::Kinds,
    text::{BAD, FAINT, GOOD, PLAIN, Page, Text, WARNING},
};

/// How many characters of an error fit in a table. `why` has the rest.
const ERROR_LENGTH: usize = 120;

/// Without `all_inputs`, only those that hold an operator up are listed.
pub(crate) fn status(status: &Status, kinds: &Kinds, all_inputs: bool) -> Page {
    let mut page = Page::default();
    if status.operators.is_empty() {
        page.line(Text::plain("No operators found."));
    }
    let rows: Vec<_> = status
        .operators
        .iter()
        .map(|it| summary(it, kinds))
        .collect();
    page.table(
        [
            "OPERATOR",
            "RECONCILES",
            "STATUS",
            "REPLICAS",
            "INPUTS",
            "PRIMARIES",
            "RUNNING",
            "BACKLOG",
            "FAILING",
        ],
        &rows,
    );
    pause::table(&mut page, status, kinds);
    troubles(&mut page, status, kinds);
    inputs(&mut page, status, kinds, all_inputs);
    failures(&mut page, status, kinds);
    let fights = status.fights.iter().map(|fight| {
        let namespace = &fight.object.namespace;
        let writers = Text::plain(writer_names(fight, namespace, kinds));
        [
            Text::new(BAD, kinds.name(&fight.object)),
            Text::plain(namespace),
            writers,
        ]
    });
    page.table(
        ["FOUGHT OVER", "NAMESPACE", "BY"],
        &fights.collect::<Vec<_>>(),
    );
    if status.partial {
        page.footnote(PARTIAL);
    }
    page
}

fn summary(operator: &Operator, kinds: &Kinds) -> [Text; 9] {
    let count = |count, alarming| Text::new(if alarming { BAD } else { PLAIN }, count);
    let declaration = operator.declaration.as_ref();
    let inputs = declaration.map(|it| {
        let is_synced = |input: &&InputStatus| input.state == InputState::Synced;
        format!(
            "{}/{}",
            it.inputs.iter().filter(is_synced).count(),
            it.inputs.len()
        )
    });
    [
        Text::plain(&operator.name),
        match &operator.primary_type {
            Some(type_) => Text::plain(kinds.plural(type_)),
            None => Text::new(FAINT, "<none>"),
        },
        if operator.ready && operator.pauses.iter().any(|it| it.object.is_none()) {
            Text::new(WARNING, "Paused")
        } else if operator.ready {
            Text::new(GOOD, "Ready")
        } else {
            Text::new(BAD, declaration.map_or("NotReady", |it| &it.reason))
        },
        count(operator.replicas, operator.replicas == 0),
        Text::plain(inputs.unwrap_or_default()),
        Text::plain(operator.primaries),
        Text::plain(operator.running),
        Text::plain(operator.backlog),
        count(operator.failing, operator.failing > 0),
    ]
}

fn troubles(page: &mut Page, status: &Status, kinds: &Kinds) {
    let row = |operator: &Operator, it: &Troubled| {
        let first = it.first.as_ref().map(|first| kinds.name_from("", first));
        [
            Text::plain(&operator.name),
            Text::new(BAD, &it.trouble.reason),
            Text::plain(match (first, it.primaries) {
                (None, _) => "all".into(),
                (Some(first), ..=1) => first,
                (Some(first), count) => format!("{first} and {} more", count - 1),
            }),
            Text::plain(&it.trouble.message),
        ]
    };
    let rows: Vec<_> = status
        .operators
        .iter()
        .flat_map(|operator| operator.troubles.iter().map(|it| row(operator, it)))
        .collect();
    page.table(["IN TROUBLE", "REASON", "PRIMARIES", "MESSAGE"], &rows);
}

fn inputs(page: &mut Page, status: &Status, kinds: &Kinds, all: bool) {
    let (mut rows, mut faults) = (Vec::new(), Vec::new());
    for operator in &status.operators {
        let Some(declaration) = &operator.declaration else {
            continue;
        };
        for input in &declaration.inputs {
            let style = match input.state {
                InputState::Synced | InputState::NotServed if !all => continue,
                InputState::Synced => GOOD,
                InputState::NotServed | InputState::Pending => WARNING,
                _ => BAD,
            };
            let type_ = Type {
                cluster: input.cluster.clone(),
                group: input.group.clone(),
                resource: input.resource.clone(),
            };
            rows.push([
                Text::plain(kinds.plural(&type_)),
                Text::plain(&operator.name),
                Text::new(style, format_args!("{:?}", input.state)),
                Text::plain(&input.message),
            ]);
        }
        if !operator.ready && operator.troubles.is_empty() {
            faults.push([
                Text::plain(&operator.name),
                Text::plain(&declaration.message),
            ]);
        }
    }
    page.table(["NOT READY", "MESSAGE"], &faults);
    page.table(["INPUT", "OPERATOR", "STATE", "MESSAGE"], &rows);
}

fn failures(page: &mut Page, status: &Status, kinds: &Kinds) {
    let row = |operator: &Operator, failure: &Failure| {
        [
            Text::new(BAD, kinds.name(&failure.object)),
            Text::plain(&failure.object.namespace),
            Text::plain(&operator.name),
            Text::plain(failure.count),
            Text::plain(match &failure.state {
                State::Scheduled { at, .. } => format!("in {}", span(status.now, *at)),
                State::Running => "running".into(),
                State::Due { .. } => "due".into(),
                State::Blocked { .. } => "blocked".into(),
                State::Paused { .. } => "when resumed".into(),
                State::Idle => "on a change".into(),
                State::Released => "never".into(),
            }),
            Text::plain(shorten(failure.error.as_deref().unwrap_or(HIDDEN_ERROR))),
        ]
    };
    let rows: Vec<_> = status
        .operators
        .iter()
        .flat_map(|operator| operator.failures.iter().map(|it| row(operator, it)))
        .collect();
    page.table(
        [
            "FAILING",
            "NAMESPACE",
            "OPERATOR",
            "TIMES",
            "RETRY",
            "ERROR",
        ],
        &rows,
    );
    for operator in &status.operators {
        let more = operator.failing.saturating_sub(operator.failures.len());
        if more > 0 {
            page.line(Text::new(
                FAINT,
                format_args!("and {more} more of {}", operator.name),
            ));
        }
    }
}

pub(super) fn shorten(error: &str) -> String {
    let error = error.trim();
    let first_line = error.lines().next().unwrap_or_default();
    let mut short: String = first_line.chars().take(ERROR_LENGTH).collect();
    if short.len() < error.len() {
        short.push('…');
    }
    short
}
