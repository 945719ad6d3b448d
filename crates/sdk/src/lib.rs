//! Write a Kubernetes operator that runs on Knockon.
//!
//! An operator is a declaration and one async function. Whatever the function reads through its
//! [`Run`] is recorded, and a change to any of it runs the function again: there are no watches,
//! caches or mappings to write.
//!
//! ```text
//! Operator::named(..).reads(..).manages(..).reconcile(function)
//!     ├──▶ manifests(): its CRDs, RBAC and OperatorInputs
//!     └──▶ serve():     pulls work and calls function(primary, Run)
//! ```
//!
//! ```no_run
//! use knockon_sdk::{Input, Operator, Result, Run, k8s_openapi::api::core::v1::ConfigMap};
//!
//! /// Keeps a copy of each labelled ConfigMap in the namespace `backup`.
//! async fn reconcile(original: ConfigMap, run: Run) -> Result {
//!     let mut copy = ConfigMap { data: original.data, ..Default::default() };
//!     copy.metadata.name = original.metadata.uid;
//!     run.namespace("backup").apply(&copy).await?;
//!     Ok(())
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let labelled = knockon_sdk::Expression::Exists("example.com/backup".into());
//!     let operator = Operator::named("backup", "1.0", Input::<ConfigMap>::all().labels(labelled))
//!         .manages(Input::<ConfigMap>::all().namespaces(["backup"]))
//!         .reconcile(reconcile);
//!     knockon_sdk::main(vec![operator])
//! }
//! ```
//!
//! `docs/writing-an-operator.md` walks through a complete one.
//!
//! # Features
//!
//! `admission` and `otlp` are on by default.
//!
//! - `admission`: admission and conversion webhooks, and their flags.
//! - `otlp`: exporting spans to an OpenTelemetry collector.
//! - `pki`: reading and issuing certificates.
//! - `testing`: a cluster in memory, for an operator's own tests.
//! - `sandbox`: the same, and a real cluster that one call starts.

#[cfg(feature = "admission")]
pub mod admission;
mod background;
mod cache;
mod cause;
mod command;
pub mod conditions;
mod context;
#[cfg(feature = "admission")]
mod conversion;
mod correlator;
mod error;
mod executor;
mod files;
mod grants;
pub mod host;
mod idle_applies;
mod input;
mod kind;
mod lifecycle;
mod manifests;
mod objects;
mod operator;
mod operator_spec;
mod ops;
mod own_declaration;
mod preview;
pub mod quantity;
pub mod rbac;
mod redactor;
mod replica;
mod run;
mod scope;
mod secrets;
pub mod selector;
pub mod stored;
#[cfg(feature = "testing")]
pub mod testing;
mod trigger;
#[cfg(feature = "admission")]
mod webhook;

pub use background::{Replicas, Task};
pub use cause::Cause;
pub use clap;
pub use command::main;
pub use correlator::Severity;
pub use error::{Error, Failure, NoRetry, Result};
pub use files::{InvalidFile, ManifestFile};
pub use input::Input;
pub use k8s_openapi;
pub use kind::{Kind, Object, Typed};
pub use knockon_kube::{ApiError, ClientSettings};
#[cfg(feature = "pki")]
pub use knockon_pki as pki;
pub use kube::{
    self,
    core::{Expression, Selector, Status},
};
pub use lifecycle::Cleanup;
pub use manifests::{ManifestOptions, manifests};
pub use objects::Objects;
pub use operator::{Builder, Operator, Singleton};
pub use ops::raw::{RawWrite, Verb};
pub use prometheus_client;
pub use redactor::Redactor;
pub use replica::{options::Options, serve, serve_until};
pub use run::Run;
pub use serde_json;
pub use trigger::Trigger;
