//! A ready-made command line for an operator's own binary.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;
use tokio::runtime::Runtime;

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
        Command::Run(options) => runtime_for(&operators)?.block_on(serve(operators, &options)),
        Command::Manifests(options) => {
            Ok(io::stdout().write_all(manifests(&operators, &options)?.as_bytes())?)
        }
    }
}

/// Reconciles have threads of their own, but webhooks run here.
fn runtime_for(operators: &[Operator]) -> io::Result<Runtime> {
    knockon_runtime::threads(operators.iter().any(|it| it.spec.has_hooks()))
        .enable_all()
        .build()
}

#[cfg(all(test, feature = "admission"))]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;
    use crate::Input;

    #[test]
    fn only_webhooks_get_a_thread_for_each_core() {
        let builder = || Operator::named("a", "1", Input::<ConfigMap>::all());
        let plain = builder().reconcile(async |_, _| Ok(()));
        let guard = builder().validate(async |_| Ok(Vec::new()));
        let operators = [plain, guard.reconcile(async |_, _| Ok(()))];
        let threads = |runtime: io::Result<Runtime>| runtime.unwrap().metrics().num_workers();
        assert_eq!(threads(runtime_for(&operators[..1])), 1);
        assert_eq!(threads(runtime_for(&operators)), threads(Runtime::new()));
    }
}
