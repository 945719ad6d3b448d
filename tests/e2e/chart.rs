//! What the Helm chart renders. Its pods are tested in `tests/pods`.

mod clusters;
mod helm;
mod monitoring;
mod rendering;
