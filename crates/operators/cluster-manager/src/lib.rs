//! Installs and maintains an Open Cluster Management hub.
