//! Sharing grants nothing: who may call the indexer, what they may read, and what the bus allows.

mod bus;
mod callers;
mod client;
mod files;
mod limits;
mod rights;
mod tenant;

use crate::support::Stack;

/// A system whose watcher notices a revocation within a second.
async fn shared_stack() -> Stack {
    Stack::shared("trust", async |stack| {
        stack.replica("watcher-0").stop().await;
        let flags = ["--access-review-interval", "1s"];
        stack.start_watcher(&flags).await.ready().await;
    })
    .await
}
