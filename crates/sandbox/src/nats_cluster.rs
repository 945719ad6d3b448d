//! Three NATS servers that replicate JetStream.

use std::path::Path;

use anyhow::Result;

use crate::{Nats, Port};

const SERVERS: usize = 3;

/// A NATS cluster on loopback. Each server has its process's name: `nats-1`, `nats-2` or `nats-3`.
pub struct NatsCluster {
    servers: Vec<Nats>,
    _routes: Vec<Port>,
}

impl NatsCluster {
    /// Starts the servers and waits until each answers. They elect a leader a moment later.
    pub async fn start(dir: &Path, config: &Path) -> Result<Self> {
        let names: Vec<_> = (1..=SERVERS).map(|n| format!("nats-{n}")).collect();
        let routes = (names.iter())
            .map(|name| Port::reserve(dir, &format!("{name}-routes")))
            .collect::<Result<Vec<_>>>()?;
        let urls: Vec<_> = (routes.iter())
            .map(|port| format!("nats://{}", port.address()))
            .collect();
        let mut servers = Vec::new();
        for (name, own) in names.iter().zip(&urls) {
            let flags = [
                format!("--server_name={name}"),
                "--cluster_name=sandbox".into(),
                format!("--cluster={own}"),
                format!("--routes={}", urls.join(",")),
            ];
            servers.push(Nats::start_as(dir, config, name, dir.join(name), &flags).await?);
        }
        Ok(Self {
            servers,
            _routes: routes,
        })
    }

    /// Where clients connect, separated by commas.
    pub fn url(&self) -> String {
        let urls: Vec<_> = self.servers.iter().map(Nats::url).collect();
        urls.join(",")
    }

    /// The servers, running or not.
    pub fn servers(&self) -> &[Nats] {
        &self.servers
    }
}
