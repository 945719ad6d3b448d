//! What `/metrics` serves. Every name but an operator's own gets the prefix `knockon_`.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
pub use prometheus_client::metrics::{counter::Counter, gauge::Gauge, histogram::Histogram};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, text},
    metrics::{MetricType, family},
    registry::{self, Metric},
};

/// That of the page.
pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const SECONDS: [f64; 14] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0,
];

/// A metric for each combination of `N` labels.
pub type Family<M, const N: usize> = family::Family<[Label; N], M>;

/// A label's name and value.
pub type Label = (&'static str, Arc<str>);

/// One service's metrics.
#[derive(Clone)]
pub struct Registry {
    prefixed: Arc<Mutex<registry::Registry>>,
    included: Arc<Mutex<Vec<registry::Registry>>>,
}

/// A histogram of durations from a millisecond to two minutes.
pub fn seconds() -> Histogram {
    Histogram::new(SECONDS)
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            prefixed: Arc::new(Mutex::new(registry::Registry::with_prefix("knockon"))),
            included: Arc::default(),
        }
    }
}

impl Registry {
    /// Serves a metric, and hands it back. A counter's name gains `_total`.
    pub fn register<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        self.prefixed.lock().register(name, help, metric.clone());
        metric
    }

    /// Serves the gauges that `measure` reports at each scrape.
    pub fn measure(&self, measure: impl Fn(&mut Gauges) + Send + Sync + 'static) {
        self.prefixed
            .lock()
            .register_collector(Box::new(Measured(Box::new(measure))));
    }

    /// Serves an operator's own metrics, under the names that they have.
    pub fn include(&self, registry: registry::Registry) {
        self.included.lock().push(registry);
    }

    /// The page, in the OpenMetrics text format.
    pub fn render(&self) -> String {
        let mut page = String::new();
        for registry in self.included.lock().iter() {
            // An operator's collector may fail, which must not spoil the rest of the page.
            let length = page.len();
            if text::encode_registry(&mut page, registry).is_err() {
                page.truncate(length);
            }
        }
        // Writing to a string does not fail.
        let _ = text::encode(&mut page, &self.prefixed.lock());
        page
    }
}

/// The gauges of one scrape.
#[derive(Default)]
pub struct Gauges(Vec<(&'static str, &'static str, Vec<Sample>)>);

type Sample = (Vec<(&'static str, String)>, u64);

impl Gauges {
    /// Adds a gauge with a value for each combination of labels.
    pub fn add<const N: usize>(
        &mut self,
        name: &'static str,
        help: &'static str,
        samples: impl IntoIterator<Item = ([(&'static str, String); N], u64)>,
    ) {
        let samples = samples
            .into_iter()
            .map(|(labels, value)| (labels.into(), value));
        self.0.push((name, help, samples.collect()));
    }
}

struct Measured(Box<dyn Fn(&mut Gauges) + Send + Sync>);

impl fmt::Debug for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Measured")
    }
}

impl Collector for Measured {
    fn encode(&self, mut page: DescriptorEncoder) -> fmt::Result {
        let mut gauges = Gauges::default();
        self.0(&mut gauges);
        for (name, help, samples) in gauges.0 {
            let mut gauge = page.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (labels, value) in samples {
                if labels.is_empty() {
                    gauge.encode_gauge(&value)?;
                } else {
                    gauge.encode_family(&labels)?.encode_gauge(&value)?;
                }
            }
        }
        Ok(())
    }
}
