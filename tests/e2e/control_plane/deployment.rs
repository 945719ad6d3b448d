//! Running the operator with a release and with webhooks.

use std::{collections::BTreeMap, path::PathBuf, process::Command};

use knockon_control_plane::catalogue::Catalogue;
use knockon_demo::placeholder_images;
use knockon_local::{Manifests, write_loopback_certificate};
use knockon_sandbox::Port;
use serde_json::json;

use super::plane::try_create;
use crate::support::{Replica, Stack, eventually, knockon};

pub const OPERATOR: &str = "control-plane";
/// A namespace with this label is left out of admission.
pub const NO_ADMISSION: &str = "no-admission";

/// One release of the operator in one stack.
pub struct Deployment {
    pub environment: BTreeMap<String, String>,
    pub certificate_dir: PathBuf,
    port: Port,
}

impl Deployment {
    /// With every image variable set, and one certificate as the system's trust store.
    pub fn new(stack: &Stack, catalogue: &Catalogue, version: &str) -> Self {
        let [certificate_dir, trust_dir] =
            ["webhooks", "trust"].map(|name| stack.dir().join(format!("{name}-{version}")));
        write_loopback_certificate(&certificate_dir).unwrap();
        write_loopback_certificate(&trust_dir).unwrap();
        let mut environment = placeholder_images(catalogue, version);
        environment.insert("OPENSTACK_RELEASE_VERSION".into(), version.into());
        environment.insert(
            "SSL_CERT_FILE".into(),
            trust_dir.join("tls.crt").display().to_string(),
        );
        environment.insert("SSL_CERT_DIR".into(), String::new());
        Self {
            environment,
            certificate_dir,
            port: Port::reserve(stack.dir(), "webhooks").unwrap(),
        }
    }

    /// Installs and starts the built-in operator.
    pub async fn start(&self, stack: &Stack) -> Replica {
        let manifests = self.install(stack).await;
        let mut command = knockon();
        command.args(["run", OPERATOR]);
        let replica = self.run(stack, command).await;
        Self::wait_until_working(stack, &replica, &manifests).await;
        replica
    }

    pub async fn install(&self, stack: &Stack) -> Manifests {
        let mut command = knockon();
        command
            .args(["manifests", OPERATOR])
            .args(self.registration_flags())
            .envs(&self.environment);
        let manifests = Manifests::printed_by(command).await.unwrap();
        stack.install(&manifests).await;
        manifests
    }

    pub fn registration_flags(&self) -> [String; 2] {
        [
            format!("--webhook-url=https://{}", self.port.address()),
            format!(
                "--webhook-ca-file={}",
                self.certificate_dir.join("tls.crt").display()
            ),
        ]
    }

    pub async fn run(&self, stack: &Stack, mut command: Command) -> Replica {
        command.envs(&self.environment);
        command.args(["--webhook-address", &self.port.address().to_string()]);
        command.arg("--webhook-cert-dir").arg(&self.certificate_dir);
        stack.start_service(OPERATOR, command).await
    }

    pub async fn wait_until_working(stack: &Stack, replica: &Replica, manifests: &Manifests) {
        for configuration in manifests
            .access()
            .iter()
            .filter(|object| object["webhooks"].is_array())
        {
            let mut configuration = configuration.clone();
            for webhook in configuration["webhooks"].as_array_mut().unwrap() {
                webhook["namespaceSelector"] = json!({"matchExpressions": [{"key": NO_ADMISSION, "operator": "DoesNotExist"}]});
            }
            stack.apply(configuration).await;
        }
        replica.ready().await;
        stack.wait_until_settled(manifests).await;
        wait_for_admission(stack).await;
    }
}

/// Waits until both webhooks are called.
pub async fn wait_for_admission(stack: &Stack) {
    let planes = super::plane::objects(stack, "OpenStackControlPlane").in_namespace("default");
    eventually("admission", async || {
        let defaulted = try_create(&planes, "probe", &json!({}))
            .await
            .map_err(|status| status.message)?;
        let refused = try_create(&planes, "probe", &json!({"keystone": {}}))
            .await
            .is_err_and(|status| status.code == 422);
        (defaulted["spec"]["secret"] == "" && refused)
            .then_some(())
            .ok_or_else(|| defaulted.to_string())
    })
    .await;
}
