//! The rig's NATS servers, and what can go wrong with their disks, routes and number.

use std::{net::SocketAddr, time::Duration};

use futures::future::join_all;
use knockon_sandbox::{Nats, NatsCluster};
use serde_json::Value;

use super::{proxy::Proxy, rig::Rig};
use crate::support::{SmallDisk, Stack, eventually, eventually_eq};

/// Three servers, in place of the stack's one.
pub struct ThreeServers {
    pub cluster: NatsCluster,
    /// Each route, and the places of the servers at its ends.
    routes: Vec<([usize; 2], Proxy)>,
}

impl ThreeServers {
    pub async fn start(stack: &Stack) -> Self {
        stack.nats().process().stop().await;
        let mut routes = Vec::new();
        let route = async |ends, address: SocketAddr| {
            let proxy = Proxy::start(address, Duration::ZERO).await;
            let address = proxy.address();
            routes.push((ends, proxy));
            address
        };
        let config = stack.identities().nats_config();
        let cluster = NatsCluster::start(stack.dir(), &config, route).await;
        Self {
            cluster: cluster.unwrap(),
            routes,
        }
    }

    pub fn mend_routes(&self) {
        self.routes.iter().for_each(|(_, route)| route.block(false));
    }
}

impl Rig {
    pub fn three_servers(&self) -> &ThreeServers {
        self.three_servers.as_ref().unwrap()
    }

    /// The server that leads STATE, and its place.
    pub async fn nats_leader(&self) -> (usize, &Nats) {
        let name = self.streams().await.leader().await;
        let mut servers = self.three_servers().cluster.servers().iter().enumerate();
        servers.find(|(_, it)| it.process().name() == name).unwrap()
    }

    /// Returns once the clients have left it.
    pub async fn cut_off_nats_leader(&self) {
        let (place, leader) = self.nats_leader().await;
        for (ends, route) in &self.three_servers().routes {
            route.block(ends.contains(&place));
        }
        eventually_eq("its clients", 0, async || {
            let page = leader.monitor().http_get("/connz").await.unwrap();
            serde_json::from_str::<Value>(&page).unwrap()["num_connections"].take()
        })
        .await;
    }

    /// Returns once they run again.
    pub async fn kill_every_nats_server(&self) {
        let servers = self.three_servers().cluster.servers();
        join_all(servers.iter().map(|it| it.process().kill())).await;
        for server in servers {
            server.restart().await.unwrap();
        }
    }

    /// As the chart does: the new server starts empty.
    pub async fn shrink_nats(&self) {
        let servers = self.three_servers().cluster.servers();
        join_all(servers.iter().map(|it| it.process().stop())).await;
        self.stack.nats().wipe().await.unwrap();
    }

    /// Returns once STATE has three copies.
    pub async fn grow_nats(&self) {
        self.stack.nats().process().stop().await;
        for server in self.three_servers().cluster.servers() {
            server.wipe().await.unwrap();
        }
        self.nats_leader().await;
    }

    /// Returns once the disk has room again, and NATS has been restarted as `knockon up` does.
    pub async fn fill_nats_disk(&self) {
        let nats = self.stack.nats();
        nats.process().stop().await;
        let disk = SmallDisk::under(&self.stack.dir().join("nats")).await;
        nats.restart().await.unwrap();
        self.ready().await;
        let is_working = async || self.stalls.is_below(Duration::from_secs(3));
        eventually("work on the small disk", is_working).await;
        disk.fill();
        self.wait_for_a_stall("NATS").await;
        disk.free();
        nats.write_failure().await;
        nats.restart().await.unwrap();
        self.disks.borrow_mut().push(disk);
    }
}
