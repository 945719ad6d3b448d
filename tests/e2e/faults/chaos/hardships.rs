//! Ordinary events that could stop every wake-up, though no process dies.

use std::time::Duration;

use axum::{
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use knockon_sandbox::Port;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{recorder, rig::Rig};
use crate::{
    faults::{
        link::Link,
        storage::{Hog, limit_account},
    },
    support::{
        Stack, account_of, eventually,
        gateway::{Asked, Fault, Gateway, asks, is_token_review},
    },
};

const COPIES: &str = "copies.chaos.knockon.dev";
const NEIGHBOUR: &str = "neighbour";

const DISTANCE_TO_NATS: Duration = Duration::from_millis(20);

/// What stands between the services and their servers.
pub struct Detours {
    /// For watchers and recorders.
    gateway: Gateway,
    /// For indexers.
    reviews: Gateway,
    pub nats: Link,
}

impl Detours {
    pub async fn start(stack: &Stack) -> Self {
        stack.expect_faults();
        Self {
            gateway: Gateway::start(stack).await,
            reviews: Gateway::start(stack).await,
            nats: Link::start(&stack.nats().url(), DISTANCE_TO_NATS).await,
        }
    }

    /// The flags that send a service this way.
    pub fn flags(&self, service: &str) -> Vec<&str> {
        let through_gateway = self.gateway.flags();
        match service {
            "indexer" => self.reviews.flags().into(),
            "watcher" => [through_gateway, ["--access-review-interval", "5s"]].concat(),
            _ => through_gateway.into(),
        }
    }
}

impl Rig {
    fn detours(&self) -> &Detours {
        self.detours.as_ref().unwrap()
    }

    /// Has the gateway answer some requests itself. The result waits until it has done so.
    fn intercept(
        &self,
        mut rule: impl FnMut(&mut Asked) -> Option<Response> + Send + 'static,
    ) -> impl Future<Output = ()> {
        let (answered, mut has_answered) = watch::channel(false);
        self.detours()
            .gateway
            .intercept(move |request| rule(request).inspect(|_| _ = answered.send_replace(true)));
        eventually("the fault to meet a request", async move || {
            *has_answered.borrow_and_update()
        })
    }

    pub async fn stop_the_only_watcher(&self) {
        let watchers = self.running("watcher");
        watchers[1].stop().await;
        watchers[0].pause();
        self.wait_for_a_stall("watcher").await;
        watchers[0].resume();
        watchers[1].start();
    }

    /// Copies come to be stored in a version that only a webhook can turn into the watched one.
    pub async fn break_the_conversion_webhook(&self) {
        let crds = self
            .stack
            .objects("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let mut old = crds.get(COPIES).await["spec"]["versions"][0].take();
        let mut new = old.clone();
        (old["storage"], new["storage"], new["name"]) = (false.into(), true.into(), "v2".into());
        crds.patch(COPIES, json!({"spec": {"versions": [old, new]}}))
            .await;
        let copies = self.stack.objects("chaos.knockon.dev/v2", "Copy");
        let stranger = copies.in_namespace("default");
        stranger
            .create(json!({"metadata": {"name": "stranger"}}))
            .await;

        let closed = Port::reserve(self.stack.dir(), "no-webhook").unwrap();
        let webhook = json!({
            "clientConfig": {"url": format!("https://{}", closed.address())},
            "conversionReviewVersions": ["v1"],
        });
        let convert = async |how: Value| {
            crds.patch(COPIES, json!({"spec": {"conversion": how}}))
                .await
        };
        convert(json!({"strategy": "Webhook", "webhook": webhook})).await;
        self.wait_for_a_stall("conversion webhook").await;
        convert(json!({"strategy": "None", "webhook": null})).await;
    }

    /// The recorder reads every ConfigMap, so it is among those who suffer.
    pub async fn outgrow_the_storage_limit(&self) {
        let limit = |portions| {
            limit_account(&self.stack, portions * Hog::PORTION);
            self.stack.nats().reload();
        };
        limit(8);
        let hog = Hog::declare(&self.stack).await;
        hog.grow(0..10).await;
        self.wait_for_a_stall("storage limit").await;
        hog.shrink(0..10).await;
        self.undeclare("hog").await;
        // Edits go on, so there may be no moment at which every Mirror is right.
        eventually("work to go on under the limit", async || {
            self.stalls.is_below(Duration::from_secs(5))
        })
        .await;
        limit(4096);
    }

    /// For 10 s, ConfigMaps that no run reads change 100 times a second, or as often as they can.
    pub async fn flood_one_type(&self) {
        let start = tokio::time::Instant::now();
        let edit = async |n: u32| {
            tokio::time::sleep_until(start + Duration::from_millis(10) * n).await;
            let (name, value) = (format!("flood-{}", n % 50), n.to_string());
            self.editor.set(&name, &value).await.unwrap();
        };
        futures::stream::iter(0..1000)
            .for_each_concurrent(8, edit)
            .await;
    }

    /// Each edit calls for a list of ConfigMaps, and none of those lists ends.
    pub async fn edit_a_neighbours_declaration(&self) {
        let met = self.intercept(|request| {
            let refusal = || StatusCode::INTERNAL_SERVER_ERROR.into_response();
            asks(request, &["/v1/configmaps", "limit=500"]).then(refusal)
        });
        let declarations = self.stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
        let primary = json!({"group": "chaos.knockon.dev", "version": "v1", "resource": "mirrors"});
        for key in ["a", "b", "c"] {
            let references = [json!({"name": format!("$.data.{key}")})];
            let input =
                json!({"version": "v1", "resource": "configmaps", "references": references});
            let account = account_of(recorder::NAME);
            let spec = json!({"serviceAccount": account, "primary": primary, "inputs": [input]});
            let declaration = json!({"metadata": {"name": NEIGHBOUR}, "spec": spec});
            declarations.apply(declaration).await;
            self.editor.wait_for(12).await;
        }
        met.await;
    }

    /// ConfigMaps are listed in short pages, and one in five is refused.
    pub async fn throttle_pages(&self) {
        let mut pages = 0_u32;
        let met = self.intercept(move |request| {
            if !asks(request, &["/v1/configmaps", "limit=500"]) {
                return None;
            }
            let uri = request.uri().to_string().replace("limit=500", "limit=4");
            *request.uri_mut() = uri.parse().unwrap();
            pages += 1;
            let refusal = (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]);
            (pages % 5 == 2).then(|| refusal.into_response())
        });
        self.expire_watch().await;
        met.await;
    }

    pub async fn refuse_writes(&self) {
        let met = self.intercept(|request| {
            let is_write = request.method() != Method::GET && asks(request, &["/apis/chaos."]);
            is_write.then(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
        });
        met.await;
        self.wait_for_a_stall("RunsFailing").await;
        self.detours().gateway.heal();
    }

    /// The recorders restart with new tokens, one after the other.
    pub async fn slow_token_reviews(&self) {
        let delay = Fault::Delay(Duration::from_secs(6));
        self.detours().reviews.inject(is_token_review, delay);
        for replica in self.running(recorder::NAME) {
            replica.stop().await;
            self.stack.environment_of(recorder::NAME).await;
            replica.start();
            replica.ready().await;
        }
        self.detours().reviews.wait_for_hit().await;
    }

    pub async fn fail_access_reviews(&self) {
        let met = self.intercept(|request| {
            let status = json!({"allowed": false, "evaluationError": "the authorizer is down"});
            let review = axum::Json(json!({"spec": {}, "status": status}));
            asks(request, &["/subjectaccessreviews"]).then(|| review.into_response())
        });
        met.await;
    }

    pub async fn end_hardships(&self) {
        self.detours().reviews.heal();
        self.detours().gateway.heal();
        self.undeclare(NEIGHBOUR).await;
    }

    async fn undeclare(&self, name: &str) {
        let declarations = self.stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
        if declarations.find(name).await.is_some() {
            declarations.delete(name).await;
        }
    }
}
