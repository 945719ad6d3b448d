//! Which trace a run belongs to, and the indexer's spans in it.
//!
//! They are made when a primary is claimed, so there is one set however many indexers there are,
//! and none for a change that wakes nobody.

use std::time::SystemTime;

use knockon_core::{Cause, Receipt, RunKey, Time, Trace, Wake};
use knockon_index::{Index, RunRecorder};
use knockon_telemetry::traces::{self, Span, SpanKind};

use crate::shared_index::SharedIndex;

/// A longer cascade goes on in a new trace, or a fight would make one without end.
const LONGEST_CASCADE: u8 = 32;

/// What is known of the traces behind one change.
#[derive(Clone, Copy, Debug)]
struct Source {
    /// Whether anyone has decided if the change is sampled.
    decided: bool,
    watch: Option<Trace>,
    /// The span of the write, if the writer is known.
    write: Option<Trace>,
    /// The one of the two that the change belongs to.
    parent: Option<Trace>,
}

/// The run that made a change.
#[derive(Clone, Copy, PartialEq)]
enum Writer {
    Unknown,
    Untraced,
    Traced(Trace),
}

impl Source {
    /// A known writer's decision to sample comes before the watcher's.
    fn new(watched: bool, watch: Option<Trace>, writer: Writer) -> Self {
        let (write, parent) = match writer {
            Writer::Unknown => (None, watch),
            Writer::Untraced => (None, None),
            Writer::Traced(write) if write.hops >= LONGEST_CASCADE => (Some(write), watch),
            Writer::Traced(write) => {
                let hops = write.hops + 1;
                (Some(write), Some(Trace { hops, ..write }))
            }
        };
        Self {
            decided: watched || writer != Writer::Unknown,
            watch,
            write,
            parent,
        }
    }

    fn of(index: &Index, wake: &Wake) -> Self {
        let writer = match index.explain().writer_of(&wake.change) {
            Some(writer) => writer
                .trace
                .as_deref()
                .copied()
                .map_or(Writer::Untraced, Writer::Traced),
            None => Writer::Unknown,
        };
        Self::new(wake.seen_at.is_some(), wake.trace, writer)
    }
}

/// The changes behind one run, oldest first.
pub(crate) struct Causes(Vec<Source>);

impl Causes {
    /// `None` unless this indexer exports spans.
    pub fn of(shared: &SharedIndex, recorder: &RunRecorder) -> Option<Self> {
        traces::enabled().then(|| {
            let index = shared.index.lock();
            Self(
                recorder
                    .wakes()
                    .iter()
                    .map(|it| Source::of(&index, it))
                    .collect(),
            )
        })
    }

    /// The latest change that is sampled, and its place.
    fn parent(&self) -> Option<(usize, Trace)> {
        let mut sources = self.0.iter().enumerate();
        sources
            .rfind(|(_, it)| it.parent.is_some())
            .and_then(|(at, it)| Some((at, it.parent?)))
    }

    /// The spans that led to the run, other than its ancestors.
    fn links(&self) -> Vec<(Trace, &'static str)> {
        let (joined, parent) = self.parent().unzip();
        let mut links = Vec::new();
        for (position, source) in self.0.iter().enumerate() {
            for (span, relation) in [(source.watch, "watch"), (source.write, "write")] {
                let relation = if joined == Some(position) {
                    relation
                } else {
                    "coalesced"
                };
                let span = span.filter(|span| parent.is_none_or(|parent| parent.span != span.span));
                links.extend(span.map(|span| (span, relation)));
            }
        }
        links
    }

    /// Records the way from the change to the claim, and returns the parent of the run's span.
    pub fn record(&self, key: &RunKey, recorder: &RunRecorder, now: Time) -> Option<Trace> {
        // The index's clock is steady, so it drifts from the one that spans go by.
        let wall_clock = SystemTime::now();
        let at = |time: Time| {
            wall_clock
                .checked_sub(now.since(time))
                .unwrap_or(wall_clock)
        };
        let (parent, due_since) = (self.parent(), at(recorder.due_since()));
        let mut queue = match parent {
            Some((position, parent)) => {
                let wake = recorder.wakes().get(position)?;
                let indexed = record_indexing(wake, parent, at(wake.applied_at))?;
                let since = due_since.max(at(wake.applied_at));
                Span::child_since(indexed, SpanKind::Internal, since)?
            }
            None if self.0.iter().any(|source| source.decided) => return None,
            None => Span::root(SpanKind::Internal, due_since)?,
        };
        queue.name(format!("queue {}", key.operator));
        describe(&mut queue, key).set("knockon.cause", recorder.cause().kind());
        for (other, relation) in self.links() {
            queue.link(other, relation);
        }
        if let (Cause::Retry | Cause::Timer, Some(last)) = (recorder.cause(), recorder.last_trace())
        {
            queue.link(last, "last run");
        }
        Some(queue.trace())
    }

    /// The span of storing a receipt. It links to a write that was reported too late to be the
    /// run's ancestor.
    pub fn closing(&self, shared: &SharedIndex, key: &RunKey, receipt: &Receipt) -> Option<Span> {
        let mut span = Span::child(receipt.trace, SpanKind::Internal)?;
        span.name(format!("receipt {}", key.operator));
        describe(&mut span, key);
        let unjoined = self.0.last().is_some_and(|source| source.write.is_none());
        if let Some(change) = receipt.change.as_ref().filter(|_| unjoined)
            && let Some(write) = shared
                .index
                .lock()
                .explain()
                .writer_of(change)
                .and_then(|writer| writer.trace.as_deref().copied())
        {
            span.link(write, "write");
        }
        Some(span)
    }
}

fn record_indexing(wake: &Wake, parent: Trace, applied_at: SystemTime) -> Option<Trace> {
    let start = wake
        .seen_at
        .map_or(applied_at, |it| applied_at.min(it.into()));
    let mut span = Span::child_since(parent, SpanKind::Consumer, start)?;
    let change = &wake.change;
    span.name(format!("index {}", change.key.type_key.resource))
        .object(&change.key.type_key, &change.key.name)
        .text("k8s.object.resource_version", &change.version.to_string())
        .set("knockon.action", change.action.as_str());
    let trace = span.trace();
    span.end_at(applied_at);
    Some(trace)
}

fn describe<'a>(span: &'a mut Span, key: &RunKey) -> &'a mut Span {
    span.text("knockon.operator", &key.operator)
        .text("k8s.namespace.name", &key.primary.namespace)
        .text("k8s.object.name", &key.primary.name)
}

#[cfg(test)]
mod tests {
    use knockon_core::TraceId;

    use super::*;

    fn span(id: u8, hops: u8) -> Trace {
        Trace {
            id: TraceId([id; 16]),
            span: [id; 8],
            hops,
        }
    }

    #[test]
    fn a_cascade_follows_its_first_change_whatever_the_watcher_decided_of_the_echo() {
        let unsampled_echo = Source::new(true, None, Writer::Traced(span(1, 0)));
        assert_eq!(unsampled_echo.parent, Some(span(1, 1)));
        let sampled_echo = Source::new(true, Some(span(2, 0)), Writer::Untraced);
        assert_eq!((sampled_echo.parent, sampled_echo.decided), (None, true));
    }

    #[test]
    fn an_endless_cascade_is_cut_into_traces() {
        let source = Source::new(
            true,
            Some(span(2, 0)),
            Writer::Traced(span(1, LONGEST_CASCADE)),
        );
        assert_eq!(source.parent, Some(span(2, 0)));
        let links = Causes(vec![source]).links();
        assert_eq!(links, [(span(1, LONGEST_CASCADE), "write")]);
    }

    #[test]
    fn a_run_joins_the_latest_of_its_changes_that_is_sampled() {
        let watched = [Some(span(1, 0)), Some(span(2, 0)), None];
        let causes = Causes(
            watched
                .map(|watch| Source::new(true, watch, Writer::Unknown))
                .into(),
        );
        assert_eq!(causes.parent(), Some((1, span(2, 0))));
        assert_eq!(causes.links(), [(span(1, 0), "coalesced")]);
    }
}
