//! Why a run happens.

use knockon_core as model;

/// Why a primary runs. Several causes can lead to one run, which names only one of them. So use it
/// for logs and metrics, and reconcile everything whatever it says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// No earlier run of it is on record.
    New,
    /// Something that its last run read has changed.
    #[non_exhaustive]
    Changed {
        /// The API group of what was read; empty for the core group.
        group: String,
        /// Its plural, such as `configmaps`.
        resource: String,
        /// The namespace of the object that changed last, if that is known and has one.
        namespace: Option<String>,
        /// That object's name, if it is known.
        name: Option<String>,
    },
    /// A requeue, a poll or the resync is due.
    Timer,
    /// The last run failed.
    Retry,
    /// The last run never ended, as when its replica was killed.
    Lapsed,
    /// The last run was by another revision or build.
    Revision,
    /// A [`Trigger`](crate::Trigger) or `knockon trigger` asked for it.
    #[non_exhaustive]
    Triggered {
        /// The Kubernetes user who asked, or the operator's own name.
        by: String,
    },
}

impl Cause {
    pub(crate) fn new(cause: model::Cause) -> Self {
        match cause {
            model::Cause::New => Self::New,
            model::Cause::Changed { type_key, name } => Self::Changed {
                group: type_key.group.to_string(),
                resource: type_key.resource.to_string(),
                namespace: name
                    .as_ref()
                    .map(|it| it.namespace.to_string())
                    .filter(|it| !it.is_empty()),
                name: name.map(|it| it.name.to_string()),
            },
            model::Cause::Timer => Self::Timer,
            model::Cause::Retry => Self::Retry,
            model::Cause::Lapsed => Self::Lapsed,
            model::Cause::Revision => Self::Revision,
            model::Cause::Triggered(trigger) => Self::Triggered { by: trigger.by },
        }
    }
}
