//! The image fields of a version.

/// Fields that always equal `apacheImage`.
pub(crate) const APACHE_ALIASES: [&str; 2] = ["ceilometerProxyImage", "octaviaApacheImage"];

pub(crate) const CLIENT_IMAGE: &str = "openstackClientImage";

/// The keys of the test operator's ConfigMap, with their fields.
pub(crate) const TEST_IMAGES: [(&str, &str); 4] = [
    ("ansibletest-image", "testAnsibletestImage"),
    ("horizontest-image", "testHorizontestImage"),
    ("tempest-image", "testTempestImage"),
    ("tobiko-image", "testTobikoImage"),
];

/// Fields that no child takes, mostly for the data plane.
pub(super) const OTHERS: [&str; 18] = [
    "agentImage",
    "ansibleeeImage",
    "apacheImage",
    "edpmFrrImage",
    "edpmIscsidImage",
    "edpmKeplerImage",
    "edpmLogrotateCrondImage",
    "edpmMultipathdImage",
    "edpmNeutronDhcpAgentImage",
    "edpmNeutronMetadataAgentImage",
    "edpmNeutronOvnAgentImage",
    "edpmNeutronSriovAgentImage",
    "edpmNodeExporterImage",
    "edpmOpenstackNetworkExporterImage",
    "edpmOvnBgpAgentImage",
    "edpmPodmanExporterImage",
    "osContainerImage",
    "telemetryNodeExporterImage",
];

/// A field of `status.containerImages`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ImageField(pub &'static str);

impl ImageField {
    /// A plural name, such as `cinderVolumeImages`, holds a map.
    pub fn is_map(self) -> bool {
        self.0.ends_with("Images")
    }

    /// Whether users and releases can set it.
    pub fn is_settable(self) -> bool {
        !APACHE_ALIASES.contains(&self.0)
    }

    /// Its name among a release's defaults, where a map has one image.
    pub fn default_name(self) -> &'static str {
        self.0.strip_suffix('s').unwrap_or(self.0)
    }
}
