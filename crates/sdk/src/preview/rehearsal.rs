//! A session with no indexer behind it, so that a previewed run claims nothing and leaves no receipt.

use std::collections::VecDeque;

use knockon_client::{Request, Response, Transport};
use knockon_core::{Cause, ObjectName, Outcome, Revision, RunKey, Stage};
use knockon_proto::v1::{
    self,
    run_request::wrote::Write,
    run_response::{Ended, Refused, Renewed, Started},
};
use tonic::Status;

use crate::executor::Executor;

const CLAIM_MILLIS: u64 = 3_600_000;

/// What the run would have told an indexer about the next one.
#[derive(Default)]
pub(super) struct Heard {
    pub wakes_itself: bool,
    pub requeue_after_millis: Option<u64>,
}

#[derive(Default)]
struct Rehearsal {
    responses: VecDeque<Response>,
    heard: Heard,
}

pub(super) async fn rehearse(
    executor: &Executor,
    primary: ObjectName,
    stage: Stage,
    cause: Cause,
) -> (Outcome, Heard) {
    let mut rehearsal = Rehearsal::default();
    let key = RunKey {
        operator: "".into(),
        primary,
    };
    let begun = knockon_client::begin(&mut rehearsal, &key, &Revision::default()).await;
    let Ok(Some(begun)) = begun else {
        let outcome = Outcome::Failed("the preview did not start".into());
        return (outcome, rehearsal.heard);
    };
    let work = executor.execute(begun.session, key.primary, stage, cause, None);
    let (outcome, _) = tokio::join!(work, begun.driver.drive(&mut rehearsal));
    (outcome, rehearsal.heard)
}

impl Transport for Rehearsal {
    fn send(&mut self, request: Request) {
        let response = match request {
            Request::Begin(_) => Response::Started(Started {
                stage: v1::Stage::Live.into(),
                claim_millis: CLAIM_MILLIS,
                ..Started::default()
            }),
            Request::Renew(_) => Response::Renewed(Renewed {}),
            Request::Read(read) => Response::Refused(Refused {
                id: read.id,
                reason: "a preview cannot make this read".into(),
            }),
            Request::Wrote(wrote) => {
                self.heard.wakes_itself |= match wrote.write {
                    Some(Write::Updated(it)) if it.based_on.is_none() => true,
                    Some(Write::Deleted(_)) => true,
                    _ => wrote.outdates_read,
                };
                return;
            }
            Request::End(end) => {
                self.heard.requeue_after_millis = end.requeue_after_millis;
                Response::Ended(Ended::default())
            }
            Request::Took(_) | Request::Observed(_) | Request::Release(_) => return,
        };
        self.responses.push_back(response);
    }

    /// Only `send` adds a response, and it cannot be called while this future lives.
    async fn receive(&mut self) -> Result<Response, Status> {
        match self.responses.pop_front() {
            Some(response) => Ok(response),
            None => std::future::pending().await,
        }
    }
}
