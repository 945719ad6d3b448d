//! `knockon status`, `why`, `impact`, `graph`, `watch` and `trigger`.
//!
//! ```text
//! command ──kubeconfig──▶ API server ──aggregation──▶ indexer
//!    │  ◀───────────── an answer from `api`, cut to what the caller may list
//!    └─▶ show ──▶ Text, in which no name can act on a terminal
//! ```

pub mod api;
mod client;
mod command;
mod kinds;
mod manifests;
mod output;
mod proposals;
mod show;
mod text;
mod watch;

pub use command::Command;
pub use manifests::ApiService;
