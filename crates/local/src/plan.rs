//! Which services to run, and how many of each.

use std::{collections::BTreeMap, str::FromStr};

use anyhow::{Context, Error, Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub(crate) const WATCHER: &str = "watcher";
pub(crate) const INDEXER: &str = "indexer";
const HOST: &str = "operator-host";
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

/// What must be known about an operator to run it locally.
#[derive(Debug, Default)]
pub struct OperatorProfile {
    /// Its name after `knockon run`.
    pub name: String,
    /// Whether it is left out unless `--operators` names it.
    pub only_if_named: bool,
    /// The CRDs of other projects that it needs. Only a sandbox gets them.
    pub sandbox_crds: Vec<CustomResourceDefinition>,
    /// Variables for every service in a sandbox, since related operators share them.
    pub sandbox_environment: BTreeMap<String, String>,
}

/// What a system runs.
#[derive(Debug, Default)]
pub struct Plan<'a> {
    known: &'a [OperatorProfile],
    pub(crate) operators: Vec<&'a str>,
    /// Environment for every service, on top of this program's own.
    pub settings: Vec<(&'static str, &'a str)>,
    replicas: BTreeMap<String, usize>,
}

impl<'a> Plan<'a> {
    /// Runs one replica of each of these operators.
    pub fn all(known: &'a [OperatorProfile]) -> Self {
        let operators = known.iter().map(|it| it.name.as_str()).collect();
        Self {
            known,
            operators,
            ..Self::default()
        }
    }

    /// Runs the `chosen` operators among those `known`, or the usual ones if none is chosen.
    pub(crate) fn new(
        known: &'a [OperatorProfile],
        chosen: &[String],
        replicas: &[Replicas],
    ) -> Result<Self> {
        let mut plan = Self::all(known);
        let chosen: Vec<_> = chosen.iter().map(|name| name.trim()).collect();
        for name in &chosen {
            ensure!(
                plan.operators.contains(name),
                "--operators: there is no operator {name:?}; choose from {}",
                plan.operators.join(", ")
            );
        }
        let runs = |it: &&OperatorProfile| {
            chosen.contains(&it.name.as_str()) || chosen.is_empty() && !it.only_if_named
        };
        plan.operators = known
            .iter()
            .filter(runs)
            .map(|it| it.name.as_str())
            .collect();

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

    /// The CRDs that a sandbox needs for the operators to run.
    pub(crate) fn sandbox_crds(&self) -> Vec<CustomResourceDefinition> {
        let running = self
            .known
            .iter()
            .filter(|it| self.operators.contains(&it.name.as_str()));
        running.flat_map(|it| it.sandbox_crds.clone()).collect()
    }

    /// An operator with no replicas adds nothing here. The user runs it by hand, and its
    /// declaration must be made from the same environment as it has then.
    pub(crate) fn sandbox_environment(&self) -> impl Iterator<Item = (&String, &String)> {
        let started = self
            .known
            .iter()
            .filter(|it| self.replicas.get(&it.name) != Some(&0));
        started.flat_map(|it| &it.sandbox_environment)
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
    use std::sync::LazyLock;

    use super::*;

    static KNOWN: LazyLock<[OperatorProfile; 3]> = LazyLock::new(|| {
        ["a", "b", "risky"].map(|name| OperatorProfile {
            name: name.into(),
            only_if_named: name == "risky",
            sandbox_crds: vec![CustomResourceDefinition::default()],
            sandbox_environment: [(name.into(), "set".into())].into(),
        })
    });

    fn plan(operators: &[&str], replicas: &[&str]) -> Result<Plan<'static>> {
        let operators: Vec<_> = operators.iter().map(ToString::to_string).collect();
        let replicas = replicas
            .iter()
            .map(|text| text.parse())
            .collect::<Result<Vec<_>>>()?;
        Plan::new(&*KNOWN, &operators, &replicas)
    }

    #[test]
    fn the_default_is_one_of_everything() {
        let plan = plan(&[], &[]).unwrap();
        assert_eq!(plan.operators, ["a", "b"]);
        assert_eq!(plan.replicas_of("b"), ["b-0"]);
    }

    #[test]
    fn an_operator_can_be_left_out_unless_it_is_named() {
        assert!(!plan(&[], &[]).unwrap().operators.contains(&"risky"));
        assert_eq!(plan(&["risky"], &[]).unwrap().operators, ["risky"]);
    }

    #[test]
    fn spaces_and_a_repeated_operator_change_nothing() {
        let plan = plan(&["b", " b "], &[" indexer = 2", "b=0"]).unwrap();
        assert_eq!(plan.operators, ["b"]);
        assert_eq!(plan.replicas_of(INDEXER), ["indexer-0", "indexer-1"]);
        assert!(plan.replicas_of("b").is_empty());
    }

    #[test]
    fn an_operator_that_is_run_by_hand_gets_its_crds_and_no_environment() {
        let plan = plan(&["a"], &["a=0"]).unwrap();
        assert_eq!(plan.sandbox_crds().len(), 1);
        let names: Vec<_> = plan.sandbox_environment().map(|(name, _)| name).collect();
        assert_eq!(names, ["b", "risky"]);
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
