//! The numbered scenarios that need no real API server, on the SDK's test kit.

mod children;
mod endpoints;
mod lifecycle;
mod plane;
mod regular;
