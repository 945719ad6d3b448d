//! What happened while the operator ran.

use serde_json::Value;

/// The runs, writes and Events of one call of [`settle`](super::TestCluster::settle), in order.
#[derive(Debug, Default)]
pub struct Report {
    pub(super) runs: Vec<RunRecord>,
    pub(super) writes: Vec<String>,
    pub(super) events: Vec<String>,
}

/// One run of one primary.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunRecord {
    /// The operator's name.
    pub operator: String,
    /// The primary's name, after its namespace and a slash unless that is `default`.
    pub primary: String,
    /// Why it ran, as the log says it: `new`, `retry`, `secrets.v1 default/db changed`.
    pub cause: String,
    /// Why it failed, met a conflict or never ended.
    pub error: Option<String>,
}

impl Report {
    /// Every run.
    pub fn runs(&self) -> &[RunRecord] {
        &self.runs
    }

    /// The primaries that ran, sorted, each once.
    pub fn woken(&self) -> Vec<&str> {
        let mut primaries: Vec<_> = self.runs.iter().map(|it| it.primary.as_str()).collect();
        primaries.sort_unstable();
        primaries.dedup();
        primaries
    }

    /// The errors of the runs that did not succeed.
    pub fn errors(&self) -> Vec<&str> {
        self.runs
            .iter()
            .filter_map(|it| it.error.as_deref())
            .collect()
    }

    /// Every write that the operator sent, but for Events: `apply deployments web`,
    /// `patch apps/status team/web`. One that was refused ends with its code, as in ` (409)`.
    pub fn writes(&self) -> &[String] {
        &self.writes
    }

    /// Every Event, with the name of its object: `Warning ReconcileFailed web: no such image`.
    pub fn events(&self) -> &[String] {
        &self.events
    }

    pub(super) fn note_event(&mut self, event: &Value) {
        let text = |pointer| {
            event
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        let [type_, reason, name, message] =
            ["/type", "/reason", "/involvedObject/name", "/message"].map(text);
        self.events
            .push(format!("{type_} {reason} {name}: {message}"));
    }
}
