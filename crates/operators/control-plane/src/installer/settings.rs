//! What the installer is told at its start: its flags, and upstream's environment variables.

use std::path::PathBuf;

use crate::api::Strings;
use crate::catalogue::ServiceOperator;

/// Where upstream's manifests expect the service operators.
pub(super) const USUAL_NAMESPACE: &str = "openstack-operators";

const IMAGE_PREFIX: &str = "RELATED_IMAGE_";
const OPERATOR_IMAGE_SUFFIX: &str = "_OPERATOR_MANAGER_IMAGE_URL";
/// The timing of the operators' leader election, in seconds.
const LEASE: [(&str, u32); 3] = [
    ("LEASE_DURATION", 30),
    ("RENEW_DEADLINE", 20),
    ("RETRY_PERIOD", 5),
];

/// The installer's flags.
#[derive(clap::Args, Clone, Debug)]
pub struct Settings {
    /// The namespace of the OpenStack and its operators; one elsewhere installs nothing
    #[arg(long, env = "KNOCKON_SERVICE_OPERATOR_NAMESPACE", value_name = "NAME")]
    #[arg(default_value = USUAL_NAMESPACE)]
    pub(super) service_operator_namespace: String,

    /// A directory with the service operators' CRDs or RBAC, as YAML or JSON; repeatable. What is
    /// in none must be installed already
    #[arg(long, env = "KNOCKON_OPENSTACK_MANIFESTS", value_name = "DIR")]
    #[arg(value_delimiter = ',')]
    pub(super) openstack_manifests: Vec<PathBuf>,
}

/// What the environment says of the operators.
#[derive(Debug)]
pub(super) struct Variables {
    /// Every `RELATED_IMAGE_*` that has a value.
    images: Strings,
    pub lease: Vec<(&'static str, u32)>,
}

impl Variables {
    pub fn new(variables: &Strings) -> Result<Self, String> {
        let given = |value: &str| Some(value.trim().to_owned()).filter(|it| !it.is_empty());
        let images = variables
            .iter()
            .filter(|(name, _)| name.starts_with(IMAGE_PREFIX))
            .filter_map(|(name, value)| Some((name.clone(), given(value)?)));
        let seconds = |(name, default)| match variables.get(name).and_then(|it| given(it)) {
            None => Ok((name, default)),
            Some(text) => text
                .parse()
                .map(|seconds| (name, seconds))
                .map_err(|_| format!("{name}: {text:?} is not a whole number of seconds")),
        };
        Ok(Self {
            images: images.collect(),
            lease: LEASE.into_iter().map(seconds).collect::<Result<_, _>>()?,
        })
    }

    pub fn image_of(&self, operator: &ServiceOperator) -> Option<&str> {
        self.images
            .get(&image_variable(operator.name))
            .map(String::as_str)
    }

    pub fn service_images(&self) -> impl Iterator<Item = (&String, &String)> {
        self.images
            .iter()
            .filter(|(name, _)| !name.ends_with(OPERATOR_IMAGE_SUFFIX))
    }
}

pub(super) fn image_variable(operator: &str) -> String {
    let name = operator.to_uppercase().replace('-', "_");
    format!("{IMAGE_PREFIX}{name}{OPERATOR_IMAGE_SUFFIX}")
}
