//! This crate's kinds, as the SDK takes them.

use knockon_sdk::Input;
use kube::api::DynamicObject;

use crate::kinds::{IMAGE_CONFIG, Kind};

pub(crate) fn sdk_kind(kind: Kind) -> knockon_sdk::Kind {
    let scoped = if kind == IMAGE_CONFIG || crate::builtin::CLUSTER_SCOPED.contains(&kind) {
        knockon_sdk::Kind::cluster_scoped
    } else {
        knockon_sdk::Kind::namespaced
    };
    scoped(kind.api_version, kind.name, kind.plural)
}

pub(crate) fn input(kind: Kind) -> Input<DynamicObject> {
    Input::of(sdk_kind(kind))
}
