//! What the builder gathers about an operator.

use std::time::Duration;

use k8s_openapi::{
    api::rbac::v1::PolicyRule,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use knockon_core::{
    Declaration,
    spec::{self, OperatorInputsSpec, ServiceAccountName},
};
use prometheus_client::registry::Registry;

#[cfg(feature = "admission")]
use crate::{admission::Webhooks, conversion::Conversion};
use crate::{background::Background, error::Error, grants::Grants};

/// Everything about an operator but the code of its runs.
#[derive(Default)]
pub(crate) struct OperatorSpec {
    pub name: String,
    /// Its `OperatorInputs`, without the ServiceAccount.
    pub declared: OperatorInputsSpec,
    /// The inputs that it also writes.
    pub managed: Vec<spec::Input>,
    pub grants: Grants,
    /// The program whose replicas keep its `OperatorInputs`, if they do.
    pub declared_by: Option<String>,
    pub rules: Vec<PolicyRule>,
    pub crds: Vec<CustomResourceDefinition>,
    #[cfg(feature = "admission")]
    pub webhooks: Webhooks,
    #[cfg(feature = "admission")]
    pub conversions: Vec<Conversion>,
    pub ignores_own_writes: bool,
    pub patches_primary: bool,
    pub resync: Option<Duration>,
    pub background: Background,
    pub metrics: Vec<Registry>,
}

impl OperatorSpec {
    /// The `OperatorInputs` spec for running as `account`, and its validated form.
    pub fn declare(
        &self,
        account: ServiceAccountName,
        revision: Option<&str>,
    ) -> Result<(OperatorInputsSpec, Declaration), Error> {
        if !self
            .background
            .triggers
            .iter()
            .all(|it| it.assign(&self.name))
        {
            let reason = format!("a trigger of {} belongs to another operator", self.name);
            return Err(Error::Invalid(reason));
        }
        let spec = OperatorInputsSpec {
            service_account: account,
            revision: revision.unwrap_or(&self.declared.revision).to_owned(),
            ..self.declared.clone()
        };
        let declaration = Declaration::new(&spec).map_err(|invalid| {
            Error::Invalid(format!(
                "the declaration of {} is invalid: {invalid}",
                self.name
            ))
        })?;
        Ok((spec, declaration))
    }

    /// Whether it has a conversion webhook.
    #[cfg_attr(not(feature = "admission"), expect(clippy::unused_self))]
    pub fn converts(&self) -> bool {
        cfg_select! {
            feature = "admission" => !self.conversions.is_empty(),
            _ => false,
        }
    }

    /// Whether it has a webhook of any kind.
    pub fn has_hooks(&self) -> bool {
        let admits = cfg_select! {
            feature = "admission" => self.webhooks.mutate.is_some() || self.webhooks.validate.is_some(),
            _ => false,
        };
        admits || self.converts()
    }
}

/// The name of the Lease for an operator's tasks on one replica.
pub(crate) fn lease_name(operator: &str) -> String {
    format!("knockon-{operator}")
}
