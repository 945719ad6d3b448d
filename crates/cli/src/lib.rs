//! The commands that explain, such as `knockon why`, and the page of `knockon ui`.
//!
//! ```text
//! command ──kubeconfig──▶ API server ──aggregation──▶ indexer
//!    │  ◀───────────── an answer from `knockon_api::explain`, cut to what the caller may list
//!    └─▶ show ──▶ Text, in which no name can act on a terminal
//! ```

mod client;
mod command;
mod front_proxy;
mod history;
mod impact;
mod kinds;
mod manifests;
mod new;
mod output;
mod pause;
mod plan;
mod show;
mod text;
mod trigger;
mod ui;
mod watch;

pub use command::Command;
pub use new::NewOptions;
pub use plan::PlanOptions;
