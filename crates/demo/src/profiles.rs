//! How `knockon up` runs each bundled operator.

use std::collections::BTreeMap;

use knockon_local::OperatorProfile;

use crate::{openstack::sandbox_images, stand_ins::stand_ins};

/// The profile of the operator called `name`.
pub fn profile(name: &str) -> OperatorProfile {
    OperatorProfile {
        name: name.to_owned(),
        // The installer's rights amount to an administrator's.
        only_if_named: name == "openstack-installer",
        sandbox_crds: stand_ins(name),
        sandbox_environment: match name {
            "control-plane" => sandbox_images(),
            _ => BTreeMap::new(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_installer_runs_only_if_it_is_named() {
        assert!(profile("openstack-installer").only_if_named);
        assert!(!profile("control-plane").only_if_named);
    }
}
