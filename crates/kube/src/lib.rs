//! Untyped requests to the API server, with discovery, access reviews and RBAC objects.
//!
//! Kube's typed calls hide the status code, retry writes and log bodies that they cannot parse.
//! Knockon needs the first and must not have the others, so it uses kube only for credentials.

pub mod access;
mod api;
mod backoff;
mod call;
mod client_certificate;
mod clusters;
mod connection;
pub mod discovery;
mod error;
mod items;
pub mod list;
pub mod merge_patch;
mod oidc;
pub mod overlay;
pub mod rbac;
mod secret;
mod settings;
mod warnings;

pub use api::Api;
pub use backoff::Backoff;
pub use call::{Call, escape_like_go, is_segment};
pub use clusters::Clusters;
pub use connection::Keepalive;
pub use error::{ApiError, ConfigError, UnknownCluster};
pub use secret::fold_string_data;
pub use settings::{ClientSettings, is_loopback};
