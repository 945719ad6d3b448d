//! The samples taken, and their medians.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use crate::{fleet::System, usage::Amounts};

/// Each system's figures, by names that end in their unit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Figures(pub BTreeMap<System, BTreeMap<String, Samples>>);

/// One figure from each repeat.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Stored")]
pub struct Samples(pub Vec<f64>);

#[derive(Deserialize)]
struct Stored {
    /// JSON has null for what is not a number.
    samples: Vec<Option<f64>>,
}

impl From<Stored> for Samples {
    fn from(stored: Stored) -> Self {
        Self(stored.samples.into_iter().flatten().collect())
    }
}

impl Figures {
    pub fn add(&mut self, system: System, name: &str, sample: f64) {
        let figures = self.0.entry(system).or_default();
        figures.entry(name.to_owned()).or_default().0.push(sample);
    }

    /// Adds the total as `name` and, if there are several parts, each as `name.part`.
    pub fn add_parts(&mut self, system: System, name: &str, amounts: &Amounts) {
        self.add(system, name, amounts.total());
        for (part, amount) in amounts.0.iter().filter(|_| amounts.0.len() > 1) {
            self.add(system, &format!("{name}.{part}"), *amount);
        }
    }

    /// Adds the samples of another turn.
    pub fn append(&mut self, more: Self) {
        for (system, figures) in more.0 {
            for (name, samples) in figures {
                let own = self.0.entry(system).or_default().entry(name).or_default();
                own.0.extend(samples.0);
            }
        }
    }

    /// Takes in newer figures, each in place of the one with its name.
    pub fn update(&mut self, newer: Self) {
        for (system, figures) in newer.0 {
            self.0.entry(system).or_default().extend(figures);
        }
    }

    pub fn median(&self, system: System, name: &str) -> Option<f64> {
        Some(self.0.get(&system)?.get(name)?.percentile(50))
    }
}

impl Samples {
    /// Interpolates between the two nearest samples. With none, it is not a number.
    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let rank = sorted.len().saturating_sub(1) * percent;
        let [below, above] = [rank / 100, rank.div_ceil(100)]
            .map(|index| sorted.get(index).copied().unwrap_or(f64::NAN));
        below + (above - below) * (rank % 100) as f64 / 100.0
    }
}

impl Serialize for Samples {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [min, median, max] = [0, 50, 100].map(|percent| self.percentile(percent));
        json!({"median": median, "min": min, "max": max, "samples": self.0}).serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_run_replaces_only_the_figures_that_it_measured() {
        let [mut earlier, mut later] = [(); 2].map(|()| Figures::default());
        earlier.add(System::Knockon, "kept", 1.0);
        earlier.add(System::Knockon, "replaced", 2.0);
        later.add(System::Knockon, "replaced", 4.0);
        let mut read: Figures = serde_json::from_value(json!(earlier)).unwrap();
        read.update(later);
        let medians = ["kept", "replaced"].map(|name| read.median(System::Knockon, name));
        assert_eq!(medians, [Some(1.0), Some(4.0)]);
    }

    #[test]
    fn percentiles_interpolate_between_sorted_samples() {
        let samples = Samples(vec![8.0, 1.0, 4.0, 2.0]);
        let found = [0, 50, 100].map(|percent| samples.percentile(percent));
        assert_eq!(found.to_vec(), [1.0, 3.0, 8.0]);
    }
}
