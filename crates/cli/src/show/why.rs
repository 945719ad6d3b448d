//! `knockon why`.

use k8s_openapi::jiff::Timestamp;

use super::{
    HIDDEN_ERROR, PARTIAL, cause, having, outcome, past_tense, pause, span, with, writer_names,
};
use knockon_api::explain::{
    Cause, Caveat, Explanation, ObjectRef, Outcome, Query, Read, Run, State, Why,
};

use crate::{
    kinds::Kinds,
    text::{BAD, FAINT, PLAIN, Page, STRONG, Text, WARNING},
};

const LINES_PER_FIELD: usize = 30;
const NAMES_PER_LINE: usize = 5;

pub(crate) fn why(why: &Why, kinds: &Kinds) -> Page {
    let mut page = Page::default();
    for explanation in &why.explanations {
        let mut form = Form {
            rows: Vec::new(),
            namespace: &explanation.primary.object.namespace,
            now: why.now,
            kinds,
        };
        form.fill(explanation);
        page.gap();
        page.rows(&form.rows);
    }
    if why.explanations.iter().any(|it| it.partial) {
        page.footnote(PARTIAL);
    }
    page
}

struct Form<'a> {
    rows: Vec<Vec<Text>>,
    namespace: &'a str,
    now: Timestamp,
    kinds: &'a Kinds,
}

impl Form<'_> {
    fn field(&mut self, mut label: &str, lines: impl IntoIterator<Item = Text>) {
        let mut lines: Vec<_> = lines.into_iter().collect();
        if lines.len() > LINES_PER_FIELD + 1 {
            let more = lines.split_off(LINES_PER_FIELD).len();
            lines.push(Text::new(
                FAINT,
                format_args!("and {more} more (-o json has all)"),
            ));
        }
        for line in lines {
            let label = Text::new(STRONG, std::mem::take(&mut label));
            self.rows.push(vec![label, line]);
        }
    }

    fn name(&self, object: &ObjectRef) -> Text {
        Text::plain(self.kinds.name_from(self.namespace, object))
    }

    fn fill(&mut self, explanation: &Explanation) {
        let primary = &explanation.primary;
        let name = Text::plain(self.kinds.name_from("", &primary.object));
        self.field("Primary:", [name]);
        self.field("Operator:", [Text::plain(&primary.operator)]);
        let pauses = explanation.pauses.iter().map(|it| {
            let whole = if it.object.is_none() {
                "with the whole operator, "
            } else {
                ""
            };
            Text::new(WARNING, format_args!("{whole}{}", pause::by(it, self.now)))
        });
        self.field("Paused:", pauses.collect::<Vec<_>>());
        let held = explanation
            .held_by
            .as_deref()
            .map(|finalizers| match finalizers {
                [] => Text::new(WARNING, "no finalizer holds it"),
                _ => Text::new(WARNING, format_args!("held by {}", finalizers.join(", "))),
            });
        self.field("Terminating:", held);
        let troubles = explanation
            .troubles
            .iter()
            .map(|it| Text::new(BAD, &it.reason).and(PLAIN, format_args!(". {}", it.message)));
        self.field("Trouble:", troubles);
        match &explanation.last_run {
            Some(run) => self.last_run(run, explanation),
            None => self.field("Last run:", [Text::new(FAINT, "none on record")]),
        }
        let fights = explanation.fights.iter().map(|fight| {
            let writers = writer_names(fight, self.namespace, self.kinds);
            let object = self.kinds.name_from(self.namespace, &fight.object);
            Text::new(BAD, format_args!("{writers} keep overwriting {object}"))
        });
        self.field("Fight:", fights.collect::<Vec<_>>());
        self.field("Next run:", [self.next(explanation)]);
    }

    fn last_run(&mut self, run: &Run, explanation: &Explanation) {
        let (ago, took) = (
            span(run.ended_at, self.now),
            span(run.started_at, run.ended_at),
        );
        let mut summary = outcome(run.outcome).and(PLAIN, format_args!(" {ago} ago, took {took}"));
        if explanation.failures > 1 {
            summary = summary.and(
                BAD,
                format_args!(" ({} failures in a row)", explanation.failures),
            );
        }
        if run.passed {
            summary = summary.and(PLAIN, "; the operator's predicates ignore this primary");
        }
        if run.no_retry {
            summary = summary.and(PLAIN, "; it asked for no retry");
        }
        self.field("Last run:", [summary]);
        if run.outcome != Outcome::Succeeded {
            let error = run.error.as_deref().unwrap_or(HIDDEN_ERROR);
            self.field("Error:", error.lines().map(|line| Text::new(BAD, line)));
        }
        let cause = cause(&run.cause, self.namespace, self.kinds);
        self.field("Cause:", [Text::plain(cause)]);
        let reads = self.reads(explanation);
        self.field("Read:", reads);
        let mut writes: Vec<_> = run
            .writes
            .iter()
            .map(|it| {
                self.name(&it.object)
                    .and(FAINT, format_args!(" ({})", past_tense(it.action)))
            })
            .collect();
        if writes.is_empty() && !explanation.partial {
            writes.push(Text::new(FAINT, "nothing"));
        }
        self.field("Wrote:", writes);
        self.field("Trace:", run.trace_id.as_ref().map(Text::plain));
    }

    /// The primary comes first, and many objects of one type and namespace share a line.
    fn reads(&self, explanation: &Explanation) -> Vec<Text> {
        let is_primary = |read: &&Read| gotten(read).as_ref() == Some(&explanation.primary.object);
        let (own, others): (Vec<_>, Vec<_>) = explanation.reads.iter().partition(is_primary);
        let place = |read: &Read| gotten(read).map(|it| (it.type_, it.namespace));
        let mut lines: Vec<_> = own.into_iter().map(|read| self.read(read)).collect();
        for alike in others.chunk_by(|a, b| place(a) == place(b)) {
            match place(alike[0]).filter(|_| alike.len() > NAMES_PER_LINE) {
                Some((type_, namespace)) => {
                    let plural = self.kinds.plural(&type_);
                    let line = Text::plain(format_args!("{} {plural} by name", alike.len()))
                        .and(PLAIN, self.within(&namespace));
                    let missing = || alike.iter().filter(|it| it.count == 0);
                    let caveat = missing()
                        .find_map(|it| it.caveat)
                        .map(|caveat| match caveat {
                            Caveat::FilteredOut => Caveat::MaybeFilteredOut,
                            other => other,
                        });
                    lines.push(match missing().count() {
                        0 => line,
                        count => line.and(FAINT, format_args!(" ({count} {})", absence(caveat))),
                    });
                }
                None => lines.extend(alike.iter().map(|read| self.read(read))),
            }
        }
        lines
    }

    /// The words that name a namespace other than the primary's, with a space in front.
    fn within(&self, namespace: &str) -> String {
        if ["", self.namespace].contains(&namespace) {
            String::new()
        } else {
            format!(" in {namespace}")
        }
    }

    fn read(&self, read: &Read) -> Text {
        let plural = self.kinds.plural(&read.type_);
        let question = match &read.query {
            Query::Get { namespace, name } => self.name(&ObjectRef {
                type_: read.type_.clone(),
                namespace: namespace.clone(),
                name: name.clone(),
            }),
            Query::List {
                namespace,
                selector,
            } => Text::plain(plural + &with(selector) + &self.within(namespace)),
            Query::Indexed {
                namespace,
                path,
                value,
            } => Text::plain(plural + &self.within(namespace) + &having(path, value)),
            Query::Referrers => Text::plain(format_args!("{plural} that refer to it")),
            Query::Served => Text::plain(format_args!("whether {plural} are served")),
            Query::Everything => {
                Text::plain(format_args!("so many {plural} that any change counts"))
            }
        };
        match read.query {
            _ if !read.declared => question.and(WARNING, " (not a declared input)"),
            _ if read.caveat == Some(Caveat::NotSynced) => {
                question.and(WARNING, format_args!(" ({})", absence(read.caveat)))
            }
            Query::Get { .. } if read.count == 0 => {
                question.and(FAINT, format_args!(" ({})", absence(read.caveat)))
            }
            Query::List { .. } | Query::Indexed { .. } | Query::Referrers => {
                question.and(PLAIN, ": ").then(&self.found(read))
            }
            _ => question,
        }
    }

    fn found(&self, read: &Read) -> Text {
        let here = match &read.query {
            Query::List { namespace, .. } | Query::Indexed { namespace, .. }
                if !namespace.is_empty() =>
            {
                namespace
            }
            _ => self.namespace,
        };
        let name = |object: &ObjectRef| {
            if object.namespace == here {
                object.name.clone()
            } else {
                object.place().to_string()
            }
        };
        let names: Vec<_> = read.found.iter().take(NAMES_PER_LINE).map(name).collect();
        match read.count.saturating_sub(names.len()) {
            0 if names.is_empty() => Text::new(FAINT, "none"),
            0 => Text::plain(names.join(", ")),
            more => Text::plain(names.join(", ")).and(FAINT, format_args!(" and {more} more")),
        }
    }

    fn next(&self, explanation: &Explanation) -> Text {
        let because = |it| format!(" ({})", cause(it, self.namespace, self.kinds));
        match &explanation.state {
            State::Idle => Text::plain("when something that it read changes"),
            State::Running => Text::plain("under way"),
            State::Due { cause } if explanation.replicas == 0 => {
                Text::new(BAD, "due, but no replica of the operator is connected")
                    .and(PLAIN, because(cause))
            }
            State::Due { cause } => {
                Text::new(WARNING, "due, and waiting for a free replica").and(PLAIN, because(cause))
            }
            State::Scheduled { at, cause } => {
                let is_held_back = matches!(
                    cause,
                    Cause::Changed { .. }
                        | Cause::TypeChanged { .. }
                        | Cause::Hidden
                        | Cause::Triggered { .. }
                );
                let limit = if is_held_back {
                    ", when the rate limit allows"
                } else {
                    ""
                };
                Text::plain(format_args!(
                    "in {}{limit}{}",
                    span(self.now, *at),
                    because(cause)
                ))
            }
            State::Blocked { message } => {
                let message = message.as_ref().map(|it| format!(". {it}"));
                Text::new(BAD, "when the operator is ready").and(PLAIN, message.unwrap_or_default())
            }
            State::Paused { cause: Some(cause) } => {
                Text::new(WARNING, "as soon as it is resumed").and(PLAIN, because(cause))
            }
            State::Paused { cause: None } => Text::new(WARNING, "not before it is resumed"),
            State::Released => {
                Text::plain("never; it is being deleted, and the operator has let go")
            }
        }
    }
}

fn absence(caveat: Option<Caveat>) -> &'static str {
    match caveat {
        None => "absent",
        Some(Caveat::FilteredOut) => "filtered out",
        Some(Caveat::MaybeFilteredOut) => "absent, or filtered out",
        Some(Caveat::NotSynced) => "unknown: the type is not synced",
    }
}

/// The object that a declared query asks for by name.
fn gotten(read: &Read) -> Option<ObjectRef> {
    match &read.query {
        Query::Get { namespace, name } if read.declared => Some(ObjectRef {
            type_: read.type_.clone(),
            namespace: namespace.clone(),
            name: name.clone(),
        }),
        _ => None,
    }
}
