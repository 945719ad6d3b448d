//! Starting a process again when it ends, or has stopped working for good.

use std::convert::Infallible;

use knockon_runtime::Retry;
use knockon_sandbox::{Nats, Process};

use crate::terminal::note;

/// Restarts `process` whenever it ends, with growing pauses while it keeps ending soon.
pub(crate) async fn keep_running(process: &Process) -> Infallible {
    let mut retry = Retry::default();
    loop {
        let status = process.exited().await;
        let (name, log) = (process.name(), process.log().display());
        note(format_args!(
            "{name} ended ({status}); restarting it. Its log is {log}"
        ));
        retry.pause().await;
        if let Err(error) = process.start_again() {
            note(format_args!("{name}: {error:#}"));
        }
    }
}

/// Stops NATS after each failed write, so that [`keep_running`] starts it again.
pub(crate) async fn stop_after_failed_writes(nats: &Nats) -> Infallible {
    loop {
        let report = nats.write_failure().await;
        note(format_args!("NATS cannot write to its disk: {report}"));
        nats.process().stop().await;
    }
}
