//! Who the services are, and acting as one of them.

use std::path::PathBuf;

use async_nats::{Client, ConnectOptions, ServerAddr};
use knockon_core::spec::ServiceAccountName;
use knockon_kube::rbac;
use knockon_local::Environment;
use knockon_runtime::read_credential;

use super::{Stack, eventually};

/// The ServiceAccount that `knockon manifests` gives a service.
pub fn account_of(service: &str) -> ServiceAccountName {
    ServiceAccountName {
        namespace: "knockon".into(),
        name: format!("knockon-{service}"),
    }
}

impl Stack {
    /// The addresses and credentials of `service`, whose ServiceAccount must exist.
    pub async fn environment_of(&self, service: &str) -> Environment {
        let (identities, account) = (self.identities(), account_of(service));
        if identities.admit(&account).unwrap() {
            self.nats().reload();
        }
        let mut environment = identities.issue(self.kubeconfig(), &account).await.unwrap();
        environment.push(("KNOCKON_NATS_URL", self.nats().url()));
        environment.push(("KNOCKON_INDEXER_URL", self.indexer_url()));
        environment
    }

    /// One variable of [`Stack::environment_of`].
    pub async fn setting_of(&self, service: &str, variable: &str) -> String {
        let environment = self.environment_of(service).await;
        let found = environment.into_iter().find(|it| it.0 == variable);
        found
            .unwrap_or_else(|| panic!("{service} has no {variable}"))
            .1
    }

    /// A kubeconfig for the ServiceAccount of `service`.
    pub async fn kubeconfig_of(&self, service: &str) -> PathBuf {
        self.setting_of(service, "KNOCKON_KUBECONFIG").await.into()
    }

    /// Lets `service` list and watch a resource everywhere, by a role and binding named `name`.
    pub async fn allow_reading(&self, service: &str, name: &str, group: &str, resource: &str) {
        let rules = vec![rbac::rule(group, resource, &["list", "watch"])];
        for object in rbac::grant(&account_of(service), "", name, rules) {
            self.apply(object).await;
        }
    }

    /// Connects as a NATS user: `indexer` sees STATE, and `indexer-work` sees pulls and offers.
    pub async fn nats_client(&self, user: &str) -> Client {
        self.nats_client_at(&self.nats().url(), user).await
    }

    /// Like [`Stack::nats_client`], to other servers with the same configuration.
    pub async fn nats_client_at(&self, url: &str, user: &str) -> Client {
        let servers: Vec<ServerAddr> = url.split(',').map(|it| it.parse().unwrap()).collect();
        eventually("NATS", async || {
            Box::pin(self.nats_login(user).connect(&servers)).await
        })
        .await
    }

    /// The options with which a NATS user connects.
    pub fn nats_login(&self, user: &str) -> ConnectOptions {
        let password = read_credential(&self.identities().password_file(user)).unwrap();
        ConnectOptions::with_user_and_password(user.into(), password)
            .add_root_certificates(self.identities().ca_file())
            .custom_inbox_prefix(format!("_INBOX.{user}"))
    }
}
