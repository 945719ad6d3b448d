//! What the Helm chart renders. Its pods are tested in `tests/pods`.

mod helm;
mod monitoring;
mod rendering;
