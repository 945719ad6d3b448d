//! End-to-end tests: real processes of the `knockon` binary, a real API server and a real NATS.
//!
//! They are one binary so that they link once and can share clusters. Start at [`support::Stack`].

// A test fails by panicking, in its helpers too.
#![allow(
    clippy::expect_used,
    clippy::missing_panics_doc,
    clippy::panic,
    clippy::unwrap_used
)]

pub mod support;

mod api_server;
mod chart;
mod cluster_manager;
mod control_plane;
mod demo;
mod explain;
#[allow(missing_docs)]
pub mod faults;
mod install;
mod kit;
mod kubeconfigs;
mod openstack;
mod operator_host;
mod operator_policy;
mod pipeline;
mod plan;
mod sandbox;
mod sharing;
mod telemetry;
mod trust;
mod up;
