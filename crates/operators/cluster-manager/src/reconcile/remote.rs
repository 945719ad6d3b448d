//! The second cluster of Hosted mode.

use std::time::Duration;

use k8s_openapi::{
    api::{
        authentication::v1::{TokenRequest, TokenRequestSpec},
        core::v1::{Secret, ServiceAccount},
    },
    jiff::{SignedDuration, Timestamp},
};
use knockon_sdk::{ClientSettings, Result, Run};
use kube::{Api, Config, api::PostParams, config::KubeConfigOptions};

use crate::{
    component::Component,
    enforce::enforce,
    hosted::{Credentials, HUB_KUBECONFIG, TOKEN_LIFE, Token},
    hub::Hub,
    objects,
};

/// An unreachable hub should show in the status, and not use up the run's time.
const REMOTE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Remote {
    pub run: Run,
    credentials: Credentials,
    config: Config,
}

impl Remote {
    pub async fn connect(local: &Run, hub: &Hub<'_>) -> Result<Self> {
        let unusable = |why: &str| format!("Secret {}/{HUB_KUBECONFIG}: {why}", hub.namespace);
        let secret = local.get::<Secret>(HUB_KUBECONFIG).await?;
        let secret =
            secret.ok_or_else(|| unusable("Hosted mode needs it, with the hub's kubeconfig"))?;
        let credentials = Credentials::read(&secret).map_err(unusable)?;
        let config = Config::from_custom_kubeconfig(
            credentials.kubeconfig.clone(),
            &KubeConfigOptions::default(),
        )
        .await;
        let mut config = config.map_err(|error| unusable(&error.to_string()))?;
        (config.connect_timeout, config.read_timeout) =
            (Some(REMOTE_TIMEOUT), Some(REMOTE_TIMEOUT));
        let run = local.remote(config.clone(), hub.settings.hosted_poll_interval)?;
        Ok(Self {
            run,
            credentials,
            config,
        })
    }

    /// In Hosted mode, connects to the hub and gives it its namespace.
    pub async fn prepare(local: &Run, hub: &Hub<'_>) -> Result<Option<Self>> {
        if !hub.is_hosted() {
            return Ok(None);
        }
        let remote = Self::connect(local, hub).await?;
        let applied = enforce(&remote.run, &objects::namespace(hub)).await;
        applied.map_err(|error| format!("on the hub at {}: {error}", remote.config.cluster_url))?;
        Ok(Some(remote))
    }

    /// Tries every component, and returns the first error.
    pub async fn give_pods_credentials(&self, local: &Run, hub: &Hub<'_>) -> Result {
        let mut result = Ok(());
        for component in Component::ALL {
            result = result.and(self.credentials_of(local, hub, component).await);
        }
        result
    }

    async fn credentials_of(&self, local: &Run, hub: &Hub<'_>, component: Component) -> Result {
        let (Some(name), account_name) =
            (component.kubeconfig_secret(), component.service_account())
        else {
            return Ok(());
        };
        if !hub.runs(component) {
            local.of::<Secret>().delete_named(&name).await?;
            return Ok(());
        }
        let account = self.run.get::<ServiceAccount>(&account_name).await?;
        let account =
            account.ok_or_else(|| format!("the hub has lost ServiceAccount {account_name}"))?;
        let live = local.get::<Secret>(&name).await?;
        let token = match live.and_then(|live| Token::still_good(&live, &account, Timestamp::now()))
        {
            Some(token) => token,
            None => self
                .request_token(&hub.namespace, &account_name)
                .await
                .map_err(|error| format!("cannot get a token for {account_name}: {error}"))?,
        };
        enforce(
            local,
            &self.credentials.for_pods(hub, &name, &account, &token),
        )
        .await?;
        Ok(())
    }

    async fn request_token(&self, namespace: &str, account: &str) -> Result<Token> {
        // A token cannot be taken back, and a preview would not show it anyway.
        if self.run.is_preview() {
            return Ok(Token {
                value: "a token that is not issued yet".into(),
                expiration: Timestamp::now() + SignedDuration::from_secs(TOKEN_LIFE),
            });
        }
        let client = ClientSettings::from(self.config.clone()).client()?;
        let accounts = Api::<ServiceAccount>::namespaced(client, namespace);
        let request = TokenRequest {
            spec: TokenRequestSpec {
                expiration_seconds: Some(TOKEN_LIFE),
                ..TokenRequestSpec::default()
            },
            ..TokenRequest::default()
        };
        let params = PostParams::default();
        let granted = accounts.create_token_request(account, &params, &request);
        let granted = tokio::time::timeout(REMOTE_TIMEOUT, granted).await??;
        let granted = granted.status.ok_or("the answer holds none")?;
        Ok(Token {
            value: granted.token,
            expiration: granted.expiration_timestamp.0,
        })
    }
}
