//! `knockon watch` and `knockon trigger`.

use std::collections::BTreeSet;

use super::{HIDDEN_ERROR, cause, outcome, span};
use knockon_api::explain::{Outcome, Primary, Run, Triggered};

use crate::{
    kinds::Kinds,
    text::{BAD, Columns, FAINT, Page, STRONG, Text},
};

/// Each heading, and a width that most values fit in, since later rows are not known yet.
const COLUMNS: [(&str, usize); 7] = [
    ("UTC", 8),
    ("PRIMARY", 20),
    ("NAMESPACE", 12),
    ("OPERATOR", 10),
    ("OUTCOME", 10),
    ("TOOK", 6),
    ("CAUSE", 0),
];

/// A table that is printed row by row.
pub(crate) struct RunLog<'a> {
    columns: Columns,
    kinds: &'a Kinds,
}

impl<'a> RunLog<'a> {
    pub fn new(kinds: &'a Kinds) -> Self {
        Self {
            columns: Columns(COLUMNS.map(|(_, width)| width).into()),
            kinds,
        }
    }

    pub fn headings(&self) -> Text {
        self.columns
            .line(&COLUMNS.map(|(heading, _)| Text::new(STRONG, heading)))
    }

    pub fn line(&mut self, primary: &Primary, run: &Run) -> Text {
        let namespace = &primary.object.namespace;
        let mut cause = Text::plain(cause(&run.cause, namespace, self.kinds));
        if run.outcome == Outcome::Failed {
            let error = run.error.as_deref().unwrap_or(HIDDEN_ERROR);
            cause = cause.and(BAD, format_args!("; error: {error}"));
        }
        let row = [
            Text::new(FAINT, run.ended_at.strftime("%H:%M:%S")),
            Text::plain(self.kinds.name(&primary.object)),
            Text::plain(namespace),
            Text::plain(&primary.operator),
            outcome(run.outcome),
            Text::plain(span(run.started_at, run.ended_at)),
            cause,
        ];
        self.columns.fit(&row);
        self.columns.line(&row)
    }
}

/// `namespace` is the one that was asked about, or empty for all.
pub(crate) fn triggered(triggered: &Triggered, namespace: &str, kinds: &Kinds) -> Page {
    let mut page = Page::default();
    if triggered.primaries.is_empty() {
        page.line(Text::plain("No primary matches."));
    }
    let paused: BTreeSet<_> = triggered.paused.iter().collect();
    for primary @ Primary { operator, object } in &triggered.primaries {
        let wait = if paused.contains(primary) {
            "; it runs once it is resumed"
        } else {
            ""
        };
        page.line(Text::plain(format_args!(
            "{} triggered ({operator}){wait}",
            kinds.name_from(namespace, object)
        )));
    }
    page
}
