//! Admission webhooks for an operator's primary type.
//!
//! Declare them with [`Builder::mutate`] and [`Builder::validate`]. Every replica that is given
//! `--webhook-address` serves them, with or without NATS and the indexer, and `manifests` prints
//! their registrations when it is told where they are.

mod registration;
mod review;
mod server;

use std::{fmt, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use knockon_kube::{Api, Call};
use kube::core::DynamicObject;

pub(crate) use self::{
    registration::Registration,
    server::{Listening, serve},
};
use crate::{Builder, Error, Kind, Object, Result, discovery::list_if_served};

type Hook<T> = Arc<dyn Fn(Request) -> BoxFuture<'static, Result<T>> + Send + Sync>;

/// One operator's webhooks.
#[derive(Clone, Default)]
pub(crate) struct Webhooks {
    mutate: Option<Hook<DynamicObject>>,
    validate: Option<Hook<Vec<Violation>>>,
}

/// A create or an update of a primary. It is untyped because it has not been validated yet.
#[non_exhaustive]
pub struct Request {
    /// The object as it would be stored.
    pub object: DynamicObject,
    /// The stored object, in an update.
    pub old: Option<DynamicObject>,
    namespace: String,
    api: Api,
}

impl Request {
    /// The objects of a kind in the request's namespace, straight from the API server. A kind that
    /// is served in no version has none.
    pub async fn list<K: Object>(&self, kind: &Kind<K>) -> Result<Vec<K>, Error> {
        let namespace = if kind.namespaced { &self.namespace } else { "" };
        let mut found = Vec::new();
        let call = Call::collection(&kind.type_key, namespace);
        let visit = |json: &[u8]| found.push(serde_json::from_slice(json));
        list_if_served(&self.api, &kind.type_key, &call, visit).await?;
        let found = found.into_iter().collect::<Result<_, _>>();
        found.map_err(|error| Error::api(format!("list {}", kind.type_key), &error.into()))
    }
}

/// A reason to refuse an object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The path of the field at fault, such as `spec.replicas`.
    pub field: String,
    /// What is wrong with it.
    pub message: String,
    forbidden: bool,
}

impl Violation {
    /// The object is wrong in itself.
    pub fn invalid(field: impl fmt::Display, message: impl Into<String>) -> Self {
        Self {
            field: field.to_string(),
            message: message.into(),
            forbidden: false,
        }
    }

    /// The state of the cluster does not allow the object.
    pub fn forbidden(field: impl fmt::Display, message: impl Into<String>) -> Self {
        Self {
            forbidden: true,
            ..Self::invalid(field, message)
        }
    }

    /// Several violations on one line.
    pub fn describe(all: &[Self]) -> String {
        let each: Vec<_> = all
            .iter()
            .map(|one| format!("{}: {}", one.field, one.message))
            .collect();
        each.join("; ")
    }
}

impl<K: Object> Builder<K> {
    /// Lets `mutate` change each primary before it is stored. It must be idempotent.
    pub fn mutate<Done: Future<Output = Result<DynamicObject>> + Send + 'static>(
        mut self,
        mutate: impl Fn(Request) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.needs.webhooks.mutate = Some(Arc::new(move |request| mutate(request).boxed()));
        self
    }

    /// Refuses each primary in which `validate` finds a violation, and reports them all.
    pub fn validate<Done: Future<Output = Result<Vec<Violation>>> + Send + 'static>(
        mut self,
        validate: impl Fn(Request) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.needs.webhooks.validate = Some(Arc::new(move |request| validate(request).boxed()));
        self
    }
}
