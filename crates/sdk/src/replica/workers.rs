//! The threads that an operator's own code runs on.

use std::io;

use tokio::runtime::{Builder, Handle, Runtime};

/// A runtime apart from the one that renews claims, so that no reconcile can hold a renewal up.
pub(super) struct Workers {
    pub handle: Handle,
    runtime: Option<Runtime>,
}

impl Workers {
    /// With a thread for each slot, a run that blocks leaves the others theirs.
    pub fn start(slots: u16) -> io::Result<Self> {
        let mut builder = Builder::new_multi_thread();
        builder
            .worker_threads(slots.into())
            .thread_name("reconcile");
        let runtime = builder.enable_all().build()?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
    }
}

impl Drop for Workers {
    /// A reconcile that has timed out may block for ever.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
