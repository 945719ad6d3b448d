//! An operator that is only a ServiceAccount, rights and a declaration; the test makes its calls.

use knockon_core::spec::ServiceAccountName;
use knockon_kube::{
    Api,
    access::{self, AUDIENCE},
    rbac,
};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::client::Client;
use crate::support::{Objects, Stack, account_of, eventually};

pub struct Tenant<'a> {
    stack: &'a Stack,
    pub name: String,
    pub account: ServiceAccountName,
}

impl<'a> Tenant<'a> {
    /// Has a ServiceAccount with no rights.
    pub async fn new(stack: &'a Stack, role: &str) -> Self {
        let name = format!("{role}-{}", stack.namespace());
        let account = account_of(&name);
        stack.apply(rbac::account(&account)).await;
        Self {
            stack,
            name,
            account,
        }
    }

    /// Lets it and the watcher read a core resource; it only in `namespace`.
    pub async fn allow(&self, resource: &str, namespace: &str) {
        let for_watcher = format!("watcher-reads-{resource}");
        self.stack
            .allow_reading("watcher", &for_watcher, "", resource)
            .await;
        let rules = vec![rbac::rule("", resource, &["list", "watch"])];
        for object in rbac::grant(&self.account, namespace, &self.name, rules) {
            self.stack.apply(object).await;
        }
    }

    pub async fn revoke(&self, namespace: &str) {
        let bindings = self
            .stack
            .objects("rbac.authorization.k8s.io/v1", "RoleBinding");
        bindings.in_namespace(namespace).delete(&self.name).await;
    }

    /// Declares a singleton operator that reads a core resource in `namespaces`.
    pub async fn declare(&self, resource: &str, namespaces: &[&str]) {
        let declaration = self.declaration(&self.account, resource, namespaces);
        declarations(self.stack).apply(declaration).await;
    }

    pub fn declaration(
        &self,
        account: &ServiceAccountName,
        resource: &str,
        namespaces: &[&str],
    ) -> Value {
        let input = json!({"version": "v1", "resource": resource, "namespaces": namespaces});
        let spec = json!({"serviceAccount": account, "revision": "1", "inputs": [input]});
        json!({"metadata": {"name": self.name}, "spec": spec})
    }

    /// Waits for the reason of the Ready condition, and returns what the status says of the input.
    pub async fn becomes(&self, reason: &str) -> String {
        eventually(&format!("{} to be {reason}", self.name), async || {
            let declaration = declarations(self.stack).get(&self.name).await;
            let status = &declaration["status"];
            let is_current = status["observedGeneration"] == declaration["metadata"]["generation"];
            let message = status["inputs"][0]["message"].as_str().unwrap_or_default();
            (is_current && status["conditions"][0]["reason"] == reason)
                .then(|| message.to_owned())
                .ok_or(status.clone())
        })
        .await
    }

    /// A token for `audiences`, or else for the API server.
    pub async fn token(&self, audiences: &[&str]) -> String {
        let kubeconfig = Kubeconfig::read_from(self.stack.kubeconfig()).unwrap();
        let options = KubeConfigOptions::default();
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .unwrap();
        config.proxy_url = None;
        let api = Api::new(config).unwrap();
        access::request_token(&api, &self.account, audiences, 3600)
            .await
            .unwrap()
    }

    pub async fn client(&self) -> Client {
        Client::new(self.stack, Some(&self.token(&[AUDIENCE]).await))
    }
}

pub fn declarations(stack: &Stack) -> Objects {
    stack.objects("knockon.dev/v1alpha1", "OperatorInputs")
}

/// Declares a tenant that may read the test's ConfigMaps, of which `private` is one.
pub async fn reader<'a>(stack: &'a Stack, role: &str) -> Tenant<'a> {
    let map = json!({"metadata": {"name": "private"}});
    stack.objects("v1", "ConfigMap").apply(map).await;
    let tenant = Tenant::new(stack, role).await;
    tenant.allow("configmaps", stack.namespace()).await;
    tenant.declare("configmaps", &[stack.namespace()]).await;
    tenant.becomes("Synced").await;
    tenant
}
