//! The harness's requests to the API server, as its administrator.

use anyhow::{Context, Result};
use http::{Method, Request, header};
use kube::Client;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Metadata is the least that a write can be answered with.
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

#[derive(Clone)]
pub struct Api(pub Client);

impl Api {
    /// Creates the object that will be at `path`.
    pub async fn create(&self, path: &str, object: &Value) -> Result<()> {
        let (collection, _) = path.rsplit_once('/').context("a path has no name")?;
        self.write(Method::POST, collection, "application/json", object)
            .await
    }

    /// Creates a ServiceAccount in the namespace, and a ClusterRole of the same name for it.
    pub async fn create_account(&self, namespace: &str, name: &str, rules: Value) -> Result<()> {
        let metadata = json!({"name": name});
        let role = json!({"metadata": metadata, "rules": rules});
        self.create(&format!("{RBAC}/clusterroles/"), &role).await?;
        self.bind(name, namespace, name).await
    }

    async fn apply(&self, path: &str, object: &Value) -> Result<()> {
        let path = format!("{path}?fieldManager=bench");
        self.write(Method::PATCH, &path, "application/apply-patch+yaml", object)
            .await
    }

    /// Gives a ServiceAccount a ClusterRole, and creates the account if it is missing.
    pub async fn bind(&self, role: &str, namespace: &str, account: &str) -> Result<()> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}");
        self.apply(
            &path,
            &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}),
        )
        .await?;
        let name = format!("{role}-for-{account}");
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
        });
        self.apply(&format!("{RBAC}/clusterrolebindings/{name}"), &binding)
            .await
    }

    pub async fn patch(&self, path: &str, changes: &Value) -> Result<()> {
        self.write(Method::PATCH, path, "application/merge-patch+json", changes)
            .await
    }

    async fn write(&self, method: Method, path: &str, format: &str, body: &Value) -> Result<()> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, format)
            .header(header::ACCEPT, METADATA)
            .body(body.to_string().into_bytes())?;
        let answer = self.0.request_text(request).await;
        answer
            .map(drop)
            .with_context(|| format!("cannot write {path}"))
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        let request = Request::delete(path).body(Vec::new())?;
        let answer = self.0.request_text(request).await;
        answer
            .map(drop)
            .with_context(|| format!("cannot delete {path}"))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let answer = self.0.request(Request::get(path).body(Vec::new())?).await;
        answer.with_context(|| format!("cannot get {path}"))
    }

    /// Makes the API server collect its garbage, so that a phase inherits none.
    pub async fn collect_garbage(&self) -> Result<()> {
        let request = Request::get("/debug/pprof/heap?gc=1").body(Vec::new().into())?;
        let answer = self.0.send(request).await?;
        anyhow::ensure!(answer.status().is_success(), "pprof is not served");
        Ok(())
    }

    /// How many list requests, counting each page, it has had for Apps, ConfigMaps and Secrets.
    pub async fn lists(&self) -> Result<f64> {
        self.sum("apiserver_request_total", |labels| {
            let is_of = |resource| labels.contains(&format!(r#",resource="{resource}""#));
            labels.contains(r#"scope="cluster""#)
                && labels.contains(r#"verb="LIST""#)
                && ["apps", "configmaps", "secrets"].into_iter().any(is_of)
        })
        .await
    }

    /// How many requests it has answered, its own included.
    pub async fn requests(&self) -> Result<f64> {
        self.sum("apiserver_request_total", |_| true).await
    }

    /// How many events about ConfigMaps it has sent, to all watchers together.
    pub async fn config_map_events(&self) -> Result<f64> {
        let is_wanted = |labels: &str| labels.contains(r#"resource="configmaps""#);
        self.sum("apiserver_watch_events_total", is_wanted).await
    }

    async fn sum(&self, metric: &str, is_wanted: impl Fn(&str) -> bool) -> Result<f64> {
        let request = Request::get("/metrics").body(Vec::new())?;
        let metrics = self.0.request_text(request).await?;
        metrics
            .lines()
            .filter_map(|line| line.strip_prefix(metric)?.rsplit_once(' '))
            .filter(|(labels, _)| is_wanted(labels))
            .map(|(_, count)| Ok(count.parse::<f64>()?))
            .sum()
    }
}
