//! Reporting a stalled type in time, even while a request hangs.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use knockon_core::SyncState;
use tokio::time::{Instant, sleep_until};

use crate::event::Event;

/// The outcome of one step of a list-and-watch.
pub(super) enum Report {
    /// It works, and may have found something.
    Working(Option<Event>),
    /// It does not work yet. Unless it does within this time, the type takes this state and message.
    Waiting(Duration, SyncState, String),
}

/// The time for which a list-and-watch has not been working. No I/O.
#[derive(Default)]
struct Outage {
    /// Later reports can bring it forward, and never put it off.
    deadline: Option<Instant>,
    cause: (SyncState, String),
    announced: Option<(SyncState, String)>,
}

impl Outage {
    fn take(&mut self, report: Report, now: Instant) -> Option<Event> {
        match report {
            Report::Working(event) => {
                *self = Self::default();
                event
            }
            Report::Waiting(grace, state, message) => {
                self.deadline = self.deadline.into_iter().chain([now + grace]).min();
                self.cause = (state, message);
                None
            }
        }
    }

    /// When there is something new to announce.
    fn due(&self) -> Option<Instant> {
        self.deadline
            .filter(|_| self.announced.as_ref() != Some(&self.cause))
    }

    fn announce(&mut self) -> Event {
        let (state, message) = self.announced.insert(self.cause.clone()).clone();
        tracing::warn!("{message}");
        Event::Stalled(state, message)
    }
}

/// The events among `reports`, and a `Stalled` whenever an outage outlasts its grace.
pub(super) fn events(reports: impl Stream<Item = Report> + Unpin) -> impl Stream<Item = Event> {
    let start = (reports, Outage::default());
    stream::unfold(start, |(mut reports, mut outage)| async move {
        loop {
            let due = outage.due();
            let event = tokio::select! {
                // An answer that has waited while the stream was not polled is no outage.
                biased;
                report = reports.next() => outage.take(report?, Instant::now()),
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    Some(outage.announce())
                }
            };
            if let Some(event) = event {
                return Some((event, (reports, outage)));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting(seconds: u64, message: &str) -> Report {
        let grace = Duration::from_secs(seconds);
        Report::Waiting(grace, SyncState::Failing, message.into())
    }

    #[test]
    fn repeated_attempts_never_put_the_deadline_off() {
        let (mut outage, start) = (Outage::default(), Instant::now());
        let after = |seconds| start + Duration::from_secs(seconds);
        outage.take(waiting(10, "no answer"), start);
        outage.take(waiting(3, "429"), after(1));
        outage.take(waiting(3, "429"), after(2));
        assert_eq!(outage.due(), Some(after(4)));
        outage.take(Report::Working(None), after(3));
        assert_eq!(outage.due(), None);
    }

    #[test]
    fn each_cause_is_announced_once() {
        let (mut outage, now) = (Outage::default(), Instant::now());
        outage.take(waiting(0, "500"), now);
        assert!(matches!(outage.announce(), Event::Stalled(_, message) if message == "500"));
        outage.take(waiting(0, "500"), now);
        assert_eq!(outage.due(), None);
        outage.take(waiting(10, "403"), now);
        assert_eq!(outage.due(), Some(now));
    }
}
