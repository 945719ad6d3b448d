//! Pauses, in `knockon pause`, `resume`, `status` and `why`.

use k8s_openapi::jiff::Timestamp;
use knockon_api::explain::{Pause, PauseChange, PauseChanges, Status};

use super::span;
use crate::{
    kinds::Kinds,
    text::{PLAIN, Page, Text, WARNING},
};

/// Who paused it, when and why.
pub(super) fn by(pause: &Pause, now: Timestamp) -> String {
    let ago = pause.since.map(|it| format!(" {} ago", age(it, now)));
    let colon = if pause.reason.is_empty() { "" } else { ": " };
    let Pause { by, reason, .. } = pause;
    format!("by {by}{}{colon}{reason}", ago.unwrap_or_default())
}

/// A pause's time is in whole seconds.
fn age(since: Timestamp, now: Timestamp) -> String {
    match now.as_second() - since.as_second() {
        seconds @ ..2 => format!("{}s", seconds.max(0)),
        _ => span(since, now),
    }
}

pub(super) fn table(page: &mut Page, status: &Status, kinds: &Kinds) {
    let mut rows = Vec::new();
    for operator in &status.operators {
        for pause in &operator.pauses {
            let object = pause.object.as_ref();
            rows.push([
                Text::new(WARNING, object.map_or("all".into(), |it| kinds.name(it))),
                Text::plain(object.map_or("", |it| &it.namespace)),
                Text::plain(&operator.name),
                Text::plain(&pause.by),
                Text::plain(
                    pause
                        .since
                        .map(|it| age(it, status.now))
                        .unwrap_or_default(),
                ),
                Text::plain(&pause.reason),
            ]);
        }
    }
    page.table(
        ["PAUSED", "NAMESPACE", "OPERATOR", "BY", "FOR", "REASON"],
        &rows,
    );
}

pub(crate) fn pause_changes(answer: &PauseChanges, resumed: bool, kinds: &Kinds) -> Page {
    let mut page = Page::default();
    for change in &answer.changes {
        let done = match (resumed, change.changed) {
            (false, true) => "paused",
            (false, false) => "is paused already",
            (true, true) => "resumed",
            (true, false) => "had no pause of its own",
        };
        let operator = &change.operator;
        let mut line = Text::plain(match &change.object {
            Some(object) => format!("{} {done} ({operator})", kinds.name(object)),
            None => format!("operator {operator} {done}"),
        });
        for remark in remarks(change, resumed, answer.now) {
            line = line.and(PLAIN, "; ").and(WARNING, remark);
        }
        page.line(line);
    }
    page
}

fn remarks(change: &PauseChange, resumed: bool, now: Timestamp) -> Vec<String> {
    if change.pending {
        return vec![
            "that is stored, but has not reached the indexers; see `knockon status`".into(),
        ];
    }
    let pauses = change.pauses.iter();
    let (own, others): (Vec<_>, Vec<_>) = pauses.partition(|it| it.object == change.object);
    let mut remarks = Vec::new();
    if !resumed && !change.changed {
        remarks.extend(own.iter().map(|it| by(it, now)));
    }
    remarks.extend(match (resumed, &change.object, &others[..]) {
        (false, ..) => match change.running {
            0 => None,
            1 => Some("a run that is under way will finish".into()),
            count => Some(format!("{count} runs that are under way will finish")),
        },
        (true, _, []) => None,
        (true, Some(_), [whole, ..]) => {
            Some(format!("the whole operator is paused {}", by(whole, now)))
        }
        (true, None, [_]) => Some("1 of its primaries is still paused".into()),
        (true, None, many) => Some(format!("{} of its primaries are still paused", many.len())),
    });
    remarks
}
