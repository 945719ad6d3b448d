//! Keys, queries, digests, records and the OperatorInputs resource.
