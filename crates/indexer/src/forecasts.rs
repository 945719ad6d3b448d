//! The answers that go to a replica with the start of its run.

use knockon_index::Forecast;
use knockon_proto::v1::run_response;
use prost::Message;
use tonic::Status;

/// Past this, sending what a run may not need costs more than a round trip.
const MOST_BYTES: usize = 128 << 10;

/// Those that can still be taken, at their places in the message.
#[derive(Default)]
pub(crate) struct Forecasts(Vec<Option<Forecast>>);

impl Forecasts {
    /// Keeps as many as fit a small message, and returns them as they are to be sent.
    pub fn offer(forecasts: Vec<Forecast>) -> (Self, Vec<run_response::Forecast>) {
        let mut room = MOST_BYTES;
        let fitting = forecasts.into_iter().filter_map(|forecast| {
            let message = run_response::Forecast {
                type_key: Some((&forecast.type_key).into()),
                query: Some((&*forecast.query).into()),
                objects: forecast.objects.iter().map(|it| (&**it).into()).collect(),
                served: forecast.served,
            };
            room = room.checked_sub(message.encoded_len())?;
            Some((Some(forecast), message))
        });
        let (kept, messages) = fitting.unzip();
        (Self(kept), messages)
    }

    pub fn take(&mut self, place: u32) -> Result<Forecast, Status> {
        let forecast = self.0.get_mut(place as usize).and_then(Option::take);
        forecast.ok_or_else(|| Status::invalid_argument("Took names no forecast that still stands"))
    }
}
