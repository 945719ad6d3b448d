//! A ready-made command line for an operator's own binary.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;

use crate::{
    error::Result,
    manifests::{ManifestOptions, manifests},
    operator::Operator,
    replica::{options::Options, serve},
};

/// A Kubernetes operator that runs on Knockon
#[derive(Parser)]
enum Command {
    /// Run the operator
    Run(Box<Options>),
    /// Print its CRDs, RBAC and OperatorInputs
    Manifests(Box<ManifestOptions>),
}

/// The whole `main` of an operator, with the commands `run` and `manifests`. One that has flags of
/// its own flattens [`Options`] and [`ManifestOptions`] into its parser, and calls [`serve`] and
/// [`manifests`].
pub fn main(operators: Vec<Operator>) -> ExitCode {
    match dispatch(Command::parse(), operators) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", knockon_core::describe(&*error));
            ExitCode::FAILURE
        }
    }
}

fn dispatch(command: Command, operators: Vec<Operator>) -> Result {
    match command {
        Command::Run(options) => {
            tokio::runtime::Runtime::new()?.block_on(serve(operators, &options))
        }
        Command::Manifests(options) => {
            Ok(io::stdout().write_all(manifests(&operators, &options)?.as_bytes())?)
        }
    }
}
