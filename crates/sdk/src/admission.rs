//! Admission webhooks for an operator's primary type.
//!
//! Declare them with [`mutate`](crate::Builder::mutate) and [`validate`](crate::Builder::validate).
//! Every replica that is given
//! `--webhook-address` serves them, with or without NATS and the indexer, and `manifests` prints
//! their registrations when it is told where they are.

use std::{fmt, sync::Arc};

use futures::future::BoxFuture;
use knockon_kube::{Api, Call};
use kube::core::DynamicObject;

use crate::{
    error::{Error, Result},
    kind::{Kind, Object},
    ops::live::list_if_served,
};

pub(crate) type Hook<T> = Arc<dyn Fn(Request) -> BoxFuture<'static, Result<T>> + Send + Sync>;

/// One operator's webhooks.
#[derive(Clone, Default)]
pub(crate) struct Webhooks {
    pub mutate: Option<Hook<DynamicObject>>,
    pub validate: Option<Hook<Vec<Violation>>>,
}

/// A create or an update of a primary. It is untyped because it has not been validated yet.
#[non_exhaustive]
pub struct Request {
    /// The object as it would be stored.
    pub object: DynamicObject,
    /// The stored object, in an update.
    pub old: Option<DynamicObject>,
    pub(crate) namespace: String,
    pub(crate) api: Api,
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
        found.map_err(|error| Error::api(format!("list {}", kind.type_key), error.into()))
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
    pub(crate) forbidden: bool,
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
