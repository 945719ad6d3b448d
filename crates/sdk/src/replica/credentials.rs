//! How a replica and an indexer know each other.

use std::{path::PathBuf, time::Duration};

use knockon_core::describe;
use knockon_kube::{
    Api,
    access::{self, AUDIENCE},
};
use knockon_runtime::{read_credential, tls};
use tokio::time::Instant;
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::Interceptor,
    transport::{Certificate, ClientTlsConfig},
};

use crate::own_declaration::fetch;

const TOKEN_SECONDS: u64 = 3600;
const RENEW_AFTER: Duration = Duration::from_mins(10);

/// The flags for the way to the indexer.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "credentials")]
pub(super) struct Options {
    /// The authorities that vouch for the indexers, as PEM [default: the system's]
    #[arg(long, env = "KNOCKON_INDEXER_CA_FILE", value_name = "FILE")]
    indexer_ca_file: Option<PathBuf>,

    /// Holds a token of the operator's ServiceAccount for the audience knockon.dev [default: ask the
    /// API server for one, as an administrator may]
    #[arg(long, env = "KNOCKON_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
}

/// One operator's credentials. Files are read at each use, since they are replaced in time.
pub(super) struct Credentials {
    options: Options,
    api: Api,
    requested: Option<(String, Instant)>,
}

/// Puts a token on each call.
#[derive(Clone, PartialEq)]
pub(super) struct Bearer(AsciiMetadataValue);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request
            .metadata_mut()
            .insert("authorization", self.0.clone());
        Ok(request)
    }
}

impl Credentials {
    pub fn new(options: Options, api: Api) -> Self {
        Self {
            options,
            api,
            requested: None,
        }
    }

    pub fn tls(&self) -> std::io::Result<ClientTlsConfig> {
        let Some(file) = &self.options.indexer_ca_file else {
            return Ok(ClientTlsConfig::new().with_native_roots());
        };
        // Tonic would take a file with no certificate, and then trust nobody without saying why.
        tls::read_certificates(file)?;
        Ok(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read_credential(file)?)))
    }

    pub async fn bearer(&mut self, operator: &str) -> Result<Bearer, String> {
        let token = match &self.options.token_file {
            Some(file) => read_credential(file).map_err(|error| error.to_string())?,
            None => self
                .request(operator)
                .await
                .map_err(|reason| format!("without --token-file, {reason}"))?,
        };
        let header = format!("Bearer {token}").parse();
        Ok(Bearer(header.map_err(|_| "--token-file holds no token")?))
    }

    /// Drops a requested token, which may be of a ServiceAccount that has been replaced.
    pub fn forget(&mut self) {
        self.requested = None;
    }

    async fn request(&mut self, operator: &str) -> Result<String, String> {
        if let Some((token, at)) = &self.requested
            && at.elapsed() < RENEW_AFTER
        {
            return Ok(token.clone());
        }
        let stored = fetch(&self.api, operator).await;
        let missing =
            || format!("it needs the OperatorInputs {operator:?}, which `manifests` prints");
        let stored = stored
            .map_err(|error| describe(&error))?
            .ok_or_else(missing)?;
        let account = &stored.spec.fields.service_account;
        let token = access::request_token(&self.api, account, &[AUDIENCE], TOKEN_SECONDS);
        let token = token.await.map_err(|error| describe(&error))?;
        self.requested = Some((token.clone(), Instant::now()));
        Ok(token)
    }
}
