//! The `knockon` command: flags and wiring, no logic.

mod operators;
mod platform;
mod runtime;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use knockon_sdk::{ManifestOptions, Result};

use crate::operators::Choice;

/// Kubernetes operators on one shared set of watches
#[derive(Parser)]
#[command(name = "knockon", version)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    /// Start a local cluster with everything on it, and give a short tour
    Demo(knockon_demo::DemoOptions),
    /// Run the whole system as local processes
    #[command(mut_arg("operators", |flag| flag.help(operators::CHOICE_HELP)))]
    Up(knockon_local::UpOptions),
    /// Write a small project to start an operator from
    New(knockon_cli::NewOptions),
    #[command(flatten)]
    Explain(knockon_cli::Command),
    /// Show what the operators would write if manifests were applied or deleted
    Plan(knockon_cli::PlanOptions),
    /// Stream the declared resources from the API server onto NATS
    Watcher(knockon_watcher::Options),
    /// Decide which primaries are due, and serve the reads of their runs
    Indexer(knockon_indexer::Options),
    /// Admit clients to one NATS server by their ServiceAccount tokens; the chart runs it
    Login(knockon_login::Options),
    /// Keep an installation's certificates, CRDs, webhooks and APIService; the chart runs it
    Registrar(knockon_registrar::Options),
    /// Run one replica of an operator
    #[command(
        subcommand,
        subcommand_value_name = "OPERATOR",
        subcommand_help_heading = "Operators"
    )]
    Run(Choice<knockon_sdk::Options>),
    /// Print an operator's CRDs, RBAC and OperatorInputs
    #[command(
        subcommand,
        subcommand_value_name = "OPERATOR",
        subcommand_help_heading = "Operators"
    )]
    Manifests(Manifests),
    /// Print the script that completes these commands in a shell
    Completion {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "it is parsed once")]
enum Manifests {
    /// Knockon itself: the OperatorInputs CRD, and the watcher's and the indexer's RBAC
    Platform(platform::Options),
    #[command(flatten)]
    Operator(Box<Choice<ManifestOptions>>),
}

fn main() -> ExitCode {
    let matches = Command::command().get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let only_passes_messages = match &command {
        Command::Indexer(_) | Command::Watcher(_) | Command::Login(_) | Command::Registrar(_) => {
            true
        }
        // Only it has admission hooks.
        Command::Run(choice) => !matches!(choice, Choice::ControlPlane { .. }),
        _ => false,
    };
    let threads = knockon_runtime::threads(!only_passes_messages);
    match runtime::run(threads, dispatch(command, matches)) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("error: {}", knockon_core::describe(&*error));
            ExitCode::FAILURE
        }
    }
}

async fn dispatch(command: Command, matches: ArgMatches) -> Result<ExitCode> {
    match command {
        Command::Demo(options) => knockon_demo::demo(options).await?,
        Command::Up(options) => knockon_local::up(options, &operators::profiles()).await?,
        Command::New(options) => io::stdout().write_all(options.write(".".as_ref())?.as_bytes())?,
        Command::Explain(command) => command.run().await?,
        Command::Plan(options) => return Ok(Box::pin(options.run()).await),
        Command::Watcher(options) => knockon_watcher::serve(&options).await?,
        Command::Indexer(options) => Box::pin(knockon_indexer::serve(&options)).await?,
        Command::Login(options) => Box::pin(knockon_login::serve(&options)).await?,
        Command::Registrar(options) => Box::pin(knockon_registrar::serve(&options)).await?,
        // Its operators start one by one, so that a binary that hangs holds up no other.
        Command::Run(Choice::OperatorHost { settings, common }) => {
            knockon_operator_host::serve(&settings, &common).await?;
        }
        Command::Run(choice) => {
            let (operators, options) = choice.build().await?;
            knockon_sdk::serve(operators, &options).await?;
        }
        Command::Manifests(manifests) => {
            io::stdout().write_all(render(manifests, &matches).await?.as_bytes())?;
        }
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "knockon", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn render(manifests: Manifests, matches: &ArgMatches) -> Result<String> {
    match manifests {
        Manifests::Platform(options) => platform::manifests(&options),
        Manifests::Operator(choice) => {
            let given = matches.subcommand_matches("manifests");
            let arguments = given.map(operators::run_arguments).unwrap_or_default();
            let (operators, options) = choice.build().await?;
            knockon_sdk::manifests(&operators, &options.run_with(arguments))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_variables(command: &clap::Command) {
        for flag in command.get_arguments() {
            let Some(long) = flag.get_long() else {
                continue;
            };
            let expected = format!("KNOCKON_{}", long.to_uppercase().replace('-', "_"));
            let variable = flag.get_env().and_then(|name| name.to_str());
            assert_eq!(
                variable,
                Some(&*expected),
                "{} --{long}",
                command.get_name()
            );
        }
        command.get_subcommands().for_each(check_variables);
    }

    #[test]
    fn every_flag_is_also_an_environment_variable() {
        Command::command().debug_assert();
        check_variables(&Command::command());
    }
}
