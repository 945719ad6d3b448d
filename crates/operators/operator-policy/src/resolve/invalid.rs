//! Why a policy is invalid.

/// Why a policy is invalid, and how much of it can still be evaluated.
#[derive(Clone, Debug, PartialEq)]
pub enum Invalid {
    /// Nothing is evaluated, and earlier findings stay.
    Halt(String),
    /// The same, but the cause can go away with no change to the policy.
    Unavailable(String),
    /// It is not known which Subscription the policy may act on.
    Unresolved(String),
}
