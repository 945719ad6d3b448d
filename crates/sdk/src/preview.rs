//! Runs that change nothing, for `knockon plan` and for a trial run.
//!
//! The operator's code is the real one. Its writes become dry runs, whose results join an overlay, and
//! its reads see that overlay on top of the index or the API server.

mod rehearsal;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use knockon_api::plan::mask::Secret;
use knockon_client::Document;
use knockon_core::{self as model, ObjectName, Outcome, Stage, TypeKey};
use knockon_kube::overlay::{Change, Overlay};
use knockon_proto::v1::{
    preview_request::{Asked, Read},
    preview_response::Found,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::{executor::Executor, secrets::Secrets};

/// What a series of previewed runs of one operator shares.
pub(crate) struct Preview {
    pub overlay: Overlay,
    /// One run can copy what another has read.
    pub secrets: Secrets,
    base: Base,
    /// Set once a conflict has shown that `base` is out of date.
    is_outdated: AtomicBool,
    /// Those of the run under way.
    pub reads: Mutex<Vec<Asked>>,
}

/// What the overlay lies on.
pub(crate) enum Base {
    Index(mpsc::UnboundedSender<(Read, oneshot::Sender<Found>)>),
    /// The API server, which is asked for each list only once.
    Lists(Arc<Lists>),
}

/// Objects with their facts, by a description of the requests that found them.
pub(crate) type Lists = Mutex<HashMap<String, Arc<Vec<(model::Object, Document)>>>>;

/// What one run did.
pub(crate) struct Pass {
    pub outcome: Outcome,
    /// Whether the primary would run again at once.
    pub again: bool,
    /// Whether it would run again later.
    pub has_timer: bool,
    pub reads: Vec<Asked>,
    pub changes: Vec<Change>,
}

/// A [`Change`] that may leave the replica.
pub(crate) struct Masked {
    /// Before and after, each masked against the other.
    pub states: [Option<Value>; 2],
    /// What it becomes, masked against the stored object, if anything in it is secret.
    pub against_stored: Option<Value>,
}

impl Preview {
    pub fn new(base: Base) -> Arc<Self> {
        Arc::new(Self {
            overlay: Overlay::default(),
            secrets: Secrets::default(),
            base,
            is_outdated: AtomicBool::new(false),
            reads: Mutex::default(),
        })
    }

    /// `None` if reads must go to the API server.
    pub fn base(&self) -> Option<&Base> {
        (!self.is_outdated.load(Ordering::Relaxed)).then_some(&self.base)
    }

    /// Makes one run. `executor` must be one that [previews](Executor::previewing) with this.
    pub async fn run(
        &self,
        executor: &Executor,
        primary: ObjectName,
        stage: Stage,
        cause: model::Cause,
    ) -> Pass {
        let (outcome, heard) = rehearsal::rehearse(executor, primary, stage, cause).await;
        let mut changes = self.overlay.take_changes().await;
        changes.retain(|it| !is_event(&it.key.type_key));
        let has_conflicted = matches!(outcome, Outcome::Conflicted(_));
        self.is_outdated.fetch_or(has_conflicted, Ordering::Relaxed);
        Pass {
            again: has_conflicted
                || heard.requeue_after_millis == Some(0)
                || (heard.wakes_itself && !changes.is_empty()),
            has_timer: heard.requeue_after_millis.is_some(),
            reads: std::mem::take(&mut self.reads.lock()),
            outcome,
            changes,
        }
    }

    /// Masks all of a sensitive object, and in any other the values of the Secrets seen so far.
    pub fn mask(&self, changes: &[Change], sensitive: &[TypeKey]) -> Vec<Masked> {
        let redactor = self.secrets.redactor();
        let holds_value = |text: &str| redactor.occurs_in(text);
        let mask = |change: &Change| {
            let of = &change.key.type_key;
            let is_sensitive =
                of.is_always_sensitive() || sensitive.iter().any(|it| it.is_resource(of));
            let secret = if is_sensitive {
                Secret::Everything
            } else {
                Secret::Texts(&holds_value)
            };
            let [stored, before, after] =
                [&change.stored, &change.before, &change.after].map(Option::as_deref);
            Masked {
                states: secret.mask_change([before, after]),
                against_stored: secret.mask([stored, before, after]),
            }
        };
        changes.iter().map(mask).collect()
    }
}

fn is_event(type_key: &TypeKey) -> bool {
    matches!(&*type_key.group, "" | "events.k8s.io") && &*type_key.resource == "events"
}
