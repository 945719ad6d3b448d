//! The copies of a stream, as NATS servers go and come. It needs no Kubernetes.

use clap::Parser;
use knockon_bus::{Bus, Options};
use knockon_local::Identities;
use knockon_sandbox::{NatsCluster, ScratchDir};

use crate::support::{eventually, eventually_eq};

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    bus: Options,
}

pub async fn connect(identities: &Identities, url: &str, installation: &str) -> Bus {
    let password = identities.password_file("indexer");
    let flags = Flags::parse_from([
        "test".to_owned(),
        format!("--installation={installation}"),
        format!("--nats-url={url}"),
        format!("--nats-ca-file={}", identities.ca_file().display()),
        "--nats-user=indexer".to_owned(),
        format!("--nats-password-file={}", password.display()),
    ]);
    eventually("NATS", async || Box::pin(Bus::connect(&flags.bus)).await).await
}

#[tokio::test]
async fn a_stream_that_was_created_without_the_third_server_gains_a_copy_on_it() {
    let dir = ScratchDir::new().unwrap();
    let identities = Identities::open(dir.path(), "knockon").unwrap();
    let config = identities.nats_config();
    let cluster = NatsCluster::start(dir.path(), &config, async |_, address| address).await;
    let cluster = cluster.unwrap();
    let connect = async |installation| connect(&identities, &cluster.url(), installation).await;
    let copies = async |bus: &Bus| {
        let state = eventually("STATE", async || bus.ensure_state().await).await;
        state.cached_info().config.num_replicas
    };
    let first = connect("first").await;
    assert_eq!(copies(&first).await, 3);

    // NATS places a copy on a server that is away, but only if it has met it since it started.
    let servers = cluster.servers();
    for server in servers {
        server.process().kill().await;
    }
    for server in &servers[..2] {
        server.restart().await.unwrap();
    }
    let (kept, stranger) = (connect("kept").await, connect("stranger").await);
    assert_eq!([copies(&kept).await, copies(&stranger).await], [2, 2]);

    servers[2].restart().await.unwrap();
    tokio::select! {
        () = eventually_eq("the copies", 3, async || copies(&kept).await) => {}
        never = Box::pin(kept.keep_copies()) => match never {},
    }
    assert_eq!(copies(&stranger).await, 2);
}
