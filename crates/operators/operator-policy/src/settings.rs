//! The operator's flags.

use std::fmt::Debug;
use std::time::Duration;

use crate::names;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The settings of the `operator-policy` operator.
#[derive(clap::Args, Clone, Debug)]
pub struct Settings {
    /// The Subscription's namespace if neither the policy nor the package names one
    #[arg(long, env = "KNOCKON_DEFAULT_NAMESPACE", value_name = "NAMESPACE", value_parser = namespace)]
    pub(crate) default_namespace: Option<String>,

    /// How often each policy reads its PackageManifest, and the lookups that are not watched
    #[arg(long, env = "KNOCKON_POLL_INTERVAL", value_name = "DURATION", default_value = "1m", value_parser = interval)]
    pub(crate) poll_interval: Duration,

    /// How many compliance messages a policy's status keeps
    // A hundred of the longest messages still fit in an object.
    #[arg(long, env = "KNOCKON_HISTORY_LENGTH", value_name = "COUNT", default_value = "10", value_parser = clap::value_parser!(u8).range(..=100))]
    pub(crate) history_length: u8,

    /// The reporting instance in compliance Events, such as the Pod's name
    #[arg(
        long,
        env = "KNOCKON_INSTANCE_NAME",
        value_name = "NAME",
        default_value = "knockon"
    )]
    pub(crate) instance_name: String,
}

impl Settings {
    /// What all replicas have to agree on.
    pub(crate) fn revision(&self) -> impl Debug + use<> {
        (
            self.default_namespace.clone(),
            self.poll_interval,
            self.history_length,
        )
    }
}

fn namespace(text: &str) -> Result<String, &'static str> {
    names::is_label(text)
        .then(|| text.to_owned())
        .ok_or("expected a namespace name, such as operators")
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let interval = humantime::parse_duration(text).ok();
    interval
        .filter(|interval| *interval >= MIN_POLL_INTERVAL)
        .ok_or("expected a duration of at least 100ms, such as 30s or 5m")
}
