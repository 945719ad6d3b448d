//! The states of a list-and-watch.
//!
//! ```text
//! Discover ──▶ List ──▶ Page ──▶ FirstWatch ──▶ Read
//!    ▲          ▲                               ▲  │
//!    │          └──────── Resume ──▶ Watch ─────┘  │ the watch ends
//! Confirm ◀── any 404       ▲──────────────────────┘
//! ```

use std::collections::BTreeMap;

use knockon_core::{Object, ObjectName, Version};
use knockon_kube::{ApiError, list::Cursor};

use super::api::Watch;

/// What the list-and-watch does next.
pub(super) enum State {
    /// The type is not served. Ask discovery whether it has appeared, which costs less than a list.
    Discover,
    /// No operator that declares the type may read it. Report it as empty.
    Denied,
    /// Nothing more to do under this plan.
    Idle,
    /// Begin a list.
    List,
    /// Get the next page of a list, which has found these objects so far.
    Page(Cursor, BTreeMap<ObjectName, Object>),
    /// Decide whether a watch from this version is safe, or a list is needed.
    Resume(Version),
    /// Open a watch from this version.
    Watch(Version),
    /// Open a watch from the version of a list that has just ended. It is on trial.
    FirstWatch(Version),
    /// This verb got a 404. Ask discovery whether the type has gone, and if not go to this state.
    Confirm(&'static str, ApiError, Box<State>),
    /// Read the open watch, which has got to this version.
    Read(Version, Watch),
}
