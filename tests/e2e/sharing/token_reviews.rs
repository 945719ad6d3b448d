//! An API server that is slow to review tokens.

use std::time::Duration;

use crate::{
    pipeline::targets::Example,
    support::{
        Stack, eventually,
        gateway::{Fault, Gateway, is_token_review},
    },
};

#[tokio::test]
async fn a_restarted_reconciler_becomes_ready_though_a_review_outlasts_its_call() {
    let stack = Stack::bare().await;
    let gateway = Gateway::start(&stack).await;
    super::start(&stack, &[], &gateway.flags()).await;
    let replica = stack.replica("example-0");
    replica.stop().await;

    gateway.inject(is_token_review, Fault::Delay(Duration::from_secs(6)));
    // A new pod has a new token.
    stack.environment_of("example").await;
    replica.start();
    gateway.wait_for_hit().await;
    eventually("readiness", async || replica.probe("/readyz").await).await;
    Example::given(&stack, &["a"], &[("s", &["a"])]).await;
}
