//! A local Kubernetes control plane and NATS server, for the demo and the tests.
