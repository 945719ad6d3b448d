//! A real Kubernetes control plane and a real NATS server on loopback, for the demo and the tests.
//!
//! A [`Cluster`], a [`Nats`] and any number of other [`Process`]es share one directory:
//!
//! ```text
//! kubeconfig    the cluster's administrator
//! cluster/      etcd's data, keys and certificates
//! nats/         JetStream's store
//! ports/<name>  the port that each listener had last time
//! pids/<name>   each process's ID
//! logs/<name>.log
//! ```
//!
//! Starting on a used directory carries on from it. No process outlives the value that owns it, or
//! this program, however it ends. Nothing here is tied to the async runtime that started it.

mod cluster;
pub mod crd;
mod credentials;
mod nats;
mod nats_cluster;
mod port;
mod process;
mod programs;
mod reaper;
mod wait;

pub use cluster::{Cluster, ROUTES_BY_SLICES_FROM, Snapshot, connect_sandbox};
pub use nats::Nats;
pub use nats_cluster::NatsCluster;
pub use nix::sys::signal::Signal;
pub use port::Port;
pub use process::Process;
pub use programs::programs;
pub use reaper::ScratchDir;
pub use wait::wait_for;
