//! The process's threads and memory.

use std::{convert::Infallible, time::Duration};

use knockon_sdk::Result;
use mimalloc::MiMalloc;
use tokio::runtime::Builder;

/// The C library's allocator would keep for ever what the largest list needed for a moment.
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

const RELEASE_INTERVAL: Duration = Duration::from_secs(2);

/// Runs `work` to its end on the runtime that `threads` makes.
pub fn run<T>(mut threads: Builder, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = threads.enable_all().build()?;
    runtime.spawn(release_free_memory());
    runtime.block_on(Box::pin(work))
}

/// By itself, the allocator gives memory back only while the heap is changing in size.
async fn release_free_memory() -> Infallible {
    loop {
        tokio::time::sleep(RELEASE_INTERVAL).await;
        mimalloc::collect(true);
    }
}
