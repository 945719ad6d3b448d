//! How much STATE holds, and how much NATS would let it hold.
//!
//! NATS counts the bytes of live messages. A server that is over its limit refuses every message,
//! even one that would replace a larger, and in a cluster it gives up leading the stream. So the
//! limit has to be known before it is reached.

use async_nats::jetstream::{
    ErrorCode as Code,
    context::{CreateStreamErrorKind, UpdateStreamError},
    stream::{self, StorageType},
};
use knockon_core::Object;
use knockon_proto::encoded_size;

use crate::{
    bus::Bus,
    error::{Action, Error},
    history,
};

/// About what a delta's subject, header and other fields take, and NATS's own framing.
const OVERHEAD_BYTES: usize = 280;
/// No indexer could hold more.
const PLENTY: u64 = 64 << 30;
/// A server's limit is found to within one part in this many.
const PRECISION: u64 = 64;
const SMALLEST_LIMIT: u64 = 1 << 10;

/// STATE's size, in bytes of one copy.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// What it holds.
    pub used: u64,
    /// What its NATS account allows; `None` if that has no limit.
    pub allowed: Option<u64>,
    /// Whether it shares the disk with history.
    pub is_on_disk: bool,
}

/// About how many bytes an object takes in STATE.
pub fn stored_size(object: &Object) -> u64 {
    let in_subject = object.name.namespace.len() + object.name.name.len();
    (encoded_size(object) + in_subject + OVERHEAD_BYTES) as u64
}

/// STATE's size right now.
pub async fn usage(bus: &Bus) -> Result<Usage, Error> {
    let stream = bus.ensure_state().await?;
    let account = bus.streams.jetstream.query_account().await;
    let (limits, info) = (
        account.to("read the account's limits")?.limits,
        stream.cached_info(),
    );
    let is_on_disk = info.config.storage == StorageType::File;
    let limit = if is_on_disk {
        limits.max_storage
    } else {
        limits.max_memory
    };
    // An account pays for every copy.
    let copies = info.config.num_replicas.max(1) as u64;
    Ok(Usage {
        is_on_disk,
        used: info.state.bytes,
        allowed: limit.and_then(|it| Some(u64::try_from(it).ok().filter(|it| *it > 0)? / copies)),
    })
}

/// The servers' `max_file_store` or `max_memory_store`, whichever applies to STATE; `None` if it is out
/// of reach, or cannot be learnt.
///
/// NATS tells only its system account, but refuses any stream a reservation beyond it. So this
/// finds the largest that an empty stream is granted, and deletes that stream. What history has
/// reserved counts as free, because it gives way to STATE.
pub async fn server_limit(bus: &Bus) -> Result<Option<u64>, Error> {
    let storage = bus.state_storage().await?;
    let history = async || match storage {
        StorageType::File => history::reserved(bus).await,
        StorageType::Memory => 0,
    };
    let config = stream::Config {
        name: bus.streams.names.probe_stream(),
        storage,
        num_replicas: 1,
        ..Default::default()
    };
    let reserved = history().await;
    if !is_granted(
        bus.streams
            .jetstream
            .get_or_create_stream(config.clone())
            .await,
    )? {
        return Ok(None);
    }
    let limit = largest_reservation(bus, config.clone()).await;
    let deleted = bus.streams.jetstream.delete_stream(config.name).await;
    // Another replica's probe may have deleted it, and the answer is as good.
    if let Err(error) = deleted {
        tracing::debug!(%error, "the probe of the storage limit was not deleted");
    }
    // If history has shrunk meanwhile, the limit must not come out too high.
    let reserved = reserved.min(history().await);
    Ok(limit?.map(|unreserved| unreserved + reserved))
}

async fn largest_reservation(bus: &Bus, mut config: stream::Config) -> Result<Option<u64>, Error> {
    let (mut granted, mut refused, mut bytes) = (None, PLENTY, PLENTY);
    loop {
        // One byte short of a round number, since a server with none left creates no stream.
        config.max_bytes = bytes.cast_signed() - 1;
        if is_granted(bus.streams.jetstream.update_stream(&config).await)? {
            granted = Some(bytes);
        } else {
            refused = bytes;
        }
        let known = granted.unwrap_or(SMALLEST_LIMIT);
        if refused - known <= known / PRECISION {
            return Ok(granted.filter(|it| *it < PLENTY));
        }
        let geometric_mean = (u128::from(known) * u128::from(refused)).isqrt();
        bytes = geometric_mean.try_into().unwrap_or(PLENTY);
    }
}

/// False if NATS says that it is beyond a limit.
fn is_granted<T>(answer: Result<T, UpdateStreamError>) -> Result<bool, Error> {
    const LIMITS: [Code; 6] = [
        Code::MEMORY_RESOURCES_EXCEEDED,
        Code::STORAGE_RESOURCES_EXCEEDED,
        Code::STREAM_MAX_STREAM_BYTES_EXCEEDED,
        Code::MAXIMUM_STREAMS_LIMIT,
        Code::STREAM_MAX_BYTES_REQUIRED,
        Code::NO_LIMITS,
    ];
    match answer.as_ref().map_err(UpdateStreamError::kind) {
        Err(CreateStreamErrorKind::JetStream(it)) if LIMITS.contains(&it.error_code()) => Ok(false),
        _ => answer.map(|_| true).to("probe the storage limit"),
    }
}
