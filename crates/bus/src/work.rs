//! The indexer's end of WORK: free slots pull, and it answers each with due primaries.
//!
//! No stream is involved. An offer is only a wake-up, and the index repeats one that is lost.

use std::{future::ready, path::PathBuf};

use async_nats::{Message, StatusCode, Subject};
use futures::{Stream, StreamExt, stream::select};
use knockon_core::{RunKey, spec::ServiceAccountName};
use knockon_proto::v1;
use prost::Message as _;

use crate::{
    connection::{Connection, NatsOptions, parse_user},
    error::{Action, Error},
    names::{INBOXES, Names, inbox_prefix, user_of},
    options::Options,
    routes::PING_SERVERS,
};

/// NATS drops a connection that sends a line over 4 KiB, and every operator's offers share this one.
const MAX_INBOX_LENGTH: usize = 512;

/// The flags of a second login, for WORK.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "work")]
pub struct WorkOptions {
    /// The NATS user in the reconcilers' account, WORK [default: as --nats-user]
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
        Self {
            publish: vec![names.pull(user, "*", "*"), PING_SERVERS.to_owned()],
            subscribe: vec![format!("{}.>", inbox_prefix(user))],
        }
    }
}

/// One indexer's connection to its replicas. It belongs in another NATS account than STATE, because
/// NATS does not check reply subjects against permissions: a reconciler could overwrite STATE.
pub struct Work {
    connection: Connection,
    names: Names,
    /// New for each process, so that replicas notice a restart and pull again.
    indexer: String,
    /// NATS reports here an offer that had nobody to go to.
    returns: String,
}

/// Where a slot waits for its offer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inbox(Subject);

impl From<&str> for Inbox {
    fn from(subject: &str) -> Self {
        Self(subject.into())
    }
}

/// What an indexer hears on WORK.
pub enum Demand {
    /// A slot is free.
    Pull {
        /// The [`Work::pull_subject`] that it came to.
        subject: Subject,
        /// Where the offer goes.
        inbox: Inbox,
        /// How many more primaries than one it would take.
        extra: u32,
    },
    /// The offer with this number found its slot gone.
    Returned(u64),
}

impl Work {
    /// Connects once; after that, the connection restores itself.
    pub async fn connect(options: &Options, login: &WorkOptions) -> Result<Self, Error> {
        let connection = Connection::open(&login.on(&options.nats)).await?;
        let returns = connection.client.new_inbox();
        Ok(Self {
            names: options.installation.clone(),
            indexer: returns.rsplit('.').take(1).collect(),
            returns,
            connection,
        })
    }

    /// Whether a server is reachable right now.
    pub fn is_up(&self) -> bool {
        self.connection.is_up()
    }

    /// Where an operator's replicas ask this indexer for work.
    pub fn pull_subject(&self, account: &ServiceAccountName, operator: &str) -> String {
        // An operator's name is a DNS name, which may hold dots but no underscores.
        let operator = operator.replace('.', "_");
        self.names.pull(&user_of(account), &operator, &self.indexer)
    }

    /// Yields each pull that comes to this indexer, and each offer that comes back.
    pub async fn demand(&self) -> Result<impl Stream<Item = Demand> + Unpin + use<>, Error> {
        let client = &self.connection.client;
        let pulls = client.subscribe(self.names.pull("*", "*", &self.indexer));
        let pulls = pulls.await.to("listen for pulls")?;
        let returns = client.subscribe(format!("{}.*", self.returns));
        let returns = returns.await.to("listen for pulls")?;
        Ok(select(
            pulls.filter_map(|it| ready(as_pull(it))),
            returns.filter_map(|it| ready(as_return(&it))),
        ))
    }

    /// Answers a pull. Nothing waits to hear whether the offer arrives.
    pub async fn offer(&self, inbox: Inbox, keys: &[RunKey], number: u64) -> Result<(), Error> {
        let offer = v1::Offer {
            operator: keys.iter().take(1).map(|key| &*key.operator).collect(),
            primaries: keys.iter().map(|key| (&key.primary).into()).collect(),
        };
        let payload = offer.encode_to_vec().into();
        let (client, reply) = (
            &self.connection.client,
            format!("{}.{number}", self.returns),
        );
        let sent = client.publish_with_reply(inbox.0, reply, payload);
        sent.await.to("offer work")
    }
}

/// Any other reply subject would let a replica publish with the indexer's rights.
fn as_pull(
    Message {
        subject,
        reply,
        payload,
        ..
    }: Message,
) -> Option<Demand> {
    let inbox = Inbox(reply.filter(|it| it.starts_with(INBOXES) && it.len() <= MAX_INBOX_LENGTH)?);
    let v1::Pull { extra } = v1::Pull::decode(payload).ok()?;
    Some(Demand::Pull {
        subject,
        inbox,
        extra,
    })
}

fn as_return(message: &Message) -> Option<Demand> {
    message
        .status
        .filter(|it| *it == StatusCode::NO_RESPONDERS)?;
    let (_, number) = message.subject.rsplit_once('.')?;
    number.parse().ok().map(Demand::Returned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_must_name_an_inbox_of_a_harmless_length() {
        let is_pull = |reply: Option<&str>| {
            let message = Message {
                subject: "pull".into(),
                reply: reply.map(Into::into),
                payload: "".into(),
                headers: None,
                status: None,
                description: None,
                length: 0,
            };
            as_pull(message).is_some()
        };
        let long = format!("_INBOX.{}", "a".repeat(4000));
        let replies = [
            Some("_INBOX.a.b"),
            None,
            Some("knockon.pull.a"),
            Some(&long),
        ];
        assert_eq!(replies.map(is_pull), [true, false, false, false]);
    }
}
