//! The flags that say who may read what.

use std::time::Duration;

use knockon_core::spec::ServiceAccountName;

/// The flags that say who may read what.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "access")]
#[command(next_help_heading = "Access")]
pub(crate) struct Options {
    /// How often to check each operator's rights again, and so how soon a revocation takes effect
    #[arg(long, env = "KNOCKON_ACCESS_REVIEW_INTERVAL", value_name = "DURATION", default_value = "30s", value_parser = parse_interval)]
    pub(super) access_review_interval: Duration,

    /// Says that no authorization webhook denies what RBAC allows, which saves most reviews
    #[arg(long, env = "KNOCKON_TRUST_RBAC", value_name = "BOOL", num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", action = clap::ArgAction::Set)]
    pub(super) trust_rbac: bool,

    /// Lets a ServiceAccount's operators read a further cluster; may be repeated
    #[arg(long = "cluster-reader", env = "KNOCKON_CLUSTER_READER", value_name = "CLUSTER=NAMESPACE/SERVICEACCOUNT", value_delimiter = ',', value_parser = parse_reader)]
    pub(super) cluster_readers: Vec<(String, ServiceAccountName)>,
}

fn parse_interval(text: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_secs(1)..=Duration::from_hours(1);
    allowed
        .contains(&interval)
        .then_some(interval)
        .ok_or("use between 1s and 1h".into())
}

fn parse_reader(text: &str) -> Result<(String, ServiceAccountName), &'static str> {
    let parts = text.trim().split_once('=').and_then(|(cluster, account)| {
        let (namespace, name) = account.split_once('/')?;
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Some((cluster.to_owned(), ServiceAccountName { namespace, name }))
    });
    parts.ok_or("expected CLUSTER=NAMESPACE/SERVICEACCOUNT")
}
