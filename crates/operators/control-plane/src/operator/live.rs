//! The cluster, as one run sees it.

use std::sync::OnceLock;

use knockon_sdk::{Error, Expression, Run, Selector};
use kube::api::DynamicObject;

use crate::cluster::{Query, Reader, Verb, Write, Writer};
use crate::kinds::{IMAGE_CONFIG, Kind};
use crate::problem::Problem;

pub(crate) fn sdk_kind(kind: Kind) -> knockon_sdk::Kind {
    let scoped = if kind == IMAGE_CONFIG || crate::builtin::CLUSTER_SCOPED.contains(&kind) {
        knockon_sdk::Kind::cluster_scoped
    } else {
        knockon_sdk::Kind::namespaced
    };
    scoped(kind.api_version, kind.name, kind.plural)
}

pub(super) struct Live<'r> {
    run: &'r Run,
    first_failure: OnceLock<Problem>,
}

impl<'r> Live<'r> {
    pub fn new(run: &'r Run) -> Self {
        Self {
            run,
            first_failure: OnceLock::new(),
        }
    }

    pub fn into_first_failure(self) -> Option<Problem> {
        self.first_failure.into_inner()
    }

    fn note(&self, problem: Problem) -> Problem {
        self.first_failure.get_or_init(|| problem.clone());
        problem
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Conflict { .. } => Self::Conflict(error.to_string()),
            _ => Self::Request(error.to_string()),
        }
    }
}

impl Reader for Live<'_> {
    async fn read(&self, kind: Kind, query: &Query) -> Result<Vec<DynamicObject>, Problem> {
        let kind = sdk_kind(kind);
        let objects = self.run.objects(&kind);
        let found = match query {
            Query::Named(name) => objects.get(name).await.map(Vec::from_iter),
            Query::NamedIn { namespace, name } => self
                .run
                .namespace(namespace)
                .objects(&kind)
                .get(name)
                .await
                .map(Vec::from_iter),
            Query::Owned => objects.referrers().await,
            Query::Labelled(labels) => objects.list(&labels.clone().into_iter().collect()).await,
            Query::HavingLabel(key) => {
                objects
                    .list(&Selector::from(Expression::Exists(key.clone())))
                    .await
            }
        };
        found.map_err(|error| self.note(error.into()))
    }
}

impl Writer for Live<'_> {
    async fn write(&self, Write { kind, verb, object }: &Write) -> Result<DynamicObject, Problem> {
        let objects = self.run.objects(&sdk_kind(*kind));
        let written = match verb {
            Verb::Apply => objects.adopt(object).await,
            Verb::Create => objects.create(object).await,
            Verb::Patch(patch) => objects.patch(object, patch).await,
            Verb::Delete => objects.delete(object).await.map(|()| object.clone()),
        };
        match written {
            // Not a failure to retry: asking has made the CRD's arrival wake the plane.
            Err(error)
                if error.code() == Some(404) && matches!(objects.is_served().await, Ok(false)) =>
            {
                Err(Problem::NotInstalled(*kind))
            }
            written => written.map_err(|error| self.note(error.into())),
        }
    }

    fn again(&self) {
        self.run.again();
    }
}
