//! Reads and writes that bypass the API server, which then sees them as it would another server's.

use anyhow::{Context, Result};
use http::{Method, Request};
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub struct Etcd(kube::Client);

#[derive(Serialize, Deserialize)]
pub struct Entry {
    key: ByteString,
    value: ByteString,
}

#[derive(Deserialize)]
struct Found {
    kvs: Vec<Entry>,
}

impl Entry {
    /// The API server reads JSON from its storage as well as protobuf.
    pub fn of(plural: &str, object: &Value) -> Self {
        let [namespace, name] =
            ["namespace", "name"].map(|it| object["metadata"][it].as_str().unwrap_or_default());
        Self {
            key: ByteString(format!("/registry/{plural}/{namespace}/{name}").into_bytes()),
            value: ByteString(object.to_string().into_bytes()),
        }
    }
}

impl Etcd {
    pub fn at(url: &str) -> Result<Self> {
        Ok(Self(kube::Config::new(url.parse()?).try_into()?))
    }

    pub async fn get(&self, key: String) -> Result<Entry> {
        let key = ByteString(key.into_bytes());
        let found = self.ask("range", &json!({"key": key})).await?;
        let entry = serde_json::from_value::<Found>(found)?.kvs.pop();
        entry.context("etcd lacks an object")
    }

    pub async fn put(&self, entry: &Entry) -> Result<()> {
        self.ask("put", entry).await.map(drop)
    }

    async fn ask(&self, method: &str, body: &impl Serialize) -> Result<Value> {
        let request = Request::builder()
            .method(Method::POST)
            .uri(format!("/v3/kv/{method}"))
            .body(serde_json::to_vec(body)?)?;
        let answer = self.0.request(request).await;
        answer.with_context(|| format!("etcd refused a {method}"))
    }
}
