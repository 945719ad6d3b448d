//! Write a Kubernetes operator that runs on Knockon.
