//! The figures so far. They are written out as they come, so that a failure loses no others.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::{Options, chart, figures::Figures, report::Report};

pub struct Results {
    options: Options,
    /// This run's figures.
    measured: Figures,
    /// With those that are kept from an earlier run.
    saved: Figures,
    /// These count only once the system's work has been checked.
    pub pending: Figures,
    failures: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Earlier {
    figures: Figures,
}

impl Results {
    pub fn open(options: Options) -> Result<Self> {
        let report = options.output.join("report.json");
        let earlier = if options.keep && report.exists() {
            let earlier = serde_json::from_slice(&fs::read(&report)?);
            earlier.with_context(|| format!("cannot read {}", report.display()))?
        } else {
            Earlier::default()
        };
        Ok(Self {
            options,
            measured: Figures::default(),
            saved: earlier.figures,
            pending: Figures::default(),
            failures: Vec::new(),
        })
    }

    /// Saves the pending figures, or drops them if their measurement has failed.
    pub fn conclude(&mut self, measurement: &str, outcome: Result<()>) -> Result<()> {
        if let Err(error) = outcome {
            eprintln!("{measurement} failed: {error:#}");
            self.pending = Figures::default();
            self.failures.push(format!("{measurement}: {error:#}"));
        }
        self.save()
    }

    pub fn save(&mut self) -> Result<()> {
        self.measured.append(std::mem::take(&mut self.pending));
        self.saved.update(self.measured.clone());
        let (report, output) = (self.report()?, &self.options.output);
        let files = [
            ("report.json", serde_json::to_string_pretty(&report)? + "\n"),
            ("report.txt", report.to_string()),
            ("memory.svg", chart::draw(&report.memory_curves)),
        ];
        let write = |(name, content)| fs::write(output.join(name), content);
        fs::create_dir_all(output)
            .and_then(|()| files.into_iter().try_for_each(write))
            .with_context(|| format!("cannot write in {}", output.display()))
    }

    /// Prints the report, and fails if a measurement did.
    pub fn finish(self) -> Result<()> {
        println!("{}", self.report()?);
        println!("Wrote {}", self.options.output.display());
        ensure!(self.failures.is_empty(), "some measurements failed");
        Ok(())
    }

    fn report(&self) -> Result<Report<'_>> {
        Report::new(&self.options, &self.saved, &self.failures)
    }
}
