//! An operator's Lease in the API server.

use http::Method;
use k8s_openapi::api::coordination::v1::Lease;
use knockon_core::{ObjectName, TypeKey};
use knockon_kube::{Api, Call, access};
use serde_json::json;
use tokio::sync::OnceCell;

use super::election::LeaseStore;
use crate::{error::Result, operator_spec::lease_name, own_declaration};

/// The Lease lies in the namespace of the operator's ServiceAccount.
pub(super) struct ApiLease {
    api: Api,
    operator: String,
    name: OnceCell<ObjectName>,
}

impl ApiLease {
    pub fn new(api: Api, operator: &str) -> Self {
        Self {
            api,
            operator: operator.to_owned(),
            name: OnceCell::new(),
        }
    }

    async fn name(&self) -> Result<&ObjectName> {
        let find = async || {
            let account = if let Some(account) = access::own_account(&self.api).await? {
                account
            } else {
                // A developer's replica runs as a person.
                let declared = own_declaration::fetch(&self.api, &self.operator).await?;
                let declared = declared.ok_or("the operator's manifests are not applied")?;
                declared.spec.fields.service_account
            };
            let name = lease_name(&self.operator);
            Ok(ObjectName::new(account.namespace.as_str(), name.as_str()))
        };
        self.name.get_or_try_init(find).await
    }
}

impl LeaseStore for ApiLease {
    async fn get(&self) -> Result<Option<Lease>> {
        match self.api.send(object(self.name().await?)?).await {
            Ok((_, json)) => Ok(Some(serde_json::from_slice(&json)?)),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    async fn put(&self, mut lease: Lease) -> Result<bool> {
        let name = self.name().await?;
        lease.metadata.name = Some(name.name.to_string());
        let (call, method) = match lease.metadata.resource_version {
            Some(_) => (object(name)?, Method::PUT),
            None => (Call::collection(&leases(), &name.namespace), Method::POST),
        };
        let call = call.with_body(method, "application/json", &json!(lease));
        match self.api.send(call).await {
            Ok(_) => Ok(true),
            Err(error) if error.code() == Some(409) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

fn leases() -> TypeKey {
    TypeKey::local("coordination.k8s.io", "v1", "leases")
}

fn object(name: &ObjectName) -> Result<Call> {
    Ok(Call::object(&leases(), name).ok_or("the operator's name is no name for a Lease")?)
}
