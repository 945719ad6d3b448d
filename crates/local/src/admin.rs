//! The administrator's kubeconfig.

use std::path::Path;

use anyhow::{Context, Error, Result};
use knockon_kube::ClientSettings;
use kube::{Client, client::retry::RetryPolicy};
use tower::{BoxError, ServiceBuilder, retry::RetryLayer};

pub(crate) async fn settings(kubeconfig: &Path) -> Result<ClientSettings> {
    let settings = ClientSettings::load(Some(kubeconfig), None).await;
    settings
        .map_err(Error::from_boxed)
        .with_context(|| cannot_use(kubeconfig))
}

/// A client that waits for a busy API server.
pub(crate) async fn connect(kubeconfig: &Path) -> Result<Client> {
    let client = settings(kubeconfig).await?.client();
    let client = client.with_context(|| cannot_use(kubeconfig))?;
    let namespace = client.default_namespace().to_owned();
    let service = ServiceBuilder::new()
        .layer(RetryLayer::new(RetryPolicy::server_retry()))
        .map_err(BoxError::from)
        .service_fn(move |request| {
            let client = client.clone();
            async move { client.send(request).await }
        });
    Ok(Client::new(service, namespace))
}

fn cannot_use(kubeconfig: &Path) -> String {
    format!("cannot use the kubeconfig {}", kubeconfig.display())
}
