//! What a reconciler's NATS user can and cannot do.

use std::sync::Arc;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, Subscriber, jetstream};
use futures::{FutureExt, StreamExt};
use knockon_bus::user_of;
use knockon_proto::v1;
use parking_lot::Mutex;
use prost::Message;

use super::{
    shared_stack,
    tenant::{Tenant, reader},
};
use crate::support::{Stack, eventually};

const STATE: &str = "knockon_STATE";

/// A reconciler's connection, and what NATS has refused it.
struct User {
    nats: Client,
    refusals: Arc<Mutex<Vec<String>>>,
    pull_subject: String,
}

impl User {
    async fn of(stack: &Stack, tenant: &Tenant<'_>) -> Self {
        stack.environment_of(&tenant.name).await;
        let refusals = Arc::<Mutex<Vec<String>>>::default();
        let nats = eventually("the user to be admitted", async || {
            let refusals = refusals.clone();
            let login = stack.nats_login(&user_of(&tenant.account));
            let login = login.event_callback(move |event| {
                if let Event::ServerError(error) = event {
                    refusals.lock().push(error.to_string().to_lowercase());
                }
                std::future::ready(())
            });
            Box::pin(login.connect(stack.nats().url())).await
        })
        .await;
        let answer = tenant.client().await.get_operator(&tenant.name).await;
        Self {
            nats,
            refusals,
            pull_subject: answer.unwrap().pull_subject,
        }
    }

    /// Has the answer sent to `reply`.
    async fn request(&self, subject: &str, reply: &str) {
        let sent = self
            .nats
            .publish_with_reply(subject.to_owned(), reply.to_owned(), "".into());
        sent.await.unwrap();
    }

    async fn inbox(&self) -> (String, Subscriber) {
        let inbox = self.nats.new_inbox();
        (inbox.clone(), self.nats.subscribe(inbox).await.unwrap())
    }

    /// Takes its own next work item, and returns the name of the operator.
    async fn take_work(&self) -> String {
        let (inbox, mut replies) = self.inbox().await;
        let work = eventually("work", async || {
            self.request(&self.pull_subject, &inbox).await;
            replies.next().await.filter(|it| it.status.is_none())
        })
        .await;
        v1::Offer::decode(work.payload).unwrap().operator
    }

    async fn is_refused(&self, subject: &str) {
        let quoted = format!("{:?}", subject.to_lowercase());
        eventually(&format!("a refusal of {subject}"), async || {
            let refusals = self.refusals.lock();
            let is_it = |it: &String| it.contains("permissions violation") && it.contains(&quoted);
            refusals
                .iter()
                .any(is_it)
                .then_some(())
                .ok_or(format!("{refusals:?}"))
        })
        .await;
    }
}

#[tokio::test]
async fn a_reconciler_can_neither_read_nor_alter_state() {
    let stack = shared_stack().await;
    let tenant = reader(&stack, "tenant").await;
    let user = User::of(&stack, &tenant).await;
    let state = jetstream::new(stack.nats_client("indexer").await);
    let state = state.get_stream(STATE).await.unwrap();
    let pattern = format!(
        "knockon.type.*.*.v1.configmaps.object.{}.private",
        stack.namespace()
    );
    let stored = state
        .get_last_raw_message_by_subject(&pattern)
        .await
        .unwrap();

    let (inbox, mut replies) = user.inbox().await;
    let subjects = [
        stored.subject.to_string(),
        format!("$JS.API.STREAM.MSG.GET.{STATE}"),
        format!("$JS.API.DIRECT.GET.{STATE}"),
        format!("$JS.API.CONSUMER.CREATE.{STATE}"),
        format!("$JS.API.STREAM.PURGE.{STATE}"),
        format!("$JS.API.STREAM.DELETE.{STATE}"),
    ];
    for subject in subjects {
        user.request(&subject, &inbox).await;
        user.is_refused(&subject).await;
    }
    for subject in [">", "knockon.>", "_INBOX.>", "_INBOX.indexer.>"] {
        let _subscription = user.nats.subscribe(subject).await.unwrap();
        user.is_refused(subject).await;
    }
    // NATS lets a permitted request name any subject for its answer.
    user.request(&user.pull_subject, &stored.subject).await;
    assert_eq!(user.take_work().await, tenant.name);

    assert!(replies.next().now_or_never().is_none());
    let now = state
        .get_last_raw_message_by_subject(&pattern)
        .await
        .unwrap();
    assert_eq!(
        (now.sequence, now.payload),
        (stored.sequence, stored.payload)
    );
}

#[tokio::test]
async fn a_reconciler_cannot_take_anothers_work() {
    let stack = shared_stack().await;
    let (tenant, other) = (
        reader(&stack, "tenant").await,
        reader(&stack, "other").await,
    );
    let (user, victim) = (
        User::of(&stack, &tenant).await,
        User::of(&stack, &other).await,
    );
    let name = user_of(&other.account);
    let (inbox, mut replies) = user.inbox().await;
    user.request(&victim.pull_subject, &inbox).await;
    user.is_refused(&victim.pull_subject).await;
    // Its own subject, with the other's operator in it.
    let borrowed = user
        .pull_subject
        .replace(&format!(".{}.", tenant.name), &format!(".{}.", other.name));
    assert_ne!(borrowed, user.pull_subject);
    user.request(&borrowed, &inbox).await;
    user.nats.flush().await.unwrap();
    for subject in [format!("_INBOX.{name}.>"), victim.pull_subject.clone()] {
        let _subscription = user.nats.subscribe(subject.clone()).await.unwrap();
        user.is_refused(&subject).await;
    }
    assert_eq!(victim.take_work().await, other.name);
    assert!(replies.next().now_or_never().is_none());
}

#[tokio::test]
async fn nats_admits_nobody_without_a_password() {
    let stack = shared_stack().await;
    let logins = [
        ConnectOptions::new(),
        ConnectOptions::with_user_and_password("indexer".into(), "guess".into()),
    ];
    for login in logins {
        let login = login.add_root_certificates(stack.identities().ca_file());
        let refusal = Box::pin(login.connect(stack.nats().url())).await;
        let refusal = refusal.unwrap_err();
        assert_eq!(refusal.kind(), ConnectErrorKind::AuthorizationViolation);
    }
    let server = stack.nats_client("indexer").await.server_info();
    assert!(server.tls_required);
}
