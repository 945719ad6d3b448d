//! Test an operator in memory, in milliseconds. It needs the feature `testing`.
//!
//! A [`TestCluster`] runs the operator's real code against the real index, with an API server that
//! is only a map. So a test can assert which primaries a change wakes, as well as what they write.
//!
//! ```
//! use knockon_sdk::{
//!     Input, Operator, Result, Run,
//!     k8s_openapi::api::core::v1::{ConfigMap, Namespace},
//!     serde_json::json,
//!     testing::TestCluster,
//! };
//!
//! async fn reconcile(namespace: Namespace, run: Run) -> Result {
//!     let mut copy = run.namespace("default").get::<ConfigMap>("motd").await?.unwrap_or_default();
//!     copy.metadata = Default::default();
//!     copy.metadata.name = Some("copy".into());
//!     copy.metadata.namespace = namespace.metadata.name;
//!     run.apply(&copy).await?;
//!     Ok(())
//! }
//!
//! # tokio::runtime::Runtime::new().unwrap().block_on(async {
//! let operator = Operator::named("motd", "1", Input::<Namespace>::all())
//!     .manages(Input::<ConfigMap>::all())
//!     .reconcile(reconcile);
//! let cluster = TestCluster::new(operator);
//! cluster.of::<Namespace>().apply_json("team", json!({}));
//! assert_eq!(cluster.settle().await.writes(), ["apply configmaps team/copy"]);
//!
//! cluster.of::<ConfigMap>().apply_json("unrelated", json!({}));
//! assert!(cluster.due().is_empty());
//! cluster.of::<ConfigMap>().apply_json("motd", json!({"data": {"text": "hello"}}));
//! assert_eq!(cluster.settle().await.woken(), ["team"]);
//! # });
//! ```
//!
//! `docs/testing.md` lists where this API server differs from a real one. For those things,
//! the feature `sandbox` adds `Sandbox`, which starts a real cluster.

#![expect(
    clippy::panic,
    clippy::missing_panics_doc,
    reason = "a panic is how a test fails"
)]

mod cluster;
mod fault;
mod fields;
mod http;
mod objects;
mod platform;
mod report;
#[cfg(feature = "sandbox")]
mod sandbox;
mod store;
#[cfg(test)]
mod tests;
mod triggers;
mod world;

#[cfg(feature = "sandbox")]
pub use self::sandbox::Sandbox;
pub use self::{
    cluster::TestCluster,
    fault::Fault,
    objects::TestObjects,
    report::{Report, RunRecord},
};
