//! What the steps for every service share.

use super::authorities::Authorities;
use super::bundle::Bundle;
use crate::api::plane::Plane;
use crate::api::version::Version;
use crate::catalogue::{Catalogue, Child, Service};

/// What must be in place before any service is written.
pub(super) struct Context<'a> {
    pub catalogue: &'a Catalogue,
    pub plane: &'a Plane,
    pub version: &'a Version,
    pub authorities: &'a Authorities,
    pub bundle: &'a Bundle,
}

impl Context<'_> {
    /// Whether the deployment stage and a minor update let this kind of child change.
    pub(super) fn may_write(&self, service: &Service, child: &Child) -> bool {
        (service.infrastructure || !self.plane.is_infrastructure_only())
            && child.stage <= self.version.stage()
    }
}
