//! The ratios that follow from the figures, as JSON and as text.

use std::{collections::BTreeMap, fmt, fs};

use anyhow::Result;
use serde::Serialize;

use crate::{Options, figures::Figures, fleet::System};

/// Megabytes by the number of operators.
pub type Curve = BTreeMap<usize, f64>;
type Ratios = BTreeMap<&'static str, f64>;

/// Ours ÷ a peer's, and the figure that is divided.
const AGAINST_PEERS: [(&str, &str); 11] = [
    ("memory", "memory_mb"),
    ("memory_ha", "ha_memory_mb"),
    ("memory_realistic", "realistic_memory_mb"),
    ("total_cpu_ha", "ha_cpu_per_change_ms"),
    ("total_cpu_realistic", "realistic_cpu_per_change_ms"),
    ("apiserver_cpu", "apiserver_added_cpu_percent"),
    ("latency_p50", "latency_p50_ms"),
    ("latency_p99", "latency_p99_ms"),
    ("loaded_latency_p50", "loaded_latency_p50_ms"),
    ("total_cpu", "cpu_per_change_ms"),
    ("failover", "failover_s"),
];

/// The controller-runtime operator with Knockon's manager ÷ the same with its own.
const IN_GO: [(&str, &str); 2] = [
    ("memory_go", "memory_mb"),
    ("total_cpu_go", "cpu_per_change_ms"),
];

/// One of our figures ÷ another.
#[rustfmt::skip]
const AGAINST_OURSELVES: [(&str, &str, &str); 8] = [
    ("scale_out_4", "four_replicas_runs_per_s", "one_replica_runs_per_s"),
    ("fan_out_vs_bare_bus", "fan_out_runs_per_s", "bare_bus_runs_per_s"),
    ("tenfold_start_up", "tenfold_start_up_s", "onefold_start_up_s"),
    ("tenfold_start_up_cpu", "tenfold_start_up_cpu_s", "onefold_start_up_cpu_s"),
    ("tenfold_memory", "tenfold_memory_mb", "onefold_memory_mb"),
    ("tenfold_replica_memory", "tenfold_memory_mb.reconcilers", "onefold_memory_mb.reconcilers"),
    ("tenfold_change", "tenfold_cpu_per_change_ms", "onefold_cpu_per_change_ms"),
    ("tenfold_selectors_change", "tenfold_selectors_cpu_per_change_ms", "onefold_cpu_per_change_ms"),
];

const TARGETS: [(&str, Target); 14] = [
    ("memory", Target::AtMost(0.18)),
    ("memory_ha", Target::AtMost(0.22)),
    ("memory_realistic", Target::AtMost(0.12)),
    ("memory_go", Target::AtMost(0.4)),
    ("total_cpu", Target::AtMost(1.0)),
    ("total_cpu_realistic", Target::AtMost(0.3)),
    ("latency_p50", Target::AtMost(1.15)),
    ("apiserver_cpu", Target::AtMost(0.2)),
    ("failover", Target::AtMost(0.3)),
    ("scale_out_4", Target::AtLeast(3.6)),
    ("tenfold_change", Target::AtMost(1.15)),
    ("tenfold_start_up", Target::AtMost(10.0)),
    ("tenfold_memory", Target::AtMost(11.0)),
    ("fan_out_vs_bare_bus", Target::AtLeast(0.7)),
];

#[derive(Clone, Copy)]
enum Target {
    AtMost(f64),
    AtLeast(f64),
}

/// A ratio is absent if its figures were not measured, or were too small to measure.
#[derive(Serialize)]
pub struct Report<'a> {
    /// Against controller-runtime, where a peer is involved.
    ratios: Ratios,
    ratios_against_kube_rs: Ratios,
    /// From how many operators on Knockon takes less memory; `None` if not within those measured.
    break_even_operators: BTreeMap<System, Option<f64>>,
    pub memory_curves: BTreeMap<System, Curve>,
    figures: &'a Figures,
    /// The measurements that failed, and why.
    failures: &'a [String],
    options: &'a Options,
    machine: String,
}

impl<'a> Report<'a> {
    pub fn new(options: &'a Options, figures: &'a Figures, failures: &'a [String]) -> Result<Self> {
        let ours = |name| figures.median(System::Knockon, name);
        let against = |peer| -> Ratios {
            let ratio = |name| quotient(ours(name), figures.median(peer, name));
            AGAINST_PEERS
                .into_iter()
                .filter_map(|(key, name)| Some((key, ratio(name)?)))
                .collect()
        };
        let mut ratios = against(System::ControllerRuntime);
        ratios.extend(
            AGAINST_OURSELVES
                .into_iter()
                .filter_map(|(key, above, below)| Some((key, quotient(ours(above), ours(below))?))),
        );
        let [go, stock] = [System::KnockonGo, System::ControllerRuntime];
        for (key, name) in IN_GO {
            let ratio = quotient(figures.median(go, name), figures.median(stock, name));
            ratios.extend(ratio.map(|it| (key, it)));
        }
        let memory_curves: BTreeMap<_, _> = figures
            .0
            .keys()
            .map(|system| (*system, curve(figures, *system, options.operators.get())))
            .filter(|(_, curve)| curve.len() > 1)
            .collect();
        let ours = memory_curves.get(&System::Knockon);
        let break_even_operators = memory_curves
            .iter()
            .filter(|(system, _)| **system != System::Knockon)
            .filter_map(|(peer, theirs)| Some((*peer, break_even(ours?, theirs))))
            .collect();
        Ok(Self {
            ratios,
            ratios_against_kube_rs: against(System::KubeRs),
            break_even_operators,
            memory_curves,
            figures,
            failures,
            options,
            machine: describe_machine()?,
        })
    }
}

/// A cost that is lost in the noise can come out negative, and would then meet any target.
fn quotient(above: Option<f64>, below: Option<f64>) -> Option<f64> {
    let [above, below] = [above, below].map(|figure| figure.filter(|it| *it > 0.0));
    Some(above? / below?)
}

fn curve(figures: &Figures, system: System, operators: usize) -> Curve {
    let fewer = (1..operators).map(|count| (count, format!("memory_with_{count}_mb")));
    fewer
        .chain([(operators, "memory_mb".into())])
        .filter_map(|(count, name)| Some((count, figures.median(system, &name)?)))
        .collect()
}

/// Where the line between our points comes below theirs to stay.
fn break_even(ours: &Curve, theirs: &Curve) -> Option<f64> {
    let excess = ours
        .iter()
        .rev()
        .filter_map(|(count, ours)| Some((*count as f64, ours - theirs.get(count)?)));
    let mut ahead = None;
    for (count, excess) in excess {
        if excess > 0.0 {
            return ahead
                .map(|(next, lead): (f64, f64)| count + (next - count) * excess / (excess + lead));
        }
        ahead = Some((count, -excess));
    }
    ahead.map(|(count, _)| count)
}

fn describe_machine() -> Result<String> {
    let field = |file, name: &str| -> Result<String> {
        let text = fs::read_to_string(file)?;
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_once(':'));
        Ok(value.map_or("unknown", |(_, value)| value.trim()).into())
    };
    Ok(format!(
        "{} cores of {}, {} of memory",
        std::thread::available_parallelism()?,
        field("/proc/cpuinfo", "model name")?,
        field("/proc/meminfo", "MemTotal")?,
    ))
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (system, figures) in &self.figures.0 {
            writeln!(f, "\n{system:<50}{:>10}  spread", "median")?;
            for (name, samples) in figures {
                let [min, median, max] = [0, 50, 100].map(|percent| samples.percentile(percent));
                writeln!(f, "  {name:<48}{median:>10.2}  {min:.2} to {max:.2}")?;
            }
        }
        writeln!(f, "\n{:<28}{:>6}{:>9}  target", "ratios", "", "kube-rs")?;
        for (key, ratio) in &self.ratios {
            let other = self.ratios_against_kube_rs.get(key);
            let other = other.map(|it| format!("{it:.2}")).unwrap_or_default();
            write!(f, "  {key:<26}{ratio:>6.3}{other:>9}")?;
            let verdict = |met| if met { "met" } else { "MISSED" };
            match TARGETS.iter().find(|(name, _)| name == key) {
                Some((_, Target::AtMost(it))) => writeln!(f, "  ≤ {it} {}", verdict(ratio <= it)),
                Some((_, Target::AtLeast(it))) => writeln!(f, "  ≥ {it} {}", verdict(ratio >= it)),
                None => writeln!(f),
            }?;
        }
        for (key, _) in TARGETS {
            if !self.ratios.contains_key(key) {
                writeln!(f, "  {key:<26}not measured, or lost in the noise")?;
            }
        }
        for (peer, operators) in &self.break_even_operators {
            match operators {
                Some(it) => writeln!(f, "Less memory than {peer} from {it:.1} operators on"),
                None => writeln!(f, "More memory than {peer} with every operator running"),
            }?;
        }
        for failure in self.failures {
            writeln!(f, "FAILED: {failure}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn breaking_even_is_where_the_curves_last_cross() {
        let theirs = Curve::from([(1, 100.0), (2, 200.0), (4, 400.0)]);
        let at = |[a, b, c]: [f64; 3]| break_even(&[(1, a), (2, b), (4, c)].into(), &theirs);
        assert_eq!(at([250.0, 280.0, 320.0]), Some(3.0));
        assert_eq!(at([50.0, 60.0, 70.0]), Some(1.0));
        assert_eq!(at([50.0, 60.0, 500.0]), None);
    }
}
