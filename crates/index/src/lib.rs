//! The state machine that decides which primaries are due.
