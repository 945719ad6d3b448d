//! `knockon history`.

use knockon_api::explain::{Cause, Entry, History, Outcome, Write};

use super::{HIDDEN_ERROR, PARTIAL, cause, outcome, past_tense, span, status::shorten};
use crate::{
    kinds::Kinds,
    text::{BAD, FAINT, PLAIN, Page, Text},
};

const WRITES_PER_LINE: usize = 3;
const TIME: &str = "%Y-%m-%d %H:%M:%S";

pub(crate) fn history(history: &History, kinds: &Kinds) -> Page {
    let mut entries: Vec<_> = history.entries.iter().chain(&history.cascade).collect();
    // A run can end after the one that its write woke.
    entries.sort_by_key(|it| it.run.started_at);
    let has_other_primaries = entries.iter().any(|it| it.primary.object != history.object);
    let row = |alike: &[&Entry]| {
        let (first, Entry { primary, run, .. }) = (alike[0], alike[alike.len() - 1]);
        let namespace = &history.object.namespace;
        let mut why = Text::plain(cause(&run.cause, namespace, kinds));
        if alike.len() > 1 {
            let (count, since) = (alike.len(), first.run.started_at.strftime(TIME));
            why = why.and(FAINT, format_args!(" ({count} runs since {since})"));
        }
        let name = has_other_primaries.then(|| kinds.name_from(namespace, &primary.object));
        let error = run.error.as_deref().unwrap_or(HIDDEN_ERROR);
        let error = (run.outcome != Outcome::Succeeded).then(|| shorten(error));
        [
            Text::new(FAINT, run.started_at.strftime(TIME)),
            Text::plain(name.unwrap_or_default()),
            Text::plain(&primary.operator),
            outcome(run.outcome),
            Text::plain(span(run.started_at, run.ended_at)),
            why,
            writes(&run.writes, history, kinds),
            Text::new(BAD, error.unwrap_or_default()),
        ]
    };
    let rows: Vec<_> = entries.chunk_by(|a, b| repeats(a, b)).map(row).collect();
    let mut page = Page::default();
    if rows.is_empty() {
        let name = kinds.name_from("", &history.object);
        page.line(Text::plain(format_args!(
            "No run on record reconciled or wrote {name}."
        )));
    }
    page.table(
        [
            "UTC", "PRIMARY", "OPERATOR", "OUTCOME", "TOOK", "CAUSE", "WROTE", "ERROR",
        ],
        &rows,
    );
    let notes = [
        (
            history.truncated,
            "There are more runs. Idle ones were left out first, and then the oldest.",
        ),
        (
            !history.recording,
            "Runs are not being recorded: --history-mib is 0, or NATS has no room. See the watcher's log.",
        ),
        (history.partial, PARTIAL),
    ];
    for (_, note) in notes.into_iter().filter(|it| it.0) {
        page.footnote(note);
    }
    page
}

/// Whether two runs of a timer or a backoff share a line, because they came to the same.
fn repeats(a: &Entry, b: &Entry) -> bool {
    let (first, second) = (&a.run, &b.run);
    a.primary == b.primary
        && matches!(first.cause, Cause::Timer | Cause::Retry)
        && (&first.cause, first.outcome, &first.error)
            == (&second.cause, second.outcome, &second.error)
        && first.writes.is_empty()
        && second.writes.is_empty()
}

/// The object that was asked about comes first.
fn writes(writes: &[Write], history: &History, kinds: &Kinds) -> Text {
    let mut distinct: Vec<&Write> = Vec::new();
    for write in writes {
        if !distinct
            .iter()
            .any(|it| (&it.object, it.action) == (&write.object, write.action))
        {
            distinct.push(write);
        }
    }
    distinct.sort_by_key(|it| it.object != history.object);
    let mut text = Text::default();
    for (position, write) in distinct.iter().take(WRITES_PER_LINE).enumerate() {
        text = text
            .and(PLAIN, if position > 0 { ", " } else { "" })
            .and(
                PLAIN,
                kinds.name_from(&history.object.namespace, &write.object),
            )
            .and(FAINT, format_args!(" ({})", past_tense(write.action)));
    }
    match distinct.len().saturating_sub(WRITES_PER_LINE) {
        0 if distinct.is_empty() && !history.partial => Text::new(FAINT, "nothing"),
        0 => text,
        more => text.and(FAINT, format_args!(" and {more} more")),
    }
}
