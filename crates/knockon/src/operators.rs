//! The operators in this binary.

use clap::{ArgMatches, Args, Subcommand, parser::ValueSource};
use knockon_control_plane::{catalogue::Catalogue, client, installer};
use knockon_local::OperatorProfile;
use knockon_sdk::{ManifestOptions, Operator, Result};

/// The help of `up --operators`.
pub(crate) const CHOICE_HELP: &str = "The operators to run [default: all but openstack-installer]";

/// Every operator, as `up` runs it.
pub(crate) fn profiles() -> Vec<OperatorProfile> {
    let command = Choice::<ManifestOptions>::augment_subcommands(clap::Command::default());
    let operators = command.get_subcommands();
    operators
        .map(|operator| knockon_demo::profile(operator.get_name()))
        .collect()
}

/// The arguments of `run` for the operator that another command was given, with the same settings.
pub(crate) fn run_arguments(command: &ArgMatches) -> Vec<String> {
    #[derive(Args)]
    struct OnlyItsOwn;

    let Some((name, given)) = command.subcommand() else {
        return Vec::new();
    };
    let operators = Choice::<OnlyItsOwn>::augment_subcommands(clap::Command::default());
    let flags = operators.find_subcommand(name).into_iter();
    let mut arguments = vec![name.to_owned()];
    for flag in flags.flat_map(clap::Command::get_arguments) {
        let (id, long) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
        if given.value_source(id) == Some(ValueSource::DefaultValue) {
            continue;
        }
        if flag.get_action().takes_values() {
            let values = given.get_raw(id).into_iter().flatten();
            arguments.extend(values.map(|value| format!("--{long}={}", value.display())));
        } else if given.get_flag(id) {
            arguments.push(format!("--{long}"));
        }
    }
    arguments
}

/// An operator with its own flags, and the flags `Common` of the command that it is given to.
#[derive(Subcommand)]
pub(crate) enum Choice<Common: Args> {
    /// The example from the guide: Configs give Targets their values
    Example {
        #[command(flatten)]
        common: Common,
    },
    /// Installs and maintains an Open Cluster Management hub
    ClusterManager {
        #[command(flatten)]
        settings: knockon_cluster_manager::Settings,
        #[command(flatten)]
        common: Common,
    },
    /// OpenStack's services, from an OpenStackControlPlane; the release comes from
    /// OPENSTACK_RELEASE_VERSION and RELATED_IMAGE_* variables
    ControlPlane {
        #[command(flatten)]
        common: Common,
    },
    /// The pod of each OpenStackClient, without which no OpenStackControlPlane becomes Ready
    OpenstackClient {
        #[command(flatten)]
        common: Common,
    },
    /// OpenStack's service operators, from an OpenStack; their images come from
    /// RELATED_IMAGE_*_OPERATOR_MANAGER_IMAGE_URL variables
    OpenstackInstaller {
        #[command(flatten)]
        settings: installer::Settings,
        #[command(flatten)]
        common: Common,
    },
    /// Reports on and enforces Open Cluster Management's OperatorPolicy
    OperatorPolicy {
        #[command(flatten)]
        settings: knockon_operator_policy::Settings,
        #[command(flatten)]
        common: Common,
    },
    /// Unmodified multi-operator-manager operators, given as executables
    OperatorHost {
        #[command(flatten)]
        settings: knockon_operator_host::Settings,
        #[command(flatten)]
        common: Common,
    },
}

impl<Common: Args> Choice<Common> {
    pub async fn build(self) -> Result<(Vec<Operator>, Common)> {
        Ok(match self {
            Self::Example { common } => (vec![knockon_example::operator()], common),
            Self::ClusterManager { settings, common } => {
                (knockon_cluster_manager::operators(&settings)?, common)
            }
            Self::ControlPlane { common } => (knockon_control_plane::operators()?, common),
            Self::OpenstackClient { common } => (vec![client::operator()?], common),
            Self::OpenstackInstaller { settings, common } => {
                let operator = installer::operator(&settings, &Catalogue::openstack())?;
                (vec![operator], common)
            }
            Self::OperatorPolicy { settings, common } => {
                (vec![knockon_operator_policy::operator(settings)], common)
            }
            Self::OperatorHost { settings, common } => {
                (knockon_operator_host::operators(&settings).await?, common)
            }
        })
    }
}
