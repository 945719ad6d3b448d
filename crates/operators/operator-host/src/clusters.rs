//! The protocol's three cluster types, and the clusters that they stand for.

/// The role of a cluster. The names are those of the output directory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum ClusterType {
    Configuration,
    #[default]
    Management,
    UserWorkload,
}

impl ClusterType {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "Configuration" => Some(Self::Configuration),
            "Management" => Some(Self::Management),
            "UserWorkload" => Some(Self::UserWorkload),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Clusters {
    /// The --cluster that holds users' settings [default: the local one]
    #[arg(
        long = "configuration-cluster",
        env = "KNOCKON_CONFIGURATION_CLUSTER",
        value_name = "NAME",
        value_parser = parse_name
    )]
    pub configuration: Option<String>,

    /// The --cluster that runs the control plane [default: the local one]
    #[arg(
        long = "management-cluster",
        env = "KNOCKON_MANAGEMENT_CLUSTER",
        value_name = "NAME",
        value_parser = parse_name
    )]
    pub management: Option<String>,

    /// The --cluster that runs users' workloads [default: the local one]
    #[arg(
        long = "user-workload-cluster",
        env = "KNOCKON_USER_WORKLOAD_CLUSTER",
        value_name = "NAME",
        value_parser = parse_name
    )]
    pub user_workload: Option<String>,

    /// Where to read the inputs that are not also outputs
    #[arg(
        long,
        env = "KNOCKON_INPUTS_FROM",
        value_name = "TYPE",
        default_value = "management"
    )]
    pub inputs_from: ClusterType,
}

impl Clusters {
    /// The name of a type's cluster; empty for the local one.
    pub fn of(&self, cluster_type: ClusterType) -> &str {
        let name = match cluster_type {
            ClusterType::Configuration => &self.configuration,
            ClusterType::Management => &self.management,
            ClusterType::UserWorkload => &self.user_workload,
        };
        name.as_deref().unwrap_or_default()
    }

    pub fn of_inputs(&self) -> &str {
        self.of(self.inputs_from)
    }

    /// The distinct clusters of these types, that of the inputs first.
    pub fn of_each(&self, types: impl IntoIterator<Item = ClusterType>) -> Vec<&str> {
        let mut names: Vec<_> = types.into_iter().map(|it| self.of(it)).collect();
        names.sort_by_key(|name| (*name != self.of_inputs(), *name));
        names.dedup();
        names
    }
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    text.chars()
        .all(plain)
        .then(|| text.to_owned())
        .ok_or("expected the NAME of a --cluster NAME=KUBECONFIG")
}
