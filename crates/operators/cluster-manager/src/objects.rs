//! The objects of a hub, as pure functions of a [`Hub`].

pub mod access;
pub mod deployments;
mod pods;
pub mod policies;
mod programs;
pub mod rules;
pub mod services;
pub mod webhooks;

use k8s_openapi::api::core::v1::{Namespace, Secret};

use crate::hub::Hub;

pub const WORK_DRIVER_SECRET: &str = "work-driver-config";

/// An object, and whether the hub should have it now. One that is off is there to be deleted.
pub enum Planned<K> {
    On(K),
    Off(K),
}

impl<K> Planned<K> {
    pub fn when(on: bool, object: K) -> Self {
        if on {
            Self::On(object)
        } else {
            Self::Off(object)
        }
    }

    pub fn object(&self) -> &K {
        let (Self::On(object) | Self::Off(object)) = self;
        object
    }
}

pub fn namespace(hub: &Hub) -> Namespace {
    Namespace {
        metadata: hub.global(&hub.namespace),
        ..Namespace::default()
    }
}

/// The copy, in the hub's namespace, of a Secret in the operator's.
pub fn secret_copy(hub: &Hub, name: &str, source: Option<Secret>) -> Planned<Secret> {
    let on = source.is_some();
    let source = source.unwrap_or_default();
    let mut copy = Secret {
        metadata: hub.namespaced(name),
        type_: source.type_,
        data: source.data,
        ..Secret::default()
    };
    copy.metadata.annotations = source.metadata.annotations;
    Planned::when(on, copy)
}

/// The API server stores no empty list or map, so asking for one would look like drift.
fn non_empty<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

#[cfg(test)]
mod tests;
