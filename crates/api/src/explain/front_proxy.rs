//! The headers in which a proxy other than the API server tells the indexer who is asking.

/// The user's name.
pub const USER: &str = "x-remote-user";
/// Their UID.
pub const UID: &str = "x-remote-uid";
/// One of their groups.
pub const GROUP: &str = "x-remote-group";
/// Followed by a percent-encoded key, one of that key's values.
pub const EXTRA: &str = "x-remote-extra-";
