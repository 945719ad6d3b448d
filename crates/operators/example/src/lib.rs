//! The example operator: Configs give Targets their values.
