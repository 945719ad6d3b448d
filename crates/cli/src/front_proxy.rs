//! The way to the indexers of `knockon up --kubeconfig`, which registers no APIService.
//!
//! The command does the API server's part: it asks the cluster who the caller is, and tells the
//! indexer, which checks that user's rights as always. The indexer believes it because of a
//! certificate that only the owner of `up`'s directory can read.

use std::path::Path;

use anyhow::{Context, Result};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use k8s_openapi::api::authentication::v1::{SelfSubjectReview, UserInfo};
use knockon_kube::ClientSettings;
use kube::{Api, Client, api::PostParams, client::Body, config::Kubeconfig};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tower::BoxError;

use knockon_api::explain::{self as api, front_proxy};

/// A client for the indexers in the kubeconfig `file`, if they serve the cluster at `server`.
pub(crate) async fn indexers(file: &Path, server: &str) -> Result<Option<Client>> {
    // A shell may still have the variable from an `up` that has ended.
    if !file.exists() {
        return Ok(None);
    }
    let connect = async {
        let contexts = Kubeconfig::read_from(file)?.contexts;
        if contexts.iter().all(|it| it.name != server) {
            return Ok(None);
        }
        let settings = ClientSettings::load(Some(file), Some(server)).await?;
        Ok::<_, BoxError>(Some(settings.client()?))
    };
    let connected = connect.await.map_err(anyhow::Error::from_boxed);
    connected.with_context(|| format!("cannot use {}", file.display()))
}

/// Sends the explain API's requests to `indexers`, and all others to `cluster`.
pub(crate) fn divert(cluster: Client, indexers: Client) -> Client {
    let namespace = cluster.default_namespace().to_owned();
    let send = move |request| send(cluster.clone(), indexers.clone(), request);
    Client::new(tower::service_fn(send), namespace)
}

async fn send(
    cluster: Client,
    indexers: Client,
    mut request: Request<Body>,
) -> Result<Response<Body>, BoxError> {
    if !request.uri().path().starts_with(&api::path("")) {
        return Ok(cluster.send(request).await?);
    }
    // Each time, so that a command that keeps running loses access with its credentials.
    let review = Api::all(cluster)
        .create(&PostParams::default(), &SelfSubjectReview::default())
        .await?;
    let user = review.status.and_then(|it| it.user_info);
    request
        .headers_mut()
        .extend(headers(&user.unwrap_or_default())?);
    let answer = indexers.send(request).await;
    answer.map_err(|_| "no indexer answers; is `knockon up` still running?".into())
}

fn headers(user: &UserInfo) -> Result<HeaderMap, BoxError> {
    let mut named = vec![
        (front_proxy::USER.to_owned(), user.username.as_slice()),
        (front_proxy::UID.to_owned(), user.uid.as_slice()),
        (
            front_proxy::GROUP.to_owned(),
            user.groups.as_deref().unwrap_or_default(),
        ),
    ];
    for (key, values) in user.extra.iter().flatten() {
        let key = utf8_percent_encode(key, NON_ALPHANUMERIC);
        named.push((format!("{}{key}", front_proxy::EXTRA), values));
    }
    let mut headers = HeaderMap::new();
    for (name, values) in named {
        for value in values {
            let value = HeaderValue::from_bytes(value.as_bytes())?;
            headers.append(HeaderName::try_from(&name)?, value);
        }
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_headers_give_the_whole_user() {
        let user = json!({"username": "zoë", "uid": "7", "groups": ["a", "b"], "extra": {"x.io/s": ["v"]}});
        let headers = headers(&serde_json::from_value(user).unwrap()).unwrap();
        let lines: Vec<_> = headers
            .iter()
            .map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())))
            .collect();
        let expected = [
            "x-remote-user: zoë",
            "x-remote-uid: 7",
            "x-remote-group: a",
            "x-remote-group: b",
            "x-remote-extra-x%2eio%2fs: v",
        ];
        assert_eq!(lines, expected);
    }
}
