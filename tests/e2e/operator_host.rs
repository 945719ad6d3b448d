//! The operator host. The acceptance scenarios are the tests named `scenario_NN_…`.

mod clusters;
mod conformance;
mod host;
mod inputs;
mod isolation;
mod operator;
mod sample;
mod scenarios;
mod sharing;
mod up;
mod writes;
