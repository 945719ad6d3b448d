use std::{convert::Infallible, path::PathBuf, time::Duration};

use clap::{ArgAction, builder::BoolishValueParser};
use knockon_sdk::{Selector, selector};

const PULL_SECRET: &str = "open-cluster-management-image-pull-credentials";

/// The operator's settings. Those that Open Cluster Management's operator has keep its names.
#[derive(clap::Args, Clone, Debug)]
pub struct Settings {
    /// Copy the ClusterManager's labels to every object of the hub
    #[arg(
        long,
        env = "KNOCKON_ENABLE_SYNC_LABELS",
        value_name = "BOOL",
        default_value_t = false
    )]
    #[arg(action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    pub(crate) enable_sync_labels: bool,

    /// Keep the hub's CRDs when the ClusterManager is deleted
    #[arg(
        long,
        env = "KNOCKON_SKIP_REMOVE_CRDS",
        value_name = "BOOL",
        default_value_t = false
    )]
    #[arg(action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    pub(crate) skip_remove_crds: bool,

    /// Maintain the namespace and RBAC of each ManagedCluster
    #[arg(long, env = "KNOCKON_MANAGE_CLUSTER_ACCESS", value_name = "BOOL")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), default_value_t = false)]
    pub(crate) manage_cluster_access: bool,

    /// Replicas of every Deployment; 0 or less gives 1, or 3 with several control-plane Nodes
    #[arg(long, env = "KNOCKON_DEPLOYMENT_REPLICAS", value_name = "N")]
    #[arg(default_value_t = 0, allow_negative_numbers = true)]
    pub(crate) deployment_replicas: i32,

    /// Which Nodes count as control-plane Nodes
    #[arg(
        long,
        env = "KNOCKON_CONTROL_PLANE_NODE_LABEL_SELECTOR",
        value_name = "SELECTOR",
 value_parser = selector::parse
    )]
    #[arg(default_value = "node-role.kubernetes.io/master=")]
    pub(crate) control_plane_node_label_selector: Selector,

    /// The pull Secret in the operator's namespace, used if it exists
    #[arg(long, env = "KNOCKON_IMAGE_PULL_SECRET_NAME", value_name = "NAME")]
    #[arg(default_value = PULL_SECRET, value_parser = pull_secret)]
    pub(crate) image_pull_secret_name: String,

    /// The namespace of the pull Secret, work-driver-config and ocm-tls-profile
    #[arg(long, env = "KNOCKON_OPERATOR_NAMESPACE", value_name = "NAME")]
    #[arg(default_value = "open-cluster-management", value_parser = namespace)]
    pub(crate) operator_namespace: String,

    /// A directory with the hub's CRDs as YAML or JSON; without it they must be installed already
    #[arg(long, env = "KNOCKON_HUB_CRDS", value_name = "DIR")]
    pub(crate) hub_crds: Option<PathBuf>,

    /// How often a hub in Hosted mode is checked for drift
    #[arg(long, env = "KNOCKON_HOSTED_POLL_INTERVAL", value_name = "DURATION")]
    #[arg(default_value = "30s", value_parser = interval)]
    pub(crate) hosted_poll_interval: Duration,

    #[arg(skip = std::env::var("AGENT_IMAGE").unwrap_or_default())]
    pub(crate) agent_image: String,
}

#[expect(clippy::unnecessary_wraps, reason = "the signature of a value parser")]
fn pull_secret(text: &str) -> Result<String, Infallible> {
    let name = text.trim();
    Ok(if name.is_empty() { PULL_SECRET } else { name }.to_owned())
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if (1..=63).contains(&name.len()) && name.chars().all(allowed) {
        Ok(name.to_owned())
    } else {
        Err("a namespace's name is 1 to 63 lower-case letters, digits and hyphens")
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(interval) if interval < Duration::from_secs(1) => Err("the least is 1s".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

#[cfg(test)]
impl Settings {
    pub(crate) fn parse(flags: &[&str]) -> Result<Self, clap::Error> {
        use clap::{Args, FromArgMatches};
        let command = Self::augment_args(clap::Command::new("test").no_binary_name(true));
        Self::from_arg_matches(&command.try_get_matches_from(flags)?)
    }
}

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_is_written_with_or_without_a_value() {
        let sync = |flags| Settings::parse(flags).unwrap().enable_sync_labels;
        assert!(!sync(&[]));
        assert!(sync(&["--enable-sync-labels"]));
        assert!(sync(&["--enable-sync-labels", "--skip-remove-crds"]));
        assert!(sync(&["--enable-sync-labels=true"]));
        assert!(!sync(&["--enable-sync-labels=false"]));
    }

    #[test]
    fn the_pull_secret_name_is_trimmed_and_blank_means_the_default() {
        let name = |flag| Settings::parse(&[flag]).unwrap().image_pull_secret_name;
        assert_eq!(name("--image-pull-secret-name= mine "), "mine");
        assert_eq!(name("--image-pull-secret-name=  "), PULL_SECRET);
    }

    #[test]
    fn a_bad_value_is_refused_by_the_name_of_its_flag() {
        for (flag, value) in [
            ("--operator-namespace", "Not/One"),
            ("--hosted-poll-interval", "0s"),
            ("--control-plane-node-label-selector", "a in b"),
        ] {
            let error = Settings::parse(&[flag, value]).unwrap_err().to_string();
            assert!(error.contains(flag), "{error}");
        }
    }
}
