//! The objects that the watcher and the indexer need.

use std::{
    io,
    path::{Path, PathBuf},
};

use knockon_api::explain::ApiService;
use knockon_sdk::Result;

/// The flags of `manifests platform`.
#[derive(clap::Args)]
pub(crate) struct Options {
    /// The namespace of the watcher and the indexer
    #[arg(long, short, env = "KNOCKON_NAMESPACE", default_value = "knockon")]
    namespace: String,

    /// The Service in front of the indexers' --api-address; adds the APIService and its RBAC
    #[arg(long, env = "KNOCKON_API_SERVICE", value_name = "NAME")]
    api_service: Option<String>,

    /// That Service's port
    #[arg(long, env = "KNOCKON_API_PORT", value_name = "PORT", default_value = "443", value_parser = clap::value_parser!(u16).range(1..))]
    api_port: u16,

    /// A group that may use the API, besides those who have the role `view` everywhere; may be repeated
    #[arg(
        long,
        env = "KNOCKON_API_GROUP",
        value_name = "GROUP",
        value_delimiter = ',',
        requires = "api_service"
    )]
    api_group: Vec<String>,

    /// The authorities that vouch for the indexers' certificate [default: inject them yourself]
    #[arg(
        long,
        env = "KNOCKON_API_CA_FILE",
        value_name = "FILE",
        requires = "api_service"
    )]
    api_ca_file: Option<PathBuf>,
}

pub(crate) fn manifests(options: &Options) -> Result<String> {
    let mut documents = knockon_local::platform_objects(&options.namespace);
    if let Some(name) = &options.api_service {
        let ca = options.api_ca_file.as_deref().map(read_ca).transpose()?;
        let api = ApiService {
            namespace: &options.namespace,
            name,
            port: options.api_port,
            ca: ca.as_deref(),
        };
        documents.extend(api.roles(&options.api_group));
        documents.push(api.registration());
    }
    Ok(serde_saphyr::to_string_multiple(&documents)?)
}

fn read_ca(file: &Path) -> io::Result<String> {
    knockon_runtime::tls::read_certificates(file)?;
    Ok(knockon_runtime::read_credential(file)?.replace("\r\n", "\n") + "\n")
}
