//! The WORK streams. A message on one is only a wake-up: it may be lost or repeated.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    path::PathBuf,
    time::Duration,
};

use async_nats::jetstream::{
    consumer::{AckPolicy, pull},
    stream,
};
use futures::TryStreamExt;
use knockon_core::{RunKey, spec::ServiceAccountName};
use knockon_proto::v1;
use prost::Message;

use crate::{
    connection::{NatsOptions, parse_user},
    error::{Action, Error},
    names::{Names, consumer, inbox_prefix, user_of},
    options::Options,
    routes::PING_SERVERS,
    streams::Streams,
};

/// A replica acknowledges at once, so a longer silence means that the message was lost.
const ACK_WAIT: Duration = Duration::from_secs(1);
/// A message that got stuck would refuse every later offer of its primary.
const MESSAGE_LIFE: Duration = Duration::from_secs(30);
/// Far above what indexers offer at a time. It bounds what anyone else can put there.
const MAX_MESSAGES: i64 = 50_000;

/// The flags of a second login, for WORK.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "work")]
pub struct WorkOptions {
    /// The NATS user in the reconcilers' account, which holds WORK [default: as --nats-user]
    #[arg(long, env = "KNOCKON_NATS_WORK_USER", value_name = "NAME", requires = "nats_work_password_file", value_parser = parse_user)]
    nats_work_user: Option<String>,

    /// Holds its password; read for each connection
    #[arg(
        long,
        env = "KNOCKON_NATS_WORK_PASSWORD_FILE",
        value_name = "FILE",
        requires = "nats_work_user"
    )]
    nats_work_password_file: Option<PathBuf>,
}

impl WorkOptions {
    /// The way to WORK on these servers.
    pub fn on(&self, nats: &NatsOptions) -> NatsOptions {
        match (&self.nats_work_user, &self.nats_work_password_file) {
            (Some(user), Some(file)) => nats.with_login(user, file.clone()),
            _ => nats.clone(),
        }
    }
}

/// The indexer's end of the WORK streams. They belong in another NATS account than STATE, because
/// NATS does not check reply subjects against permissions: a reconciler could overwrite STATE.
pub struct Work(Streams);

/// What [`Work::keep_queues`] remembers from one call to the next.
#[derive(Default)]
pub struct Queues {
    /// The consumers that had both messages and waiting replicas, and how many each had delivered.
    blocked: BTreeMap<String, u64>,
    /// The consumers that each user's stream was left with.
    kept: BTreeMap<String, BTreeSet<String>>,
}

/// All that the NATS user of a ServiceAccount's reconcilers needs.
pub struct Permissions {
    /// The subjects to publish to.
    pub publish: Vec<String>,
    /// The subjects to subscribe to.
    pub subscribe: Vec<String>,
}

impl Permissions {
    /// For a [`user_of`](crate::user_of) some ServiceAccount. Fails if the installation's name is
    /// invalid.
    pub fn new(installation: &str, user: &str) -> Result<Self, &'static str> {
        Ok(Self::within(&Names::parse(installation)?, user))
    }

    pub(crate) fn within(names: &Names, user: &str) -> Self {
        let stream = names.work_stream(user);
        Self {
            publish: vec![
                names.pull(user, "*"),
                // NATS has two forms of this subject.
                format!("$JS.ACK.{stream}.>"),
                format!("$JS.ACK.*.*.{stream}.>"),
                PING_SERVERS.to_owned(),
            ],
            subscribe: vec![format!("{}.>", inbox_prefix(user))],
        }
    }
}

impl Work {
    /// Connects once; after that, the connection restores itself.
    pub async fn connect(options: &Options, login: &WorkOptions) -> Result<Self, Error> {
        let mut options = options.clone();
        options.nats = login.on(&options.nats);
        Streams::connect(&options).await.map(Self)
    }

    /// As [`Bus::keep_copies`](crate::Bus::keep_copies), in this account.
    pub async fn keep_copies(&self) -> Infallible {
        self.0.keep_copies().await
    }

    /// Keeps a working queue for each of `operators`, and no other. One that fails spares the rest.
    pub async fn keep_queues(
        &self,
        queues: &mut Queues,
        operators: &[(ServiceAccountName, impl AsRef<str>)],
    ) -> Result<(), Error> {
        let Streams {
            jetstream, names, ..
        } = &self.0;
        let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
        for (account, operator) in operators {
            let consumers = wanted.entry(user_of(account)).or_default();
            consumers.insert(consumer(operator.as_ref()));
        }
        let existing = jetstream.streams().try_collect::<Vec<_>>().await;
        let (mut outcome, mut empty) = (Ok(()), BTreeMap::new());
        for stream::Info { config, state, .. } in existing.to("list the WORK streams")? {
            let Some(user) = config.name.strip_prefix(&names.work_stream("")) else {
                continue;
            };
            if !wanted.contains_key(user) {
                let deleted = jetstream.delete_stream(&config.name).await;
                outcome = outcome.and(deleted.map(drop).to("delete a WORK stream"));
            } else if state.messages == 0 {
                empty.insert(user.to_owned(), state.consumer_count);
            }
        }
        let before = std::mem::take(queues);
        for (user, consumers) in wanted {
            // Whatever else is wrong with a queue shows once a message waits in it.
            let is_at_rest = before.kept.get(&user) == Some(&consumers)
                && empty.get(&user) == Some(&consumers.len());
            if !is_at_rest
                && let Err(error) = self.keep_stream(&user, &consumers, &before, queues).await
            {
                outcome = outcome.and(Err(error));
            } else {
                queues.kept.insert(user, consumers);
            }
        }
        outcome
    }

    async fn keep_stream(
        &self,
        user: &str,
        wanted: &BTreeSet<String>,
        before: &Queues,
        now: &mut Queues,
    ) -> Result<(), Error> {
        let names = &self.0.names;
        let config = stream::Config {
            name: names.work_stream(user),
            subjects: vec![names.all_work_of(user, "*")],
            retention: stream::RetentionPolicy::WorkQueue,
            storage: stream::StorageType::Memory,
            max_messages: MAX_MESSAGES,
            max_messages_per_subject: 1,
            discard: stream::DiscardPolicy::New,
            discard_new_per_subject: true,
            max_age: MESSAGE_LIFE,
            ..Default::default()
        };
        let stream = self.0.open(config, "open a WORK stream").await?;
        let consumers = stream.consumers().try_collect::<Vec<_>>().await;
        let mut existing = BTreeSet::new();
        for info in consumers.to("list the work queues")? {
            let (name, delivered) = (info.name, info.delivered.consumer_sequence);
            let blocked = info.num_pending > 0 && info.num_waiting > 0;
            let stalled = blocked && before.blocked.get(&name) == Some(&delivered);
            if stalled || !wanted.contains(&name) {
                let purge = stream.purge().filter(names.all_work_of(user, &name));
                purge.await.to("empty a work queue")?;
                let deleted = stream.delete_consumer(&name).await;
                deleted.to("delete a work queue")?;
            } else {
                now.blocked
                    .extend(blocked.then(|| (name.clone(), delivered)));
                existing.insert(name);
            }
        }
        for name in wanted.difference(&existing) {
            let config = pull::Config {
                durable_name: Some(name.clone()),
                filter_subject: names.all_work_of(user, name),
                ack_policy: AckPolicy::Explicit,
                ack_wait: ACK_WAIT,
                max_waiting: i64::from(u16::MAX),
                ..Default::default()
            };
            let created = stream.create_consumer(config).await;
            created.to("create a work queue")?;
        }
        Ok(())
    }

    /// Where an operator's replicas ask for work.
    pub fn pull_subject(&self, account: &ServiceAccountName, operator: &str) -> String {
        self.0.names.pull(&user_of(account), &consumer(operator))
    }

    /// Queues a primary, unless it is queued already. Nothing waits to hear which.
    pub async fn offer(&self, account: &ServiceAccountName, key: &RunKey) -> Result<(), Error> {
        let subject = self.0.names.work(&user_of(account), key);
        let payload = v1::RunKey::from(key).encode_to_vec().into();
        let sent = self.0.connection.client.publish(subject, payload);
        sent.await.to("offer work")
    }
}
