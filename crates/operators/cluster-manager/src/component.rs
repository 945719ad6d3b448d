//! The programs of a hub, and the names that follow from each.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Component {
    RegistrationController,
    RegistrationWebhook,
    WorkController,
    WorkWebhook,
    PlacementController,
    AddonManager,
    AddonWebhook,
    GrpcServer,
}

impl Component {
    pub const ALL: [Self; 8] = [
        Self::RegistrationController,
        Self::RegistrationWebhook,
        Self::WorkController,
        Self::WorkWebhook,
        Self::PlacementController,
        Self::AddonManager,
        Self::AddonWebhook,
        Self::GrpcServer,
    ];
    pub const WEBHOOKS: [Self; 3] = [
        Self::RegistrationWebhook,
        Self::WorkWebhook,
        Self::AddonWebhook,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::RegistrationController => "registration-controller",
            Self::RegistrationWebhook => "registration-webhook",
            Self::WorkController => "work-controller",
            Self::WorkWebhook => "work-webhook",
            Self::PlacementController => "placement-controller",
            Self::AddonManager => "addon-manager-controller",
            Self::AddonWebhook => "addon-webhook",
            Self::GrpcServer => "grpc-server",
        }
    }

    pub fn service_account(self) -> String {
        format!("{}-sa", self.name())
    }

    pub fn serving_secret(self) -> String {
        match self {
            Self::PlacementController => "placement-debug-serving-cert".to_owned(),
            _ => format!("{}-serving-cert", self.name()),
        }
    }

    /// The Secret with which its pods reach a hub in Hosted mode.
    pub fn kubeconfig_secret(self) -> Option<String> {
        (self != Self::AddonWebhook).then(|| format!("{}-kubeconfig", self.service_account()))
    }
}
