//! Operators share the watcher, the bus and the indexer, and trouble stays with its cause.

mod at_rest;
mod edits;
mod pipelining;
mod storage;
mod token_reviews;
mod two_indexers;

use crate::support::{Replica, Stack};

/// Starts Knockon's services on a bare stack, each with its flags, and then the example operator.
async fn start(stack: &Stack, watcher: &[&str], indexer: &[&str]) {
    stack.install_operator("platform", &[]).await;
    stack.start_watcher(watcher).await;
    stack.start_indexer(indexer).await;
    stack.run_operator("example", &[]).await;
}

/// The sum of the series whose name and labels start with this.
async fn metric(replica: &Replica, series: &str) -> f64 {
    let page = replica.probe("/metrics").await.unwrap();
    let lines = page.lines().filter(|line| line.starts_with(series));
    let value = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    lines.map(value).sum()
}
