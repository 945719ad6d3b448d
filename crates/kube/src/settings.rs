//! Finding and reading a kubeconfig as kubectl does.

use std::{
    env,
    net::IpAddr,
    path::{Path, PathBuf},
};

use http::Uri;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use tower::BoxError;

use crate::{connection, oidc::Origin};

/// How to reach one API server, and as whom.
#[derive(Clone)]
pub struct ClientSettings {
    /// May be changed before connecting.
    pub config: Config,
    /// Where refreshed OIDC tokens are stored.
    pub(crate) origin: Option<Origin>,
}

impl From<Config> for ClientSettings {
    fn from(config: Config) -> Self {
        let origin = None;
        Self { config, origin }
    }
}

impl ClientSettings {
    /// Reads `path`, or else the files in `KUBECONFIG`, `~/.kube/config` or a pod's credentials.
    pub async fn load(path: Option<&Path>, context: Option<&str>) -> Result<Self, BoxError> {
        if let Some(path) = path {
            return Self::from_files(&[path.to_owned()], context).await;
        }
        let mut files = ambient_files();
        // Missing files are ignored, unless there is no other.
        if files.iter().any(|file| file.exists()) {
            files.retain(|file| file.exists());
        }
        let loaded = Self::from_files(&files, context).await;
        loaded.or_else(|error| match context {
            None => Config::incluster().map(Self::from).map_err(|_| error),
            Some(_) => Err(error),
        })
    }

    async fn from_files(paths: &[PathBuf], context: Option<&str>) -> Result<Self, BoxError> {
        let (mut merged, mut files) = (Kubeconfig::default(), Vec::new());
        for path in paths {
            let file = read(path)?;
            merged = merged.merge(file.clone())?;
            files.push((path, file));
        }
        let options = KubeConfigOptions {
            context: context.map(str::to_owned),
            ..KubeConfigOptions::default()
        };
        let has_own_proxy = names_proxy(&merged, context);
        let mut config = Config::from_custom_kubeconfig(merged, &options).await?;
        // HTTPS_PROXY is not meant for loopback, but a tunnel in `proxy-url` often leads there.
        if is_loopback(&config.cluster_url) && !has_own_proxy {
            config.proxy_url = None;
        }
        let origin = files
            .iter()
            .find_map(|(path, file)| Origin::find(path, file, &config.auth_info));
        Ok(Self { config, origin })
    }

    /// Connects lazily. The client retries nothing.
    pub fn client(self) -> Result<Client, kube::Error> {
        connection::clients(self).map(|make| make())
    }
}

/// Whether a URL names the machine on which it is used.
pub fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}

fn ambient_files() -> Vec<PathBuf> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let mut files: Vec<_> = env::split_paths(&listed).collect();
    files.retain(|file| !file.as_os_str().is_empty());
    if files.is_empty() {
        files.extend(env::home_dir().map(|home| home.join(".kube/config")));
    }
    files
}

fn read(path: &Path) -> Result<Kubeconfig, BoxError> {
    Kubeconfig::read_from(path).map_err(|error| match error {
        // The parser would quote the lines around the fault, with any token in them.
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|it| format!(" at line {}", it.line()));
            let (path, line) = (path.display(), line.unwrap_or_default());
            format!("{path} is not a valid kubeconfig{line}").into()
        }
        other => other.into(),
    })
}

fn names_proxy(file: &Kubeconfig, context: Option<&str>) -> bool {
    let proxy = || {
        let name = context.or(file.current_context.as_deref())?;
        let context = file.contexts.iter().find(|it| it.name == name)?;
        let name = &context.context.as_ref()?.cluster;
        let cluster = file.clusters.iter().find(|it| it.name == *name)?;
        cluster.cluster.as_ref()?.proxy_url.as_ref()
    };
    proxy().is_some_and(|url| !url.is_empty())
}
