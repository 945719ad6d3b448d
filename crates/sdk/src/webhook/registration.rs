//! Telling the API server where the webhooks are.

use std::path::PathBuf;

use k8s_openapi::ByteString;
use knockon_core::spec::{Input, ServiceAccountName};
use serde_json::{Value, json};

use crate::{
    conversion::Conversion, error::Result, operator::Operator, operator_spec::OperatorSpec,
};

/// The flags that add webhook configurations to the manifests.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "webhook-registration")]
pub(crate) struct Registration {
    /// Register the operator's webhooks at port 443 of this Service, in its namespace
    #[arg(
        id = "webhook-service",
        long,
        env = "KNOCKON_WEBHOOK_SERVICE",
        value_name = "NAME",
        conflicts_with = "webhook-url"
    )]
    pub service: Option<String>,

    /// Register them at this https:// URL instead
    #[arg(
        id = "webhook-url",
        long,
        env = "KNOCKON_WEBHOOK_URL",
        value_name = "URL"
    )]
    url: Option<String>,

    /// The PEM file of the CA that signed their certificate [default: none, for a CA injector to fill in]
    #[arg(
        id = "webhook-ca-file",
        long,
        env = "KNOCKON_WEBHOOK_CA_FILE",
        value_name = "FILE"
    )]
    ca_file: Option<PathBuf>,
}

impl Registration {
    /// A mutating and a validating configuration, named as the account, as far as there are hooks.
    pub fn configurations(
        &self,
        operators: &[Operator],
        account: &ServiceAccountName,
    ) -> Result<Vec<Value>> {
        let ca = self.ca()?;
        let configuration = |kind: &str, verb: &str, is_declared: fn(&OperatorSpec) -> bool| {
            let declaring = operators
                .iter()
                .map(|operator| &operator.spec)
                .filter(|spec| is_declared(spec));
            let webhooks: Vec<_> = declaring
                .filter_map(|spec| self.webhook(spec, verb, &account.namespace, ca.as_ref()))
                .collect();
            (!webhooks.is_empty()).then(|| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": account.name}, "webhooks": webhooks}))
        };
        let mutating = configuration("MutatingWebhookConfiguration", "mutate", |spec| {
            spec.webhooks.mutate.is_some()
        });
        let validating = configuration("ValidatingWebhookConfiguration", "validate", |spec| {
            spec.webhooks.validate.is_some()
        });
        Ok(mutating.into_iter().chain(validating).collect())
    }

    /// The CRD, with its conversion webhook if the flags say where that is.
    pub fn crd(&self, conversion: &Conversion, account: &ServiceAccountName) -> Result<Value> {
        let client =
            self.client_config(&conversion.path(), &account.namespace, self.ca()?.as_ref());
        Ok(conversion.manifest(client, account))
    }

    fn ca(&self) -> Result<Option<ByteString>> {
        let read = |file: &PathBuf| {
            std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))
        };
        Ok(self.ca_file.as_ref().map(read).transpose()?.map(ByteString))
    }

    fn client_config(&self, path: &str, namespace: &str, ca: Option<&ByteString>) -> Option<Value> {
        let mut client = match &self.url {
            Some(url) => json!({"url": format!("{}{path}", url.trim_end_matches('/'))}),
            None => {
                json!({"service": {"namespace": namespace, "name": self.service.as_ref()?, "path": path}})
            }
        };
        if let Some(ca) = ca {
            client["caBundle"] = json!(ca);
        }
        Some(client)
    }

    fn webhook(
        &self,
        spec: &OperatorSpec,
        verb: &str,
        namespace: &str,
        ca: Option<&ByteString>,
    ) -> Option<Value> {
        let primary = spec.declared.primary.as_ref()?;
        let path = format!("/{verb}/{}", spec.name);
        let client = self.client_config(&path, namespace, ca)?;
        let mut webhook = json!({
            "name": format!("{verb}.{}.knockon.dev", spec.name),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "clientConfig": client,
            "rules": [{
                "operations": ["CREATE", "UPDATE"],
                "apiGroups": [primary.group],
                "apiVersions": [primary.version],
                "resources": [primary.resource],
            }],
        });
        narrow(&mut webhook, primary);
        Some(webhook)
    }
}

/// Limits a webhook to the primaries, so that it neither changes nor holds up any other object.
fn narrow(webhook: &mut Value, primaries: &Input) {
    if !primaries.namespaces.is_empty() {
        let listed = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": primaries.namespaces});
        webhook["namespaceSelector"] = json!({"matchExpressions": [listed]});
    }
    if let Some(selector) = &primaries.label_selector {
        webhook["objectSelector"] = json!(selector);
    }
    if !primaries.names.is_empty() {
        // A JSON list of strings is one in CEL too. A request has no name until it is generated.
        let names = json!(primaries.names);
        let expression = format!("has(request.name) && request.name in {names}");
        webhook["matchConditions"] = json!([{"name": "primary", "expression": expression}]);
    }
}
