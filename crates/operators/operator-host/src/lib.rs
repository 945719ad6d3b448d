//! Runs unmodified multi-operator-manager operators on Knockon.
//!
//! Such an operator is a program that declares its inputs and outputs, reads a directory of objects
//! and writes a directory of requests. Each becomes one singleton [`Operator`]:
//!
//! ```text
//! binary ──▶ declaration ──▶ wiring: its OperatorInputs and RBAC
//!
//! a run:  select ──▶ input ──▶ process ──▶ output ──▶ allow-list ──▶ API server
//!         recorded   directory             directory
//!         reads
//! ```

mod binary;
mod clusters;
#[cfg(test)]
mod conformance;
mod declaration;
mod discovery;
mod hosted;
mod input;
mod output;
mod process;
mod select;
mod settings;
mod wiring;

use futures::future::join_all;
use knockon_sdk::{Operator, Options, Result};

use crate::hosted::Hosted;
pub use crate::settings::Settings;

/// Asks every binary what it reads and writes, for its manifests. One that gives no valid answer is
/// named on standard error, and needs no rights.
pub async fn operators(settings: &Settings) -> Result<Vec<Operator>> {
    let load = async |binary: binary::Binary| {
        Hosted::load(&binary, settings)
            .await
            .unwrap_or_else(|fault| {
                eprintln!("warning: {} is disabled: {fault:#}", binary.name);
                hosted::disabled(&binary, &fault)
            })
    };
    Ok(join_all(settings.binaries()?.into_iter().map(load)).await)
}

/// Runs the binaries until SIGTERM or SIGINT. Each starts as soon as it has answered.
pub async fn serve(settings: &Settings, options: &Options) -> Result {
    let binaries = settings.binaries()?;
    let load = async |binary: binary::Binary| {
        Hosted::load(&binary, settings)
            .await
            .unwrap_or_else(|fault| hosted::disabled(&binary, &fault))
    };
    knockon_sdk::host::serve_each(binaries.into_iter().map(load), options).await
}
