//! The whole system as local processes: up and the demo.
