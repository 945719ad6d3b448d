//! Streams resource deltas from the API server onto the bus.
