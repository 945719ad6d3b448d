//! Three NATS servers that replicate JetStream.

use std::{net::SocketAddr, path::Path, process::Command};

use anyhow::Result;

use crate::{nats::Nats, port::Port};

const SERVERS: usize = 3;

/// A NATS cluster on loopback. Each server has its process's name: `nats-1`, `nats-2` or `nats-3`.
pub struct NatsCluster {
    servers: Vec<Nats>,
    _routes: Vec<Port>,
    _unused: Port,
}

impl NatsCluster {
    /// Starts the servers and waits until each answers. They elect a leader a moment later.
    ///
    /// `route` gets the places of two servers and the address of the second, and returns where the
    /// first is to call it. They find each other in no other way.
    pub async fn start(
        dir: &Path,
        config: &Path,
        mut route: impl AsyncFnMut([usize; 2], SocketAddr) -> SocketAddr,
    ) -> Result<Self> {
        let names: Vec<_> = (1..=SERVERS).map(|n| format!("nats-{n}")).collect();
        let routes = names
            .iter()
            .map(|name| Port::reserve(dir, &format!("{name}-routes")))
            .collect::<Result<Vec<_>>>()?;
        let unused = Port::reserve(dir, "nats-unused")?;
        let mut servers = Vec::new();
        for (from, name) in names.iter().enumerate() {
            let mut urls = Vec::new();
            for (to, port) in routes.iter().enumerate() {
                urls.push(format!(
                    "nats://{}",
                    route([from, to], port.address()).await
                ));
            }
            let flags = [
                format!("--server_name={name}"),
                "--cluster_name=sandbox".into(),
                format!("--cluster=nats://{}", routes[from].address()),
                format!("--cluster_advertise={}", unused.address()),
                format!("--routes={}", urls.join(",")),
            ];
            let clustered = |command: &mut Command| _ = command.args(flags);
            servers.push(Nats::start_as(dir, config, name, dir.join(name), clustered).await?);
        }
        Ok(Self {
            servers,
            _routes: routes,
            _unused: unused,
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
