//! Which services to run, and how many of each.

use std::{collections::BTreeMap, str::FromStr};

use anyhow::{Context, Error, Result, ensure};

pub(crate) const WATCHER: &str = "watcher";
pub(crate) const INDEXER: &str = "indexer";
const HOST: &str = "operator-host";
/// Its rights amount to an administrator's, so it runs only if it is named.
const INSTALLER: &str = "openstack-installer";
const MAX_REPLICAS: usize = 32;

/// One `--replicas SERVICE=N`.
#[derive(Clone, Debug)]
pub(crate) struct Replicas {
    service: String,
    count: usize,
}

impl FromStr for Replicas {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (service, count) = text
            .split_once('=')
            .context("expected SERVICE=N, such as indexer=2")?;
        let count = count
            .trim()
            .parse()
            .ok()
            .filter(|count| *count <= MAX_REPLICAS);
        Ok(Self {
            service: service.trim().to_owned(),
            count: count
                .with_context(|| format!("N must be a whole number, at most {MAX_REPLICAS}"))?,
        })
    }
}

/// What a system runs.
#[derive(Debug, Default)]
pub(crate) struct Plan<'a> {
    pub(crate) operators: Vec<&'a str>,
    /// Environment for every service, on top of this program's own.
    pub(crate) settings: Vec<(&'static str, &'a str)>,
    replicas: BTreeMap<String, usize>,
}

impl<'a> Plan<'a> {
    /// Runs the `chosen` operators among those `known`, or all but the installer if none is chosen.
    pub(crate) fn new(known: &[&'a str], chosen: &[String], replicas: &[Replicas]) -> Result<Self> {
        let chosen: Vec<_> = chosen.iter().map(|name| name.trim()).collect();
        for name in &chosen {
            ensure!(
                known.contains(name),
                "--operators: there is no operator {name:?}; choose from {}",
                known.join(", ")
            );
        }
        let mut plan = Self::default();
        plan.operators.extend(
            known
                .iter()
                .filter(|name| chosen.contains(name) || chosen.is_empty() && **name != INSTALLER),
        );

        let services = [&[WATCHER, INDEXER][..], &plan.operators].concat();
        for Replicas { service, count } in replicas {
            ensure!(
                services.contains(&service.as_str()),
                "--replicas: {service:?} is not among the services to run: {}",
                services.join(", ")
            );
            ensure!(
                *count > 0 || plan.operators.contains(&service.as_str()),
                "--replicas: no operator can run without at least one {service}"
            );
            let earlier = plan.replicas.insert(service.clone(), *count);
            ensure!(
                earlier.is_none(),
                "--replicas: {service} is given more than once"
            );
        }
        Ok(plan)
    }

    /// Gives the host these executables. Without any, it has nothing to run and is left out.
    pub(crate) fn host(&mut self, paths: &'a str) -> Result<()> {
        if paths.is_empty() {
            self.operators.retain(|operator| *operator != HOST);
            return Ok(());
        }
        ensure!(
            self.operators.contains(&HOST),
            "--hosted-operator: {HOST} is not among the --operators"
        );
        self.settings.push(("KNOCKON_HOSTED_OPERATOR", paths));
        Ok(())
    }

    /// The process names of a service's replicas.
    pub(crate) fn replicas_of(&self, service: &str) -> Vec<String> {
        let count = self.replicas.get(service).copied().unwrap_or(1);
        (0..count)
            .map(|index| format!("{service}-{index}"))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(operators: &[&str], replicas: &[&str]) -> Result<Plan<'static>> {
        let operators: Vec<_> = operators.iter().map(ToString::to_string).collect();
        let replicas = replicas
            .iter()
            .map(|text| text.parse())
            .collect::<Result<Vec<_>>>()?;
        Plan::new(&["a", "b", INSTALLER], &operators, &replicas)
    }

    #[test]
    fn the_default_is_one_of_everything() {
        let plan = plan(&[], &[]).unwrap();
        assert_eq!(plan.operators, ["a", "b"]);
        assert_eq!(plan.replicas_of("b"), ["b-0"]);
    }

    #[test]
    fn the_installer_runs_only_if_it_is_named() {
        assert!(!plan(&[], &[]).unwrap().operators.contains(&INSTALLER));
        assert_eq!(plan(&[INSTALLER], &[]).unwrap().operators, [INSTALLER]);
    }

    #[test]
    fn spaces_and_a_repeated_operator_change_nothing() {
        let plan = plan(&["b", " b "], &[" indexer = 2", "b=0"]).unwrap();
        assert_eq!(plan.operators, ["b"]);
        assert_eq!(plan.replicas_of(INDEXER), ["indexer-0", "indexer-1"]);
        assert!(plan.replicas_of("b").is_empty());
    }

    #[test]
    fn each_refusal_names_its_cause() {
        let refusals: [(&[&str], &[&str], &str); 9] = [
            (&["c"], &[], "no operator \"c\"; choose from a, b"),
            (&[""], &[], "no operator \"\""),
            (&[], &["a"], "expected SERVICE=N"),
            (&[], &["a=-1"], "a whole number"),
            (&[], &["a=33"], "at most 32"),
            (&[], &["nats=3"], "watcher, indexer, a, b"),
            (&["a"], &["b=1"], "\"b\" is not among the services"),
            (&[], &["watcher=0"], "at least one watcher"),
            (&[], &["a=1", "a=2"], "more than once"),
        ];
        for (operators, replicas, cause) in refusals {
            let error = plan(operators, replicas).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
