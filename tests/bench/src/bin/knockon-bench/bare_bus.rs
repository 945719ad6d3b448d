//! A fan-out's JetStream messages with no Knockon logic, gRPC or second process.
//!
//! It copies the STATE of a fan-out whose services have stopped to a server of its own, on disk. For each
//! primary there is then an offer to a work queue, a pull and its acknowledgement; a claim and a
//! receipt, each by compare-and-set; and the delivery of those two to a reader. It is a fixed
//! yardstick, and follows neither what Knockon itself sends nor how the chart tunes NATS.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use async_nats::{
    Client,
    jetstream::{
        self,
        consumer::{AckPolicy, DeliverPolicy, pull},
        message::PublishMessage,
        stream,
    },
};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use knockon_core::{Claim, Record};
use knockon_proto::v1::{self, record::Kind};
use knockon_sandbox::ScratchDir;
use prost::Message;
use tokio::time::{Instant, timeout};

use crate::platform::Platform;

/// As many as the replica that it is compared with.
const SLOTS: usize = 8;
const GOGC: &str = "25";
const STORE: &str = "bare_STATE";
const QUEUE: &str = "bare_WORK";
const TIMEOUT: Duration = Duration::from_mins(2);

/// The messages about one primary.
struct Run {
    subject: String,
    sequence: u64,
    claim: Bytes,
    receipt: Bytes,
}

/// Runs a second.
pub async fn rate(platform: &Platform) -> Result<f64> {
    let dir = ScratchDir::new()?;
    let server = platform.another_server(dir.path(), GOGC).await?;
    let connect = || platform.connect_to(vec![server.url()], "indexer");
    let state = jetstream::new(connect().await?);
    let (offers, pulls) = (connect().await?, connect().await?);
    let pull_subject = create_streams(&state).await?;
    let source = jetstream::new(platform.connect_as("indexer").await?);
    let runs = copy_state(&source, &state).await?;
    let (mut feed, _) = follow(&state, STORE, DeliverPolicy::New).await?;

    let started = Instant::now();
    let offer = async {
        for (key, run) in &runs {
            let subject = format!("work.{}", run.subject);
            offers.publish(subject, key.clone()).await?;
        }
        anyhow::Ok(())
    };
    let follow = async {
        let mut receipts = 0;
        while receipts < runs.len() {
            let message = feed.try_next().await?.context("the feed ended")?;
            // A claim may be replaced before it is delivered.
            let record = v1::Record::decode(message.payload.clone())?;
            receipts += usize::from(matches!(
                record.kind,
                Some(Kind::Receipt(_) | Kind::PackedReceipt(_))
            ));
        }
        anyhow::Ok(())
    };
    let slots = (0..SLOTS).map(|_| work(&pulls, &pull_subject, &state, &runs));
    let mut slots: FuturesUnordered<_> = slots.collect();
    tokio::select! {
        done = timeout(TIMEOUT, async { tokio::try_join!(offer, follow) }) => { done??; }
        Some(failed) = slots.next() => failed?,
    }
    Ok(runs.len() as f64 / started.elapsed().as_secs_f64())
}

/// Returns where to pull from the queue.
async fn create_streams(state: &jetstream::Context) -> Result<String> {
    let store = stream::Config {
        name: STORE.into(),
        subjects: vec!["bare.>".into()],
        max_messages_per_subject: 1,
        ..Default::default()
    };
    state.create_stream(store).await?;
    let queue = stream::Config {
        name: QUEUE.into(),
        subjects: vec!["work.>".into()],
        retention: stream::RetentionPolicy::WorkQueue,
        storage: stream::StorageType::Memory,
        max_messages: 50_000,
        max_messages_per_subject: 1,
        discard: stream::DiscardPolicy::New,
        discard_new_per_subject: true,
        max_age: Duration::from_secs(30),
        ..Default::default()
    };
    let consumer = pull::Config {
        durable_name: Some("slots".into()),
        filter_subject: "work.bare.>".into(),
        ack_wait: Duration::from_secs(1),
        ..Default::default()
    };
    let queue = state.create_stream(queue).await?;
    queue.create_consumer(consumer).await?;
    Ok(format!("$JS.API.CONSUMER.MSG.NEXT.{QUEUE}.slots"))
}

/// Also returns how many messages are waiting.
async fn follow(
    state: &jetstream::Context,
    stream: &str,
    deliver_policy: DeliverPolicy,
) -> Result<(pull::Stream, u64)> {
    let config = pull::Config {
        deliver_policy,
        ack_policy: AckPolicy::None,
        memory_storage: true,
        ..Default::default()
    };
    let consumer = state.create_consumer_on_stream(config, stream).await?;
    let feed = consumer.stream().max_messages_per_batch(1024);
    Ok((feed.messages().await?, consumer.cached_info().num_pending))
}

/// Returns the runs by their encoded keys.
async fn copy_state(
    source: &jetstream::Context,
    state: &jetstream::Context,
) -> Result<HashMap<Bytes, Run>> {
    let (mut feed, waiting) = follow(source, "knockon_STATE", DeliverPolicy::All).await?;
    let mut runs = HashMap::new();
    for _ in 0..waiting {
        let message = feed.try_next().await?.context("the feed ended")?;
        let subject = message.subject.replacen("knockon", "bare", 1);
        let stored = state.publish(subject.clone(), message.payload.clone());
        let sequence = stored.await?.await?.sequence;
        let record = v1::Record::decode(message.payload.clone())?;
        let Record::Receipt(key, receipt) = record.try_into()? else {
            continue;
        };
        let encoded_key = v1::RunKey::from(&key).encode_to_vec();
        let claim = Claim {
            uid: receipt.uid,
            revision: receipt.revision,
            counters: receipt.counters,
            writes: Vec::new(),
        };
        let claim = Record::Claim(key, claim);
        let run = Run {
            subject,
            sequence,
            claim: v1::Record::from(&claim).encode_to_vec().into(),
            receipt: message.payload.clone(),
        };
        runs.insert(encoded_key.into(), run);
    }
    Ok(runs)
}

/// One slot, which like a replica's goes on while its receipt is being stored. It returns only to fail.
async fn work(
    client: &Client,
    pull_subject: &str,
    state: &jetstream::Context,
    runs: &HashMap<Bytes, Run>,
) -> Result<()> {
    let inbox = client.new_inbox();
    let mut replies = client.subscribe(inbox.clone()).await?;
    let mut closing = None;
    loop {
        let request = Bytes::from_static(br#"{"batch":1,"expires":5000000000}"#);
        client
            .publish_with_reply(pull_subject.to_owned(), inbox.clone(), request)
            .await?;
        let message = replies.next().await.context("the connection closed")?;
        let Some(acknowledgement) = message.reply else {
            continue;
        };
        client.publish(acknowledgement, Bytes::new()).await?;
        let run = runs.get(&message.payload).context("an unknown primary")?;
        let publish = |payload: &Bytes, replaces| {
            let record = PublishMessage::build()
                .payload(payload.clone())
                .expected_last_subject_sequence(replaces);
            state.send_publish(run.subject.clone(), record)
        };
        let claimed = publish(&run.claim, run.sequence).await?.await?;
        let stored = publish(&run.receipt, claimed.sequence).await?;
        if let Some(earlier) = closing.replace(stored) {
            earlier.await?;
        }
    }
}
