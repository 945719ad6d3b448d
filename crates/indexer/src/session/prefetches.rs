//! The answers that go to a replica with the start of its run.

use knockon_index::Prefetch;
use knockon_proto::v1::run_response;
use prost::Message;
use tonic::Status;

/// Past this, sending what a run may not need costs more than a round trip.
const MOST_BYTES: usize = 128 << 10;

/// Those that can still be taken, at their places in the message.
#[derive(Default)]
pub(crate) struct Prefetches(Vec<Option<Prefetch>>);

impl Prefetches {
    /// Keeps as many as fit a small message, and returns them as they are to be sent.
    pub fn offer(prefetches: Vec<Prefetch>) -> (Self, Vec<run_response::Prefetch>) {
        let mut room = MOST_BYTES;
        let fitting = prefetches.into_iter().filter_map(|prefetch| {
            let message = run_response::Prefetch {
                type_key: Some((&prefetch.type_key).into()),
                query: Some((&prefetch.query).into()),
                items: prefetch.objects.iter().map(|it| (&**it).into()).collect(),
                served: prefetch.served,
            };
            room = room.checked_sub(message.encoded_len())?;
            Some((Some(prefetch), message))
        });
        let (kept, messages) = fitting.unzip();
        (Self(kept), messages)
    }

    pub fn take(&mut self, place: u32) -> Result<Prefetch, Status> {
        let prefetch = self.0.get_mut(place as usize).and_then(Option::take);
        prefetch.ok_or_else(|| Status::invalid_argument("Took names no prefetch that still stands"))
    }
}
