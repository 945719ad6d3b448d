//! The way to the indexer: through the API server, with the user's own credentials.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use futures::AsyncBufRead;
use http::{Request, header::CONTENT_TYPE};
use knockon_kube::ClientSettings;
use kube::core::discovery::v2::APIGroupDiscovery;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::timeout;

use knockon_api::explain::{self as api, GROUP, ObjectRef, Type, VERSION};

use crate::{
    front_proxy,
    kinds::{Kinds, split_words},
};

/// Longer than `trigger` waits for a run. The API server would wait a minute for an indexer that hangs.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);

/// The flags that kubectl has too.
#[derive(Debug, clap::Args)]
pub(crate) struct Connection {
    /// The namespace
    #[arg(short, long, env = "KNOCKON_NAMESPACE")]
    pub namespace: Option<String>,

    /// The kubeconfig to use [default: as kubectl]
    #[arg(long, env = "KNOCKON_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, env = "KNOCKON_CONTEXT", value_name = "NAME")]
    context: Option<String>,

    /// The user to impersonate
    #[arg(long = "as", env = "KNOCKON_AS", value_name = "USER")]
    user: Option<String>,

    /// The way to the indexers of `knockon up --kubeconfig`; its DIR/env sets this
    #[arg(long, env = "KNOCKON_INDEXER_KUBECONFIG", value_name = "FILE")]
    indexer_kubeconfig: Option<PathBuf>,
}

impl Connection {
    async fn configure(&self) -> Result<ClientSettings> {
        let settings = ClientSettings::load(self.kubeconfig.as_deref(), self.context.as_deref());
        let mut settings = settings.await.map_err(anyhow::Error::from_boxed)?;
        if self.user.is_some() {
            settings.config.auth_info.impersonate.clone_from(&self.user);
        }
        Ok(settings)
    }
}

/// A cluster that has Knockon's API.
pub(crate) struct Client {
    kube: kube::Client,
    /// The API server's URL.
    pub server: String,
    pub kinds: Kinds,
    given_namespace: Option<String>,
}

impl Client {
    pub async fn connect(connection: &Connection) -> Result<Self> {
        let settings = connection
            .configure()
            .await
            .context("cannot use the kubeconfig")?;
        let server = settings.config.cluster_url.to_string();
        let server = server.trim_end_matches('/');
        let mut kube = settings
            .client()
            .map_err(|it| root_cause(&it))
            .context("cannot use the kubeconfig")?;
        let mut is_diverted = false;
        if let Some(file) = &connection.indexer_kubeconfig
            && let Some(indexers) = front_proxy::indexers(file, server).await?
        {
            (kube, is_diverted) = (front_proxy::divert(kube, indexers), true);
        }
        let groups = discover(&kube, server).await?;
        let has_group = |name| groups.iter().any(|group| is_named(group, name));
        match (is_diverted || has_group(GROUP), has_group("knockon.dev")) {
            (true, _) => {}
            (false, true) => bail!(
                "the cluster at {server} has Knockon's CRD, but not the APIService \
                 {VERSION}.{GROUP}; the chart registers it only while an indexer answers, so see \
                 `kubectl get operatorinputs` and the log of knockon-registrar; under \
                 `knockon up --kubeconfig`, load DIR/env"
            ),
            (false, false) => bail!(
                "Knockon is not installed in the cluster at {server}; choose another with --context"
            ),
        }
        Ok(Self {
            server: server.to_owned(),
            kinds: Kinds::new(groups),
            given_namespace: connection.namespace.clone(),
            kube,
        })
    }

    /// The API server itself, with the user's credentials.
    pub fn api(&self) -> knockon_kube::Api {
        knockon_kube::Api::from_client(self.kube.clone())
    }

    /// The namespace of an object that names none, given whether its type is namespaced.
    pub fn namespace(&self, namespaced: Option<bool>) -> String {
        let given = self.given_namespace.as_deref();
        match namespaced {
            Some(true) => given.unwrap_or(self.kube.default_namespace()),
            Some(false) => "",
            None => given.unwrap_or_default(),
        }
        .to_owned()
    }

    /// The same client, with the types that the API server knows now.
    pub async fn rediscovered(&self) -> Result<Self> {
        Ok(Self {
            kube: self.kube.clone(),
            server: self.server.clone(),
            kinds: Kinds::new(discover(&self.kube, &self.server).await?),
            given_namespace: self.given_namespace.clone(),
        })
    }

    /// The type that a command's arguments name, and the object if they name one.
    pub fn select(&self, words: &[String]) -> Result<(Type, Option<ObjectRef>)> {
        let (type_, name) = split_words(words)?;
        let (type_, namespaced) = self.kinds.resolve(type_)?;
        let object = name.map(|name| ObjectRef {
            type_: type_.clone(),
            namespace: self.namespace(namespaced),
            name: name.to_owned(),
        });
        Ok((type_, object))
    }

    /// The object that a command's arguments name.
    pub fn object(&self, words: &[String]) -> Result<ObjectRef> {
        if let (word, None) = split_words(words)? {
            bail!("{word:?} is not TYPE/NAME, such as secret/db");
        }
        self.select(words)?.1.context("name one object")
    }

    pub async fn ask<T: DeserializeOwned>(&self, what: &str, body: &impl Serialize) -> Result<T> {
        self.post(&format!("{}/{what}", api::QUESTIONS), body).await
    }

    pub async fn post<T: DeserializeOwned>(&self, to: &str, body: &impl Serialize) -> Result<T> {
        let request = Request::post(api::path(to))
            .header(CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(body)?)?;
        let answer = patiently(self.kube.request_text(request)).await?;
        serde_json::from_str(&answer)
            .context("cannot read the answer; use the indexer's version of knockon")
    }

    pub async fn watch(&self) -> Result<impl AsyncBufRead + use<>> {
        let request = Request::get(api::path(api::RUNS) + "?watch=true").body(Vec::new())?;
        patiently(self.kube.request_stream(request)).await
    }
}

async fn discover(kube: &kube::Client, server: &str) -> Result<Vec<APIGroupDiscovery>> {
    let discovery = futures::future::try_join(
        kube.list_core_api_versions_aggregated(),
        kube.list_api_groups_aggregated(),
    );
    let (core, groups) = patiently(discovery)
        .await
        .with_context(|| format!("cannot ask the cluster at {server}"))?;
    Ok(core.items.into_iter().chain(groups.items).collect())
}

fn is_named(group: &APIGroupDiscovery, name: &str) -> bool {
    group
        .metadata
        .as_ref()
        .is_some_and(|it| it.name.as_deref() == Some(name))
}

/// The API server refuses the caller, so asking again will not help.
#[derive(Debug)]
pub(crate) struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// The question did not reach an indexer, or no answer came back.
#[derive(Debug)]
pub(crate) struct Unanswered(String);

impl std::fmt::Display for Unanswered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

async fn patiently<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let answer = timeout(REQUEST_TIMEOUT, request).await;
    answer
        .map_err(|_| anyhow!(Unanswered("the API server does not answer".into())))?
        .map_err(|error| match error {
            kube::Error::Api(status) => match status.code {
                401 | 403 => anyhow!(Refused(status.message)),
                // The indexer's own refusals name its group; the aggregator's do not.
                503 if status.details.is_none_or(|it| it.group != GROUP) => anyhow!(Unanswered(format!(
                    "no indexer answers ({}); see `kubectl describe apiservice {VERSION}.{GROUP}`",
                    status.message
                ))),
                _ => anyhow!(status.message),
            },
            other => anyhow!(Unanswered(root_cause(&other).to_string())),
        })
}

fn root_cause(error: &kube::Error) -> anyhow::Error {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    anyhow!(causes.last().map(ToString::to_string).unwrap_or_default())
}
