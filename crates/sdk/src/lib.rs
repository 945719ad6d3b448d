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
//! `docs/writing-an-operator.md` walks through a complete one.

pub mod admission;
mod command;
pub mod conditions;
mod discovery;
mod error;
mod event;
mod files;
mod grants;
mod input;
mod kind;
mod lifecycle;
mod manifests;
mod objects;
mod operator;
mod own_declaration;
pub mod quantity;
pub mod rbac;
mod redactor;
mod replica;
mod run;
mod secrets;
pub mod selector;
pub mod stored;

pub use command::main;
pub use error::{Error, Failure, Result};
pub use event::Severity;
pub use files::{InvalidFile, ManifestFile};
pub use input::Input;
pub use kind::{Kind, Object, Typed};
#[cfg(feature = "pki")]
pub use knockon_pki as pki;
pub use kube::core::{Expression, Selector};
pub use lifecycle::Cleanup;
pub use manifests::{ManifestOptions, manifests};
pub use objects::{Objects, RawWrite, Verb};
pub use operator::{Builder, Operator, Singleton};
pub use redactor::Redactor;
pub use replica::{Options, serve, serve_each, serve_until};
pub use run::Run;
