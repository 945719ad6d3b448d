//! TLS settings that take a client certificate of any X.509 version.
//!
//! `openssl x509 -req` long made version 1, which the API server accepts. Rustls parses a certificate
//! only to compare it with its key, and knows only version 3, so the comparison is made here.

use std::{fs, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{Config, Error, client::ConfigExt};
use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;
use tower::BoxError;

pub(crate) fn tls_config(config: &Config) -> Result<ClientConfig, Error> {
    let mut rest = config.clone();
    let user = &mut rest.auth_info;
    let key_data = user.client_key_data.take();
    let key_data = key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = data_or_file(key_data, user.client_key.take().as_deref());
    let chain = data_or_file(
        user.client_certificate_data.take().as_deref(),
        user.client_certificate.take().as_deref(),
    );
    let (Some(chain), Some(key)) = (chain.map_err(Error::Service)?, key.map_err(Error::Service)?)
    else {
        return config.rustls_client_config();
    };
    let mut tls = rest.rustls_client_config()?;
    // A credential plugin's certificate goes first.
    if !tls.client_auth_cert_resolver.has_certs() {
        let identity = identity(&tls, &chain, &key).map_err(Error::Service)?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    Ok(tls)
}

/// A kubeconfig gives a certificate or key either in base64 or as a path.
pub(crate) fn data_or_file(
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, BoxError> {
    match [data, file].map(|value| value.filter(|it| !it.is_empty())) {
        [Some(data), _] => {
            let decoded = BASE64_STANDARD.decode(data.replace(char::is_whitespace, ""));
            let decoded = decoded.map_err(|_| "a certificate or key is not in base64")?;
            Ok(Some(decoded))
        }
        [None, Some(file)] => {
            let read = fs::read(file).map_err(|error| format!("cannot read {file}: {error}"))?;
            Ok(Some(read))
        }
        [None, None] => Ok(None),
    }
}

fn identity(tls: &ClientConfig, chain: &[u8], key: &[u8]) -> Result<CertifiedKey, BoxError> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain).flatten().collect();
    let own = chain.first().ok_or("the client certificate is not PEM")?;
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| "the client key is not an unencrypted key in PEM")?;
    let key = tls.crypto_provider().key_provider.load_private_key(key)?;
    if let Some(public) = key.public_key()
        && !own.windows(public.len()).any(|part| *part == *public)
    {
        return Err("the client key does not belong to the client certificate".into());
    }
    Ok(CertifiedKey::new(chain, key))
}
