//! Leaving a server that has lost its routes to the rest of its cluster.
//!
//! Such a server keeps its clients, and for up to 20 s still answers for the streams that it led.
//! So the question is put to the servers and not to JetStream, and an election changes no answer.

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_nats::{Client, Message, ReconnectToServer, Server, ServerInfo};
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::error::{Action, Error};

/// Every server within reach answers this with its ID, and a few counters of the asker's account.
pub(crate) const PING_SERVERS: &str = "$SYS.REQ.ACCOUNT.PING.STATZ";
const EVEN_WITHOUT_CLIENTS: &str = r#"{"include_unused":true}"#;

const ROUND: Duration = Duration::from_secs(1);
/// NATS's own servers wait at least this long for a silent leader.
const ROUNDS_ALONE: u32 = 4;
/// A new connection may lead to the same server. After so many, there is probably no other.
const QUICK_ATTEMPTS: u32 = 10;

pub(crate) fn is_clustered(server: &ServerInfo) -> bool {
    server.cluster.as_ref().is_some_and(|name| !name.is_empty())
}

/// Where a client goes when it leaves a server. By itself it prefers the one that has failed it least,
/// however long ago, and so could return to the same one for ever.
#[derive(Clone, Default)]
pub(crate) struct Departure(Arc<Mutex<Option<usize>>>);

impl Departure {
    /// Each server in turn; `None` for any other reconnection.
    pub fn destination(&self, servers: &[Server]) -> Option<ReconnectToServer> {
        let place = self.0.lock().take()?.checked_rem(servers.len())?;
        Some(ReconnectToServer {
            addr: servers.get(place)?.addr.clone(),
            delay: Some(Duration::ZERO),
        })
    }
}

/// Reconnects whenever the client's server is the only one of its cluster to answer.
pub(crate) async fn leave_isolated_servers(
    client: Client,
    departure: Departure,
) -> Result<Infallible, Error> {
    let inbox = client.new_inbox();
    let mut answers = client.subscribe(inbox.clone()).await.to("subscribe")?;
    let (mut isolation, mut turns) = (Isolation::default(), 0..);
    loop {
        let server = client.server_info();
        let is_up = client.connection_state() == async_nats::connection::State::Connected;
        if is_up && is_clustered(&server) {
            let ping = EVEN_WITHOUT_CLIENTS.into();
            let sent = client.publish_with_reply(PING_SERVERS, inbox.clone(), ping);
            sent.await.to("ping the servers")?;
        }
        sleep(ROUND).await;
        let arrived = std::iter::from_fn(|| answers.next().now_or_never().flatten());
        let answered: Vec<_> = arrived.filter_map(|it| sender_of(&it)).collect();
        if isolation.should_leave(&server.server_id, &answered) {
            let server = server.server_name;
            tracing::warn!(server, "this NATS server reaches no other; leaving it");
            *departure.0.lock() = turns.next();
            client.force_reconnect().await.to("reconnect")?;
        }
    }
}

fn sender_of(answer: &Message) -> Option<String> {
    let answer: serde_json::Value = serde_json::from_slice(&answer.payload).ok()?;
    Some(answer["server"]["id"].as_str()?.to_owned())
}

/// In how many rounds a server has answered since any other did.
#[derive(Default)]
struct Isolation {
    server: String,
    rounds: u32,
}

impl Isolation {
    /// A round with no answer at all shows nothing: the user may lack the permission to ask.
    fn should_leave(&mut self, server: &str, answered: &[String]) -> bool {
        if self.server != server {
            (self.server, self.rounds) = (server.to_owned(), 0);
        }
        if answered.is_empty() {
            return false;
        }
        let is_alone = answered.iter().all(|it| it == server);
        self.rounds = if is_alone { self.rounds + 1 } else { 0 };
        let attempts = self.rounds.checked_sub(ROUNDS_ALONE);
        attempts.is_some_and(|made| made < QUICK_ATTEMPTS || made.is_multiple_of(QUICK_ATTEMPTS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each round is the client's server, a colon, and the servers that answered.
    fn departures(rounds: &str) -> Vec<usize> {
        let mut isolation = Isolation::default();
        let leaves = |(_, round): &(usize, &str)| {
            let (server, answered) = round.split_once(':').unwrap();
            let answered: Vec<_> = answered.chars().map(String::from).collect();
            isolation.should_leave(server, &answered)
        };
        let rounds = (1..).zip(rounds.split_whitespace());
        rounds.filter(leaves).map(|(number, _)| number).collect()
    }

    #[test]
    fn a_server_is_left_after_four_rounds_alone_and_at_once_when_met_again() {
        assert_eq!(departures("a:abc a:a a:a a:a a:a a:a b:bc"), [5, 6]);
    }

    #[test]
    fn one_other_server_is_enough_and_each_server_gets_its_own_four_rounds() {
        assert_eq!(departures("a:a a:a a:a a:ba a:a a:a a:a b:b b:b"), [0; 0]);
    }

    #[test]
    fn neither_silence_nor_a_burst_of_late_answers_counts_against_a_server() {
        assert_eq!(departures("a: a: a: a: a: a:aaaaaa a:bbbbbba"), [0; 0]);
    }

    #[test]
    fn the_last_server_running_is_not_hammered() {
        let quick = 4..=14;
        let expected: Vec<_> = quick.chain([24, 34]).collect();
        assert_eq!(departures(&"a:a ".repeat(40)), expected);
    }
}
