//! A fan-out's JetStream messages with no Knockon logic, gRPC or second process.
//!
//! It takes over the streams, the queue and the receipts of a fan-out whose services have stopped.
//! For each primary there is an offer, a pull and its acknowledgement; a claim and a receipt, each
//! by compare-and-set; and the delivery of those two to a reader of STATE.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use async_nats::{
    Client,
    jetstream::{
        self,
        consumer::{AckPolicy, pull},
        message::PublishMessage,
    },
};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use knockon_bench::FAN_OUT;
use knockon_core::{Claim, Record};
use knockon_proto::v1::{self, record::Kind};
use prost::Message;
use tokio::time::{Instant, timeout};

use crate::{bench::Bench, platform::Platform};

/// As many as the replica that it is compared with.
const SLOTS: usize = 8;
const TIMEOUT: Duration = Duration::from_mins(2);

/// The messages about one primary.
struct Run {
    subject: String,
    sequence: u64,
    work_tokens: String,
    claim: Bytes,
    receipt: Bytes,
}

/// Runs a second.
pub async fn rate(bench: &Bench, platform: &Platform) -> Result<f64> {
    let connect = |service, variable| platform.connect_as(bench, service, variable);
    let state = jetstream::new(connect("indexer", "KNOCKON_NATS_USER").await?);
    let offers = connect("indexer", "KNOCKON_NATS_WORK_USER").await?;
    let pulls = connect(FAN_OUT, "KNOCKON_NATS_USER").await?;
    let (mut feed, runs) = read_runs(&state).await?;
    let (work_prefix, pull_subject) = empty_queue(&offers).await?;

    let started = Instant::now();
    let offer = async {
        for (key, run) in &runs {
            let subject = format!("{work_prefix}{}", run.work_tokens);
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

/// Returns a feed that has reached the end of STATE, and the runs by their encoded keys.
async fn read_runs(state: &jetstream::Context) -> Result<(pull::Stream, HashMap<Bytes, Run>)> {
    let config = pull::Config {
        ack_policy: AckPolicy::None,
        memory_storage: true,
        ..Default::default()
    };
    let consumer = state
        .create_consumer_on_stream(config, "knockon_STATE")
        .await?;
    let feed = consumer.stream().max_messages_per_batch(1024);
    let (mut feed, mut runs) = (feed.messages().await?, HashMap::new());
    for _ in 0..consumer.cached_info().num_pending {
        let message = feed.try_next().await?.context("the feed ended")?;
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
        let (_, name) = message
            .subject
            .split_once(&format!(".{FAN_OUT}."))
            .context("a receipt of another operator")?;
        let run = Run {
            subject: message.subject.to_string(),
            sequence: message
                .info()
                .map_err(anyhow::Error::from_boxed)?
                .stream_sequence,
            work_tokens: name.to_owned(),
            claim: v1::Record::from(&claim).encode_to_vec().into(),
            receipt: message.payload.clone(),
        };
        runs.insert(encoded_key.into(), run);
    }
    Ok((feed, runs))
}

/// Returns how the subjects of the only work queue start, and where to pull from it.
async fn empty_queue(client: &Client) -> Result<(String, String)> {
    let work = jetstream::new(client.clone());
    let mut streams = work.stream_names();
    while let Some(name) = streams.try_next().await? {
        let stream = work.get_stream(&name).await?;
        let queue = stream.consumers().try_next().await?;
        if let Some(queue) = queue.filter(|queue| queue.name == FAN_OUT) {
            stream.purge().await?;
            let prefix = queue.config.filter_subject.replace('>', "");
            let pull_subject = format!("$JS.API.CONSUMER.MSG.NEXT.{name}.{FAN_OUT}");
            return Ok((prefix, pull_subject));
        }
    }
    anyhow::bail!("there is no work queue")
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
