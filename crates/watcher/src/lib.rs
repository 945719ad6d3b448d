//! Streams resource deltas from the API server onto the bus.
//!
//! ```text
//! OperatorInputs on STATE ──▶ supervisor ──a Plan per type──▶ keeper
//!                                              API server ──▶ Source ──events──▶ Publisher ──▶ STATE
//! ```
//!
//! Each type has one list-and-watch, however many operators want it. The watcher keeps nothing that
//! STATE does not hold, so a restart resumes every watch without a list.

mod keeper;
mod plan;
mod publisher;
mod source;
mod supervisor;

use knockon_bus::Bus;
use knockon_service::Service;

/// The flags of the watcher.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "watcher")]
pub struct Options {
    /// Tells replicas apart. After a crash, the same name resumes at once and another waits a few
    /// seconds [default: a random name]
    #[arg(long, env = "KNOCKON_REPLICA_NAME", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    replica_name: Option<String>,

    #[command(flatten)]
    bus: knockon_bus::Options,

    #[command(flatten)]
    service: knockon_service::Options,
}

/// What every type's task shares.
#[derive(Clone)]
struct Context {
    service: Service,
    bus: Bus,
    replica: String,
}

/// Runs the watcher until SIGTERM or SIGINT.
pub async fn serve(options: &Options) -> Result<(), knockon_service::Error> {
    let (service, starting) = Service::start(&options.service).await?;
    let (nats, connect) = (options.bus.url.to_string(), || Bus::connect(&options.bus));
    let Some(bus) = service.wait_for(&nats, connect).await else {
        return Ok(());
    };
    let random = || format!("watcher-{:08x}", fastrand::u32(..));
    let context = Context {
        replica: options.replica_name.clone().unwrap_or_else(random),
        service,
        bus,
    };
    supervisor::supervise(context, starting).await;
    Ok(())
}
