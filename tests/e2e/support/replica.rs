//! One process of a service: its faults and its log.

use std::sync::Arc;

use knockon_local::Service;
use knockon_sandbox::{Process, Signal};
use serde_json::Value;

use super::{Healing, finished_lines};

/// A process of the `knockon` binary in a [`super::Stack`].
#[derive(Clone)]
pub struct Replica(pub(super) Arc<Service>, pub(super) Arc<Healing>);

/// A finished run, as its operator logged it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
pub struct Run {
    /// The name of the declaration.
    pub operator: String,
    /// The primary's namespace, if any, and name.
    pub primary: String,
    /// How the run ended.
    pub outcome: String,
}

impl Replica {
    /// Its process.
    pub fn process(&self) -> &Process {
        self.0.process()
    }

    /// Waits until `/readyz` passes.
    pub async fn ready(&self) {
        self.0.ready().await.unwrap();
    }

    /// The body at a path of its admin address, as an error unless the status is 200.
    pub async fn probe(&self, path: &str) -> Result<String, String> {
        self.0
            .probe(path)
            .await
            .map_err(|error| format!("{error:#}"))
    }

    /// Sends SIGTERM, and asserts that it ends with exit code 0.
    pub async fn stop(&self) {
        self.1.remember(self.process().name());
        let status = self.process().stop().await;
        assert!(
            status.success(),
            "{} answered SIGTERM with {status}",
            self.process().name()
        );
    }

    /// Sends SIGKILL and waits until it has ended. That is a fault, so the system may heal.
    pub async fn kill(&self) {
        self.1.expect();
        self.process().kill().await;
    }

    /// Sends SIGSTOP. That is a fault, so the system may heal.
    pub fn pause(&self) {
        self.1.expect();
        self.process().signal(Signal::SIGSTOP);
    }

    /// Sends SIGCONT.
    pub fn resume(&self) {
        self.process().signal(Signal::SIGCONT);
    }

    /// Starts it again after it has ended. It does not wait, as what it needs may be down.
    pub fn start(&self) {
        self.process().start_again().unwrap();
    }

    /// Stops it, starts it and waits until it is ready.
    pub async fn restart(&self) {
        self.stop().await;
        self.start();
        self.ready().await;
    }

    /// Its JSON log lines across restarts, with `message` and the other fields at the top level.
    pub fn logs(&self) -> Vec<Value> {
        let text = finished_lines(self.process().log(), 0);
        let lines = text
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok());
        lines
            .map(|mut line: serde_json::Map<String, Value>| {
                if let Some(Value::Object(fields)) = line.remove("fields") {
                    line.extend(fields);
                }
                Value::Object(line)
            })
            .collect()
    }

    /// The runs that it has finished, in order.
    pub fn runs(&self) -> Vec<Run> {
        let finished = self
            .logs()
            .into_iter()
            .filter(|line| line["message"] == "run finished");
        finished
            .map(|line| serde_json::from_value(line).unwrap())
            .collect()
    }
}
