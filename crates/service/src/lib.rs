//! Logs, probes and shutdown for every Knockon service.
