//! Starting a process again when it ends, or has stopped working for good.

use std::{convert::Infallible, time::Duration};

use knockon_sandbox::{Nats, Process};
use tokio::time::{Instant, sleep};

use crate::terminal::note;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Restarts `process` whenever it ends, with growing pauses while it keeps ending soon.
pub(crate) async fn keep_running(process: &Process) -> Infallible {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let started = Instant::now();
        let status = process.exited().await;
        if started.elapsed() > LONGEST_PAUSE {
            pause = SHORTEST_PAUSE;
        }
        let (name, log) = (process.name(), process.log().display());
        note(format_args!(
            "{name} ended ({status}); restarting it. Its log is {log}"
        ));
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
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
