//! The cluster, as one run sees it.

use std::sync::{Arc, LazyLock, OnceLock};

use knockon_sdk::{Error, Expression, Objects, Run, Selector};
use kube::api::DynamicObject;

use super::structures::SchemaCache;
use crate::cluster::{FieldTransfer, Query, Reader, Verb, Write, Writer};
use crate::kinds::Kind;
use crate::problem::Problem;
use crate::sdk_kinds::sdk_kind;
use crate::structure::StructuralSchema;

/// Shared by every run of the process.
static SCHEMAS: LazyLock<SchemaCache> = LazyLock::new(SchemaCache::default);

pub(super) struct LiveCluster<'r> {
    run: &'r Run,
    first_failure: OnceLock<Problem>,
}

impl<'r> LiveCluster<'r> {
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

impl Reader for LiveCluster<'_> {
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

impl Writer for LiveCluster<'_> {
    async fn write(&self, Write { kind, verb, object }: &Write) -> Result<DynamicObject, Problem> {
        let objects = self.run.objects(&sdk_kind(*kind));
        let written = match verb {
            Verb::Apply => objects.adopt(object).await,
            Verb::Succeed(handover) => succeed(&objects, handover, object).await,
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

    async fn structure(&self, kind: Kind) -> Result<Arc<StructuralSchema>, Problem> {
        let found = SCHEMAS.get(self.run, kind).await;
        found.map_err(|error| self.note(error.into()))
    }

    fn again(&self) {
        self.run.again();
    }
}

async fn succeed(
    objects: &Objects<DynamicObject>,
    handover: &FieldTransfer,
    wanted: &DynamicObject,
) -> Result<DynamicObject, Error> {
    fn borrowed(texts: &[String]) -> Vec<&str> {
        texts.iter().map(String::as_str).collect()
    }
    let paths: Vec<_> = handover.paths.iter().map(|path| borrowed(path)).collect();
    objects
        .take_over_from(&handover.live, &borrowed(&handover.managers), &paths)
        .await?;
    objects.apply(wanted).await
}
