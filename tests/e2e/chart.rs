//! The Helm chart: what it renders, and its pods at work on a real API server.

mod helm;
mod lifecycle;
mod monitoring;
mod nats;
mod node;
mod operators;
mod rendering;
