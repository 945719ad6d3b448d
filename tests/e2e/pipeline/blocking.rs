//! A reconcile that blocks its thread.

use knockon_core::CLAIM_LENGTH;
use serde_json::json;
use tokio::runtime::Builder;

use super::{scripted::Script, targets::shared_stack};

#[test]
fn a_blocked_thread_keeps_its_claim() {
    let one_worker = |()| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1).enable_all().build().unwrap()
    };
    let (test, replicas) = (one_worker(()), [(); 2].map(one_worker));
    let stack = test.block_on(shared_stack());
    let script = test.block_on(Script::new(&stack));
    for replica in &replicas {
        let notes = script.notes.clone();
        replica.block_on(script.start(move |_, _| {
            notes.add("a starts");
            std::thread::sleep(CLAIM_LENGTH * 3 / 2);
            std::future::ready(Ok("ends".into()))
        }));
    }
    test.block_on(async {
        script.widget("a", json!({})).await;
        script.expect(&["a starts", "a ends"]).await;
    });
}
