//! Knockon's subjects and streams on NATS JetStream.
