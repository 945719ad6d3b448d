//! The answers that came with the start of a run.

use std::time::Duration;

use knockon_model::{Query, TypeKey};
use knockon_proto::v1::{self, run_response::Forecast};
use tokio::time::Instant;

use super::Reply;

/// An older answer would be as correct, since a change runs the primary again, but that run is wasted.
const FRESH_FOR: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Forecasts {
    /// Each with its place in the message.
    standing: Vec<(u32, Forecast)>,
    fresh_until: Option<Instant>,
}

impl Forecasts {
    pub fn new(forecasts: Vec<Forecast>, now: Instant) -> Self {
        Self {
            standing: (0..).zip(forecasts).collect(),
            fresh_until: Some(now + FRESH_FOR),
        }
    }

    /// The forecast for a query, and its place. Without one the run gets a newer answer, and the
    /// other forecasts of that type go, so that it never sees the type move back in time.
    pub fn take(&mut self, of: &TypeKey, query: &Query, now: Instant) -> Option<(u32, Reply)> {
        self.fresh_until.filter(|until| now < *until)?;
        let (type_key, query) = (Some(v1::TypeKey::from(of)), Some(v1::Query::from(query)));
        let answers = |it: &Forecast| it.type_key == type_key && it.query == query;
        let Some(found) = self.standing.iter().position(|(_, it)| answers(it)) else {
            self.standing.retain(|(_, it)| it.type_key != type_key);
            return None;
        };
        let (place, forecast) = self.standing.swap_remove(found);
        let reply = Reply::Found {
            objects: forecast.objects.into_iter().map(Into::into).collect(),
            served: forecast.served,
        };
        Some((place, reply))
    }
}

#[cfg(test)]
mod tests {
    use knockon_model::ObjectName;

    use super::*;

    fn question(resource: &str, name: &str) -> (TypeKey, Query) {
        let query = Query::Get(ObjectName::new("here", name));
        (TypeKey::local("", "v1", resource), query)
    }

    /// Which forecast serves each of `reads`, made this long after the start.
    fn served(after: Duration, reads: &[(&str, &str)]) -> Vec<Option<u32>> {
        let sent = [("pods", "a"), ("pods", "b"), ("nodes", "a")].map(|(resource, name)| {
            let (type_key, query) = question(resource, name);
            Forecast {
                type_key: Some((&type_key).into()),
                query: Some((&query).into()),
                ..Forecast::default()
            }
        });
        let start = Instant::now();
        let mut forecasts = Forecasts::new(sent.into(), start);
        let take = |(resource, name): &(&str, &str)| {
            let (type_key, query) = question(resource, name);
            Some(forecasts.take(&type_key, &query, start + after)?.0)
        };
        reads.iter().map(take).collect()
    }

    #[test]
    fn a_forecast_serves_its_own_query_once() {
        let reads = [("pods", "a"), ("nodes", "a"), ("pods", "b"), ("pods", "a")];
        let expected = [Some(0), Some(2), Some(1), None];
        assert_eq!(served(Duration::ZERO, &reads), expected);
    }

    #[test]
    fn a_newer_answer_ends_the_forecasts_of_its_type() {
        let reads = [("pods", "c"), ("pods", "a"), ("nodes", "a")];
        assert_eq!(served(Duration::ZERO, &reads), [None, None, Some(2)]);
    }

    #[test]
    fn a_stale_forecast_serves_nothing() {
        assert_eq!(served(FRESH_FOR, &[("pods", "a")]), [None]);
    }
}
