//! Who the indexer answers.

use knockon_kube::access::AUDIENCE;
use knockon_proto::v1::{
    run_request::{End, Kind, Renew},
    run_response::Kind as Response,
};
use tonic::{Code, transport::Endpoint};

use super::{client::Client, shared_stack, tenant::reader};
use crate::support::eventually;

#[tokio::test]
async fn only_the_operators_own_token_for_knockon_is_accepted() {
    let stack = shared_stack().await;
    let (owner, other) = (reader(&stack, "owner").await, reader(&stack, "other").await);
    let cases = [
        (None, Code::Unauthenticated, "no bearer token"),
        (Some("forged".into()), Code::Unauthenticated, AUDIENCE),
        (
            Some(owner.token(&[]).await),
            Code::Unauthenticated,
            AUDIENCE,
        ),
        (
            Some(owner.token(&["vault"]).await),
            Code::Unauthenticated,
            AUDIENCE,
        ),
        (
            Some(other.token(&[AUDIENCE]).await),
            Code::PermissionDenied,
            &other.name,
        ),
    ];
    for (token, code, cause) in cases {
        let client = Client::new(&stack, token.as_deref());
        let refusals = [
            client.get_operator(&owner.name).await.err(),
            client.begin(&owner.name).await.err(),
        ];
        for refusal in refusals.map(Option::unwrap) {
            assert_eq!(refusal.code(), code, "{refusal}");
            assert!(refusal.message().contains(cause), "{refusal}");
        }
    }

    let mut run = owner.client().await.run(&owner.name).await;
    let found = run.list("configmaps", "").await.unwrap();
    assert!(found.contains(&format!("{}/private", stack.namespace())));
}

#[tokio::test]
async fn a_stream_carries_further_runs_of_its_own_operator_only() {
    let stack = shared_stack().await;
    let (owner, other) = (reader(&stack, "owner").await, reader(&stack, "other").await);
    let mut stream = owner.client().await.run(&owner.name).await;
    for requeue_after_millis in [Some(0), None] {
        stream.send(Kind::End(End {
            requeue_after_millis,
            ..End::default()
        }));
        // As from a replica that has yet to hear that its run is over.
        stream.send(Kind::Renew(Renew {}));
        assert!(matches!(stream.receive().await, Ok(Response::Ended(_))));
        if requeue_after_millis.is_some() {
            eventually("the next run", async || {
                stream.begin(&owner.name).await.unwrap()
            })
            .await;
        }
    }
    assert!(!stream.begin(&owner.name).await.unwrap());
    let refusal = stream.begin(&other.name).await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied, "{refusal}");
}

#[tokio::test]
async fn the_indexer_answers_nothing_without_tls() {
    let stack = shared_stack().await;
    let owner = reader(&stack, "owner").await;
    let token = owner.token(&[AUDIENCE]).await;
    let plain = Endpoint::from_shared(stack.indexer_url().replace("https:", "http:")).unwrap();
    let plain = Client::at(&plain, Some(&token));
    assert!(plain.get_operator(&owner.name).await.is_err());

    let secure = Client::new(&stack, Some(&token));
    let answer = secure.get_operator(&owner.name).await.unwrap();
    assert_eq!(answer.waiting_for, "");
}

#[tokio::test]
async fn deleting_the_service_account_ends_its_open_run() {
    let stack = shared_stack().await;
    let owner = reader(&stack, "owner").await;
    let client = owner.client().await;
    let mut run = client.run(&owner.name).await;

    let accounts = stack.objects("v1", "ServiceAccount");
    accounts
        .in_namespace(&owner.account.namespace)
        .delete(&owner.account.name)
        .await;
    let end = eventually("the run to be ended", async || {
        run.send(Kind::Renew(Renew {}));
        run.receive().await.err()
    })
    .await;
    assert_eq!(end.code(), Code::Unauthenticated, "{end}");
    let refusal = client.get_operator(&owner.name).await.unwrap_err();
    assert_eq!(refusal.code(), Code::Unauthenticated, "{refusal}");
}
