//! The operator's flags.

use std::fmt::Debug;
use std::time::Duration;

use crate::names;

/// In `--secret-namespaces`.
pub(crate) const EVERY_NAMESPACE: &str = "*";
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

    /// Namespaces whose Secrets any policy's templates may read, besides the policy's own and its
    /// Subscription's; `*` is all of them
    #[arg(long, env = "KNOCKON_SECRET_NAMESPACES", value_name = "NAMESPACE,...", value_delimiter = ',', value_parser = namespace_or_all)]
    pub(crate) secret_namespaces: Vec<String>,

    /// Evaluate only the policies in these namespaces [default: all]
    #[arg(long, env = "KNOCKON_POLICY_NAMESPACES", value_name = "NAMESPACE,...", value_delimiter = ',', value_parser = namespace)]
    pub(crate) policy_namespaces: Vec<String>,

    /// Hosted mode: OLM runs in the further cluster of this name, given with --cluster
    // Without the namespaces, the policies meant for every other cluster would be enforced there too.
    #[arg(long, env = "KNOCKON_TARGET_CLUSTER", value_name = "NAME", requires = "policy_namespaces", value_parser = cluster)]
    target_cluster: Option<String>,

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
            self.secret_namespaces.clone(),
        )
    }

    /// Empty for the cluster that holds the policies.
    pub(crate) fn target_cluster(&self) -> &str {
        self.target_cluster.as_deref().unwrap_or_default()
    }

    pub(crate) fn serves(&self, namespace: &str) -> bool {
        self.policy_namespaces.is_empty() || self.policy_namespaces.iter().any(|it| it == namespace)
    }
}

fn label(text: &str) -> Option<String> {
    names::is_label(text.trim()).then(|| text.trim().to_owned())
}

fn namespace(text: &str) -> Result<String, &'static str> {
    label(text).ok_or("expected a namespace name, such as operators")
}

fn namespace_or_all(text: &str) -> Result<String, &'static str> {
    match text {
        EVERY_NAMESPACE => Ok(text.to_owned()),
        _ => namespace(text),
    }
}

fn cluster(text: &str) -> Result<String, &'static str> {
    label(text).ok_or("expected a name of lower-case letters, digits and hyphens")
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let interval = humantime::parse_duration(text).ok();
    interval
        .filter(|interval| *interval >= MIN_POLL_INTERVAL)
        .ok_or("expected a duration of at least 100ms, such as 30s or 5m")
}
