//! A replica's part in `knockon plan`. Previews have threads of their own, and no slot of a real run.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use knockon_api::plan::mask::unmask;
use knockon_core::{ObjectKey, Stage, TypeKey};
use knockon_kube::{Clusters, overlay};
use knockon_proto::v1::{
    PreviewRequest, PreviewResponse,
    preview_request::{End, Kind as Request, Offer, Read, Wrote},
    preview_response::{Found, Kind as Response, Planned, Run, planned::State},
};
use knockon_runtime::{Retry, Service};
use serde_json::{Value, json};
use tokio::{
    sync::{Semaphore, mpsc, oneshot, watch},
    task::{JoinSet, spawn_blocking},
};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use tracing::Instrument;

use super::{indexers::Route, runner::Runner, workers::Workers};
use crate::{
    executor::Executor,
    preview::{Base, Pass, Preview},
};

const PLANS_AT_ONCE: usize = 4;

/// A stream that a plan has taken up.
struct Stream {
    requests: mpsc::UnboundedSender<PreviewRequest>,
    responses: Streaming<PreviewResponse>,
    reads: mpsc::UnboundedReceiver<(Read, oneshot::Sender<Found>)>,
    /// One for each `Read` that has not been answered, in order.
    readers: VecDeque<oneshot::Sender<Found>>,
}

/// Keeps one offer open for as long as the replica can take another plan.
pub(super) async fn offer(
    service: Service,
    runner: Arc<Runner>,
    mut route: watch::Receiver<Option<Route>>,
) {
    if !runner.executor.declaration().previewable {
        return;
    }
    let (places, mut plans) = (Arc::new(Semaphore::new(PLANS_AT_ONCE)), JoinSet::new());
    let offer = async {
        let mut retry = Retry::default();
        while let Ok(place) = places.clone().acquire_owned().await {
            while plans.try_join_next().is_some() {}
            let (reader, reads) = mpsc::unbounded_channel();
            let Some((stream, first)) = Stream::await_plan(&runner, &mut route, reads).await else {
                retry.pause().await;
                continue;
            };
            let (runner, clusters) = (runner.clone(), service.clusters().clone());
            let span = tracing::info_span!("preview", operator = runner.name);
            let preview = Preview::new(Base::Index(reader));
            let plan = async move {
                stream.take_part(first, &runner, &preview, &clusters).await;
                drop(place);
            };
            plans.spawn(plan.instrument(span));
        }
    };
    service.stopping().run_until_cancelled(offer).await;
}

impl Stream {
    async fn await_plan(
        runner: &Runner,
        route: &mut watch::Receiver<Option<Route>>,
        reads: mpsc::UnboundedReceiver<(Read, oneshot::Sender<Found>)>,
    ) -> Option<(Self, Response)> {
        let Route { streams, .. } = route.wait_for(Option::is_some).await.ok()?.clone()?;
        let mut indexer = streams.indexer();
        drop(streams);
        let (requests, outgoing) = mpsc::unbounded_channel();
        let kind = Some(Request::Offer(Offer {
            operator: runner.name.clone(),
            revision: runner.revision.name.to_string(),
            build: runner.revision.build.to_string(),
        }));
        requests.send(PreviewRequest { kind }).ok()?;
        let call = indexer.preview(UnboundedReceiverStream::new(outgoing));
        let mut stream = Self {
            requests,
            responses: call.await.ok()?.into_inner(),
            reads,
            readers: VecDeque::new(),
        };
        let first = stream.next().await?;
        Some((stream, first))
    }

    fn send(&self, kind: Request) {
        let _ = self.requests.send(PreviewRequest { kind: Some(kind) });
    }

    /// Passes reads and their answers on, until another message comes; `None` once the plan is over.
    async fn next(&mut self) -> Option<Response> {
        loop {
            tokio::select! {
                Some((read, reader)) = self.reads.recv() => {
                    self.send(Request::Read(read));
                    self.readers.push_back(reader);
                }
                response = self.responses.message() => match response.ok()??.kind? {
                    Response::Found(found) => _ = self.readers.pop_front()?.send(found),
                    other => return Some(other),
                },
            }
        }
    }

    async fn take_part(
        mut self,
        mut message: Response,
        runner: &Runner,
        preview: &Arc<Preview>,
        clusters: &Clusters,
    ) -> Option<()> {
        let workers = Workers::start(1).ok()?;
        let executor = runner.executor.previewing(preview, &workers.handle);
        loop {
            match message {
                Response::Planned(planned) => take_in(preview, clusters, planned).await?,
                Response::Run(run) => {
                    let messages = tokio::select! {
                        messages = make_run(preview, &executor, run) => messages?,
                        _ = self.next() => return None,
                    };
                    for message in messages {
                        self.send(message);
                    }
                }
                Response::Found(_) => return None,
            }
            message = self.next().await?;
        }
    }
}

/// Adds someone else's change to the overlay. What was left out of it comes from the API server, with
/// the operator's own rights.
async fn take_in(preview: &Preview, clusters: &Clusters, planned: Planned) -> Option<()> {
    let key = ObjectKey {
        type_key: planned.type_key?.into(),
        name: planned.name?.into(),
    };
    let api = clusters.named(&key.type_key.cluster);
    let fetch = async || overlay::stored(&api, &key).await.ok();
    // No run will read the stored Secret now, but other objects may hold copies of its values.
    let mut secret = None;
    if (&*key.type_key.group, &*key.type_key.resource) == ("", "secrets")
        && let Some(stored) = secret.insert(fetch().await?)
    {
        preview.secrets.note(stored.to_string().into());
    }
    let stored = async || match secret {
        Some(fetched) => Some(fetched),
        None => fetch().await,
    };
    let object = match planned.state? {
        State::Gone(_) => None,
        State::Whole(json) => Some(serde_json::from_slice(&json).ok()?),
        State::Masked(json) => {
            let masked = serde_json::from_slice(&json).ok()?;
            Some(unmask(masked, stored().await?.as_ref()))
        }
        State::Marked(version) => {
            let current = match preview.overlay.get(&key) {
                Some(planned) => planned.map(Arc::unwrap_or_clone),
                None => stored().await?,
            };
            let mut current = current.filter(|it| it["metadata"].is_object());
            if let Some(object) = &mut current {
                overlay::mark(object);
                object["metadata"]["resourceVersion"] = json!(version);
            }
            current
        }
    };
    preview.overlay.set(&key, object);
    Some(())
}

async fn make_run(preview: &Arc<Preview>, executor: &Executor, run: Run) -> Option<Vec<Request>> {
    let stage = Stage::try_from(run.stage()).ok()?;
    let (primary, cause) = (run.primary?.into(), run.cause?.into());
    let pass = preview.run(executor, primary, stage, cause).await;
    let mut sensitive = executor.sensitive_types();
    sensitive.extend(run.sensitive_types.into_iter().map(TypeKey::from));
    // The objects may be large, and this runtime renews the claims of real runs.
    let preview = preview.clone();
    let messages = spawn_blocking(move || messages(&preview, pass, &sensitive));
    messages.await.ok()
}

fn messages(preview: &Preview, pass: Pass, sensitive: &[TypeKey]) -> Vec<Request> {
    let encode = |it: Option<Value>| it.map(|it| Bytes::from(it.to_string())).unwrap_or_default();
    let masked = preview.mask(&pass.changes, sensitive);
    let writes = pass.changes.iter().zip(masked).map(|(change, masked)| {
        let [before, after] = masked.states.map(encode);
        Request::Wrote(Wrote {
            type_key: Some((&change.key.type_key).into()),
            name: Some((&change.key.name).into()),
            before,
            after,
            masked: encode(masked.against_stored),
            unchecked: change.unchecked.unwrap_or_default().into(),
        })
    });
    let end = Request::End(End {
        outcome: Some((&pass.outcome).into()),
        reads: pass.reads,
        again: pass.again,
        has_timer: pass.has_timer,
    });
    writes.chain([end]).collect()
}
