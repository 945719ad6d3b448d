//! The host's flags.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};

use crate::{
    binary::{self, Binary},
    clusters::Clusters,
    process::Limits,
};

/// The flags of the operator host.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Operator host")]
pub struct Settings {
    /// An operator's executable, or a directory of them; repeatable
    #[arg(
        long = "hosted-operator",
        env = "KNOCKON_HOSTED_OPERATOR",
        value_name = "PATH",
        value_delimiter = ','
    )]
    paths: Vec<PathBuf>,

    /// How long one of an operator's commands may take before it is killed
    #[arg(long, env = "KNOCKON_HOSTED_TIMEOUT", value_name = "DURATION", default_value = "30s", value_parser = parse_timeout)]
    hosted_timeout: Duration,

    /// How much one command may write, logs included, before it is killed
    #[arg(long, env = "KNOCKON_HOSTED_OUTPUT_LIMIT", value_name = "BYTES", default_value = "64Mi", value_parser = parse_size)]
    hosted_output_limit: u64,

    /// How soon an operator runs again if nothing changes; 0 for never
    #[arg(long, env = "KNOCKON_HOSTED_PERIOD", value_name = "DURATION", default_value = "10m", value_parser = humantime::parse_duration)]
    hosted_period: Duration,

    /// The --controllers list of one operator, such as "my-operator=*,-Demo"; repeatable
    #[arg(long, env = "KNOCKON_HOSTED_CONTROLLERS", value_name = "OPERATOR=LIST", value_delimiter = ';', value_parser = parse_controllers)]
    hosted_controllers: Vec<(String, String)>,

    /// An operator to give the clusters' discovery documents to; repeatable
    #[arg(
        long,
        env = "KNOCKON_HOSTED_DISCOVERY",
        value_name = "OPERATOR",
        value_delimiter = ','
    )]
    hosted_discovery: Vec<String>,

    #[command(flatten)]
    clusters: Clusters,
}

/// The settings that bear on what one operator does.
#[derive(Debug)]
pub(crate) struct OperatorSettings {
    pub clusters: Clusters,
    pub period: Option<Duration>,
    pub controllers: Option<String>,
    pub discovery: bool,
}

impl Settings {
    /// The operators to host.
    pub(crate) fn binaries(&self) -> Result<Vec<Binary>> {
        let binaries = binary::find(&self.paths)?;
        ensure!(
            !binaries.is_empty(),
            "there is nothing to host; {}",
            binary::why_none(&self.paths)
        );
        let hosted = |name: &str| binaries.iter().any(|binary| binary.name == name);
        for (index, (name, _)) in self.hosted_controllers.iter().enumerate() {
            let flag = "--hosted-controllers";
            ensure!(hosted(name), "{flag}: no executable is named {name:?}");
            let repeated = self.hosted_controllers[..index]
                .iter()
                .any(|it| it.0 == *name);
            ensure!(!repeated, "{flag}: {name} is given more than once");
        }
        for name in &self.hosted_discovery {
            ensure!(
                hosted(name),
                "--hosted-discovery: no executable is named {name:?}"
            );
        }
        Ok(binaries)
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits {
            time: self.hosted_timeout,
            bytes: self.hosted_output_limit,
        }
    }

    pub(crate) fn tuning(&self, binary: &Binary) -> OperatorSettings {
        let controllers = self
            .hosted_controllers
            .iter()
            .find(|it| it.0 == binary.name);
        OperatorSettings {
            clusters: self.clusters.clone(),
            period: Some(self.hosted_period).filter(|period| !period.is_zero()),
            controllers: controllers.map(|(_, list)| list.clone()),
            discovery: self.hosted_discovery.contains(&binary.name),
        }
    }
}

fn parse_timeout(text: &str) -> Result<Duration> {
    let timeout = humantime::parse_duration(text)?;
    ensure!(!timeout.is_zero(), "it must be more than 0");
    Ok(timeout)
}

fn parse_size(text: &str) -> Result<u64> {
    let units = [("Ki", 1 << 10), ("Mi", 1 << 20), ("Gi", 1 << 30), ("", 1)];
    let size = units.into_iter().find_map(|(suffix, unit)| {
        let count: u64 = text.trim().strip_suffix(suffix)?.parse().ok()?;
        count.checked_mul(unit).filter(|size| *size > 0)
    });
    size.context("expected a positive number of bytes, such as 500000 or 64Mi")
}

fn parse_controllers(text: &str) -> Result<(String, String)> {
    let (name, list) = text
        .split_once('=')
        .filter(|(_, list)| !list.trim().is_empty())
        .context("expected OPERATOR=LIST, such as my-operator=*,-Demo")?;
    let list: Vec<_> = list.split(',').map(str::trim).collect();
    Ok((name.trim().to_owned(), list.join(",")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_positive_and_may_have_a_binary_suffix() {
        assert_eq!(parse_size("500").unwrap(), 500);
        assert_eq!(parse_size("2Ki").unwrap(), 2048);
        for bad in ["0", "-1", "1MB", "Mi", "", "99999999999999Gi"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn spaces_in_a_list_of_controllers_change_nothing() {
        let parsed = parse_controllers("a = *, -b").unwrap();
        assert_eq!(parsed, ("a".into(), "*,-b".into()));
        assert!(parse_controllers("a=").is_err());
    }
}
