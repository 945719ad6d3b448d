//! NATS at its limits.

use async_nats::jetstream;

use super::metric;
use crate::{
    faults::storage::{Hog, limit_account, limit_server},
    pipeline::targets::Example,
    support::{Stack, eventually},
};

#[tokio::test]
async fn only_the_type_that_does_not_fit_on_disk_fails_and_it_heals_when_there_is_room() {
    outgrow(&[], &[]).await;
}

#[tokio::test]
async fn only_the_type_that_does_not_fit_in_memory_fails_and_it_heals_when_there_is_room() {
    // History would reserve the small disk, and NATS then refuses to lower the account's limits.
    let storage = "--state-storage=memory";
    outgrow(&[storage, "--history-mib=0"], &[storage]).await;
}

async fn outgrow(watcher: &[&str], indexer: &[&str]) {
    let stack = Stack::bare().await;
    limit_server(&stack, 8 * Hog::PORTION);
    stack.nats().restart().await.unwrap();
    super::start(&stack, watcher, indexer).await;
    let example = Example::given(&stack, &["a", "b", "c"], &[]).await;
    let hog = Hog::declare(&stack).await;
    hog.wait_until("Synced").await;
    let fails_alone = async |config: &str, target: &str| {
        let message = hog.wait_until("Failing").await;
        assert!(message.contains("NATS's storage limit"), "{message}");
        example.point(config, &[target]).await;
        example.expect(target, config).await;
        assert_eq!(example.ran().await, [target]);
    };

    hog.grow(0..10).await;
    fails_alone("s", "a").await;
    hog.shrink(2..10).await;
    hog.wait_until("Synced").await;

    hog.grow(2..10).await;
    fails_alone("t", "b").await;
    limit_server(&stack, 32 * Hog::PORTION);
    stack.nats().reload();
    hog.wait_until("Synced").await;
    let nats_log = std::fs::read_to_string(stack.nats().process().log()).unwrap();
    assert!(!nats_log.contains("limits exceeded"), "{nats_log}");

    // Now NATS refuses everything, until something goes.
    limit_account(&stack, 6 * Hog::PORTION);
    stack.nats().reload();
    fails_alone("u", "c").await;
    hog.shrink(2..10).await;
    hog.wait_until("Synced").await;
}

#[tokio::test]
async fn reading_state_again_leaves_no_consumer_behind() {
    let stack = Stack::start().await;
    stack.expect_faults();
    let (watcher, nats) = (
        stack.replica("watcher-0"),
        stack.nats_client("indexer").await,
    );
    eventually("the watcher to read STATE 20 times", async || {
        let subject = "knockon.relist._.knockon%2Edev.v1alpha1.operatorinputs";
        for _ in 0..5 {
            nats.publish(subject, "".into()).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        metric(&watcher, "knockon_watcher_repairs_total").await >= 20.0
    })
    .await;
    let state = jetstream::new(nats).get_stream("knockon_STATE").await;
    let consumers = state.unwrap().cached_info().state.consumer_count;
    // Two follow STATE for good, and the last few may be on their way out.
    assert!(consumers <= 6, "{consumers} consumers");
}
