//! One replica's part in one plan. It makes all runs of its operator, so that the secret values which
//! they generate need never leave it.

use std::time::Duration;

use knockon_bus::Pipe;
use knockon_proto::v1::{
    PreviewRequest, PreviewResponse,
    preview_request::{End, Kind as Request, Wrote},
    preview_response::{Kind as Response, Planned, Run},
};
use prost::Message;
use tokio::time::{Instant, sleep};

use crate::Context;

/// A replica whose offer has just been taken, or whose indexer has just gone, needs a moment.
const OFFER_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Session {
    /// Unique within the plan.
    pub id: usize,
    /// How many of the plan's changes it has been told of.
    pub heard: usize,
    pipe: Pipe,
}

/// Why a run came to no end.
pub(super) enum Broken {
    Lost,
    TooLarge,
}

impl Session {
    /// `None` if no replica offers itself.
    pub async fn open(context: &Context, operator: &str, id: usize) -> Option<Self> {
        let began = Instant::now();
        loop {
            if let Some(pipe) = context.bus.signals().request_preview(operator).await {
                return Some(Self { id, heard: 0, pipe });
            }
            if began.elapsed() > OFFER_TIMEOUT || context.replicas.count(operator) == 0 {
                return None;
            }
            sleep(REQUEST_INTERVAL).await;
        }
    }

    /// Makes one run. What the replica sends is taken from `room`, in bytes.
    pub async fn run(
        &mut self,
        news: Vec<Planned>,
        run: Run,
        room: &mut usize,
    ) -> Result<(Vec<Wrote>, End), Broken> {
        let news = news.into_iter().map(Response::Planned);
        for kind in news.chain([Response::Run(run)]).map(Some) {
            let message = PreviewResponse { kind }.encode_to_vec();
            self.pipe.send(&message).await.map_err(|_| Broken::Lost)?;
        }
        let mut writes = Vec::new();
        loop {
            let message = self.pipe.receive().await.ok_or(Broken::Lost)?;
            *room = room.checked_sub(message.len()).ok_or(Broken::TooLarge)?;
            match PreviewRequest::decode(message).ok().and_then(|it| it.kind) {
                Some(Request::Wrote(wrote)) => writes.push(wrote),
                Some(Request::End(end)) => return Ok((writes, end)),
                _ => return Err(Broken::Lost),
            }
        }
    }
}
