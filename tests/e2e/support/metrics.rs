//! The API server's own counts of watches and requests.

use kube::Client;

/// One reading of `/metrics`.
///
/// It counts every client, and the garbage collector alone watches each type once. So compare two
/// readings, or use [`super::Audit`] to tell clients apart.
pub struct Metrics(String);

impl Metrics {
    /// Reads them from an API server.
    pub async fn read(client: &Client) -> Self {
        let request = http::Request::get("/metrics").body(Vec::new()).unwrap();
        Self(client.request_text(request).await.unwrap())
    }

    /// The watches now open on a resource, such as `configmaps`.
    pub fn watches(&self, resource: &str) -> u64 {
        self.sum(
            "apiserver_longrunning_requests",
            &[("resource", resource), ("verb", "WATCH")],
        )
    }

    /// The list requests for a resource so far.
    pub fn lists(&self, resource: &str) -> u64 {
        self.requests(resource, "LIST")
    }

    /// The write requests for a resource and its subresources so far, failed ones included.
    pub fn writes(&self, resource: &str) -> u64 {
        let verbs = [
            "POST",
            "PUT",
            "PATCH",
            "APPLY",
            "DELETE",
            "DELETECOLLECTION",
        ];
        verbs.iter().map(|verb| self.requests(resource, verb)).sum()
    }

    fn requests(&self, resource: &str, verb: &str) -> u64 {
        self.sum(
            "apiserver_request_total",
            &[("resource", resource), ("verb", verb)],
        )
    }

    /// The sum of the series of a whole-numbered metric that have all of `labels`.
    pub fn sum(&self, metric: &str, labels: &[(&str, &str)]) -> u64 {
        let wanted: Vec<_> = labels
            .iter()
            .map(|(key, value)| format!("{key}=\"{value}\""))
            .collect();
        let series = self.0.lines().filter_map(|line| {
            line.strip_prefix(metric)?
                .strip_prefix('{')?
                .rsplit_once("} ")
        });
        series
            .filter(|(labels, _)| {
                wanted
                    .iter()
                    .all(|pair| labels.split(',').any(|label| label == pair))
            })
            .map(|(_, value)| value.parse::<u64>().unwrap())
            .sum()
    }
}
