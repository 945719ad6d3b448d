//! Claiming a primary, and keeping the claim until the receipt is stored.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, channel::mpsc};
use knockon_core::{Cause, Revision, RunKey, Stage, Trace};
use knockon_proto::v1::{
    self,
    run_request::{self, Kind as Request},
    run_response::Kind as Response,
};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};
use tonic::Status;

use crate::{Session, claim::Claim, state::RunState};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// A stream to an indexer, which carries one run at a time.
pub trait Transport {
    /// Queues a request. A broken stream shows in [`receive`](Self::receive).
    fn send(&mut self, request: Request);

    /// The next response. Dropping the future must lose nothing.
    fn receive(&mut self) -> impl Future<Output = Result<Response, Status>> + Send;
}

/// A run whose primary is claimed.
pub struct Started {
    /// For the operator.
    pub session: Session,
    /// To be driven beside the operator.
    pub driver: Driver,
    /// Why the primary runs.
    pub cause: Cause,
    /// Where it is in its life.
    pub stage: Stage,
    /// The parent of the run's span.
    pub trace: Option<Trace>,
}

/// Renews the claim, and passes the session's messages on. Dropping it ends the session.
pub struct Driver {
    state: Arc<Mutex<RunState>>,
    outbox: mpsc::UnboundedReceiver<Request>,
    claim: Claim,
    claimed_until: watch::Sender<Instant>,
}

/// Claims a primary; `None` if it is no longer due.
pub async fn begin(
    transport: &mut impl Transport,
    key: &RunKey,
    revision: &Revision,
) -> Result<Option<Started>, Status> {
    let requested_at = Instant::now();
    transport.send(Request::Begin(run_request::Begin {
        key: Some(key.into()),
        revision: revision.name.to_string(),
        build: revision.build.to_string(),
        prefetch: true,
        ..Default::default()
    }));
    let Response::Started(mut started) = answer(transport).await? else {
        return Ok(None);
    };
    let stage = Stage::try_from(started.stage()).map_err(|e| Status::internal(e.to_string()))?;
    let cause = started.cause.take().unwrap_or_default().into();
    let trace = started.trace.take().and_then(v1::Trace::checked);
    let claim = Claim::new(requested_at, Duration::from_millis(started.claim_millis));
    // Tokio's channel would set aside room for 32 messages.
    let (requests, outbox) = mpsc::unbounded();
    let driver = Driver {
        state: Arc::new(Mutex::new(RunState::new(started, requests))),
        outbox,
        claimed_until: watch::Sender::new(claim.holds_until),
        claim,
    };
    let session = Session {
        state: driver.state.clone(),
        claimed_until: driver.claimed_until.subscribe(),
    };
    Ok(Some(Started {
        session,
        driver,
        cause,
        stage,
        trace,
    }))
}

impl Started {
    /// Gives the claim back in place of a run. The transport can then carry another.
    pub async fn release(self, transport: &mut impl Transport) -> Result<(), Status> {
        transport.send(Request::Release(run_request::Release {}));
        answer(transport).await.map(drop)
    }
}

async fn answer(transport: &mut impl Transport) -> Result<Response, Status> {
    let answer = timeout(ANSWER_TIMEOUT, transport.receive()).await;
    answer.map_err(|_| Status::deadline_exceeded("the indexer does not answer"))?
}

impl Driver {
    /// Returns once the receipt is stored. The transport can then carry another run.
    pub async fn drive(mut self, transport: &mut impl Transport) -> Result<(), Status> {
        let mut has_ended = false;
        loop {
            tokio::select! {
                // Renewing comes first, so that no stream of reads can hold it up.
                biased;
                () = sleep_until(self.claim.renew_at), if !has_ended => {
                    self.claim.renewal_sent(Instant::now());
                    transport.send(Request::Renew(run_request::Renew {}));
                }
                Some(request) = self.outbox.next() => {
                    has_ended = matches!(request, Request::End(_));
                    transport.send(request);
                }
                response = transport.receive() => match response? {
                    Response::Ended(_) => return Ok(()),
                    Response::Renewed(_) => {
                        self.claim.renewal_answered();
                        self.claimed_until.send_replace(self.claim.holds_until);
                    }
                    reply => self.state.lock().receive(reply),
                },
            }
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.state.lock().close();
    }
}
