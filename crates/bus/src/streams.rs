//! Creating streams with the right number of copies. Servers come and go under a running service,
//! so the number is decided anew each time.

use std::{convert::Infallible, error::Error as _, time::Duration};

use async_nats::{
    ServerInfo,
    jetstream::{
        ErrorCode,
        context::{CreateStreamError, CreateStreamErrorKind, GetStreamError, GetStreamErrorKind},
        stream::{Config, Stream},
    },
};
use futures::TryStreamExt;
use knockon_core::describe;

use crate::{
    connection::Connection,
    error::{Action, Error},
    hedge::hedged,
    names::Names,
    options::Options,
    routes::is_clustered,
};

const ON_A_CLUSTER: usize = 3;
/// A cluster that has a leader has at least this many servers.
const SMALLEST_CLUSTER: usize = 2;
const CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// One installation's streams, in one NATS account.
#[derive(Clone)]
pub(crate) struct Streams {
    pub connection: Connection,
    pub jetstream: async_nats::jetstream::Context,
    pub names: Names,
    fixed_copies: Option<u8>,
}

impl Streams {
    pub async fn connect(options: &Options) -> Result<Self, Error> {
        let connection = Connection::open(&options.nats).await?;
        let streams = Self {
            fixed_copies: options.stream_replicas,
            jetstream: async_nats::jetstream::new(connection.client.clone()),
            names: options.installation.clone(),
            connection,
        };
        streams.wanted_copies()?;
        Ok(streams)
    }

    /// How many copies a stream should have on the servers of the moment.
    fn wanted_copies(&self) -> Result<usize, Error> {
        copies_on(&self.connection.client.server_info(), self.fixed_copies)
    }

    /// The stream of this name, if there is one.
    pub async fn find(&self, name: &str, action: &'static str) -> Result<Option<Stream>, Error> {
        match hedged(|| self.jetstream.get_stream(name)).await {
            Err(error) if is_absent(&error) => Ok(None),
            found => found.map(Some).to(action),
        }
    }

    /// Creates a stream unless it exists. While a cluster lacks a third server, two copies do.
    pub async fn open(&self, mut config: Config, action: &'static str) -> Result<Stream, Error> {
        let found = self.find(&config.name, action).await;
        // Decided after the request, which may have waited for a connection to another server.
        config.num_replicas = self.wanted_copies()?;
        if let Some(stream) = found? {
            return Ok(stream);
        }
        let create = |config| Box::pin(self.jetstream.create_stream::<Config>(config));
        match create(config.clone()).await {
            Err(error) if self.fixed_copies.is_none() && lacks_servers(&error) => {
                config.num_replicas = SMALLEST_CLUSTER;
                create(config).await
            }
            created => created,
        }
        .to(action)
    }

    /// Gives this installation's streams the wanted number of copies, for as long as it is polled.
    pub async fn keep_copies(&self) -> Infallible {
        let mut last_error = None;
        loop {
            let error = self.scale_streams().await.err().map(|it| describe(&it));
            if error.is_some() && error != last_error {
                tracing::warn!(error, "a stream may lack copies");
            }
            last_error = error;
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }

    async fn scale_streams(&self) -> Result<(), Error> {
        if !self.connection.is_up() || !is_clustered(&self.connection.client.server_info()) {
            return Ok(());
        }
        let streams = self.jetstream.streams().try_collect::<Vec<_>>().await;
        let mut outcome = Ok(());
        for mut config in streams
            .to("list the streams")?
            .into_iter()
            .map(|it| it.config)
        {
            let (had, copies) = (config.num_replicas, self.wanted_copies()?);
            // Copies that an administrator has added stay, unless the flag says otherwise.
            let is_right = had == copies || (had > copies && self.fixed_copies.is_none());
            if is_right || !self.names.has_stream(&config.name) {
                continue;
            }
            config.num_replicas = copies;
            let scaled = self.jetstream.update_stream(&config).await;
            if scaled.is_ok() {
                tracing::info!(stream = config.name, had, copies, "scaled a stream");
            }
            outcome = outcome.and(scaled.map(drop).to("scale a stream"));
        }
        outcome
    }
}

fn copies_on(server: &ServerInfo, fixed: Option<u8>) -> Result<usize, Error> {
    let clustered = is_clustered(server);
    if clustered && !can_cluster(&server.version) {
        return Err(Error::OldCluster(server.version.clone()));
    }
    Ok(fixed.map_or(if clustered { ON_A_CLUSTER } else { 1 }, usize::from))
}

fn can_cluster(version: &str) -> bool {
    let numbers = version
        .split('.')
        .map_while(|part| part.parse::<u32>().ok());
    numbers.take(2).ge([2, 15])
}

fn is_absent(error: &GetStreamError) -> bool {
    matches!(error.kind(), GetStreamErrorKind::JetStream(refusal)
        if refusal.error_code() == ErrorCode::STREAM_NOT_FOUND)
}

/// Whether NATS refused to create or change a stream because of a limit on storage or on streams.
pub(crate) fn lacks_room(error: &Error) -> bool {
    const LIMITS: [ErrorCode; 3] = [
        ErrorCode::STORAGE_RESOURCES_EXCEEDED,
        ErrorCode::ACCOUNT_RESOURCES_EXCEEDED,
        ErrorCode::MAXIMUM_STREAMS_LIMIT,
    ];
    let cause = error
        .source()
        .and_then(|it| it.downcast_ref::<CreateStreamError>());
    matches!(cause.map(CreateStreamError::kind), Some(CreateStreamErrorKind::JetStream(refusal))
        if LIMITS.contains(&refusal.error_code()))
}

fn lacks_servers(error: &CreateStreamError) -> bool {
    matches!(error.kind(), CreateStreamErrorKind::JetStream(refusal)
        if refusal.error_code() == ErrorCode::CLUSTER_NO_PEERS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cluster_needs_the_tested_version_or_a_later_one() {
        let versions = ["2.9.10", "2.14.9", "dev", "2.15.0-RC.1", "2.100.1", "3.0.0"];
        assert_eq!(
            versions.map(super::can_cluster),
            [false, false, false, true, true, true]
        );
    }
}
