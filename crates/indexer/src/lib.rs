//! Offers due primaries and serves the reads of their runs.
