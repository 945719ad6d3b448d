//! A kubeconfig's `oidc` auth provider.
//!
//! Kube's own needs a client secret, ignores the issuer's CA, and forgets the tokens that it gets.
//! An issuer may take each refresh token only once, so that would sign the user out of kubectl too.

mod origin;

use std::{collections::HashMap, sync::Arc, time::Duration};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use http::{
    HeaderValue, Request, StatusCode, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use k8s_openapi::jiff::Timestamp;
use knockon_core::describe;
use kube::{Config, config::AuthInfo};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;
use tokio::{sync::Mutex, time::timeout};
use tower::BoxError;

pub(crate) use self::origin::Origin;
use crate::{client_certificate::data_or_file, connection};

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// A token is refreshed this long before it expires.
const MARGIN_SECONDS: f64 = 10.0;
const REFRESH_TIMEOUT: Duration = Duration::from_secs(30);

/// The provider's `config` in the kubeconfig.
#[derive(Clone, PartialEq)]
struct Provider(HashMap<String, String>);

/// Gives the current ID token.
#[derive(Clone)]
pub(crate) struct Oidc(Arc<Mutex<State>>);

struct State {
    provider: Provider,
    origin: Option<Origin>,
}

impl Oidc {
    /// Takes the provider out of `user`, if it has one.
    pub fn take(user: &mut AuthInfo, origin: Option<Origin>) -> Option<Self> {
        let provider = Provider::of(user)?;
        user.auth_provider = None;
        Some(Self(Arc::new(Mutex::new(State { provider, origin }))))
    }

    pub async fn authorization(self) -> Result<HeaderValue, BoxError> {
        let mut state = self.0.lock_owned().await;
        if state.provider.is_current() {
            return state.provider.authorization();
        }
        // In a task, so that a request that is given up does not lose the new refresh token.
        let refresh = tokio::spawn(async move {
            let refreshed = timeout(REFRESH_TIMEOUT, state.refresh()).await;
            refreshed
                .unwrap_or_else(|_| Err("the issuer does not answer".into()))
                .map_err(|error| format!("cannot refresh the OIDC token: {}", describe(&*error)))?;
            state.provider.authorization()
        });
        refresh.await?
    }
}

impl State {
    async fn refresh(&mut self) -> Result<(), BoxError> {
        let Some(origin) = &mut self.origin else {
            return self.provider.refresh().await;
        };
        let _lock = origin.lock().await;
        if let Some(newer) = origin.newer() {
            self.provider = newer;
        }
        if !self.provider.is_current() {
            self.provider.refresh().await?;
            origin.store(&self.provider);
        }
        Ok(())
    }
}

impl Provider {
    fn of(user: &AuthInfo) -> Option<Self> {
        let provider = user.auth_provider.as_ref().filter(|it| it.name == "oidc")?;
        Some(Self(provider.config.clone()))
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|it| &**it).filter(|it| !it.is_empty())
    }

    fn require(&self, key: &str) -> Result<&str, String> {
        self.get(key)
            .ok_or_else(|| format!("the kubeconfig has no {key}"))
    }

    fn is_current(&self) -> bool {
        let expiry = || {
            let claims = self.get(ID_TOKEN)?.split('.').nth(1)?.trim_end_matches('=');
            let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?;
            serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
        };
        let now = Timestamp::now().as_duration().as_secs_f64();
        expiry().is_some_and(|expiry| now + MARGIN_SECONDS < expiry)
    }

    fn authorization(&self) -> Result<HeaderValue, BoxError> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", self.require(ID_TOKEN)?))?;
        value.set_sensitive(true);
        Ok(value)
    }

    async fn refresh(&mut self) -> Result<(), BoxError> {
        self.require(REFRESH_TOKEN)?;
        let issuer = self.require("idp-issuer-url")?.trim_end_matches('/');
        let discovery = Request::get(format!("{issuer}/.well-known/openid-configuration"));
        let (status, metadata) = self.send(discovery.body(Vec::new())?).await?;
        let endpoint = metadata["token_endpoint"].as_str();
        let endpoint =
            endpoint.ok_or_else(|| format!("{issuer} names no token endpoint ({status})"))?;

        // Issuers differ in where they expect the client's credentials.
        let (mut status, mut answer) = self.send(self.grant(endpoint, true)?).await?;
        if status.is_client_error() {
            (status, answer) = self.send(self.grant(endpoint, false)?).await?;
        }
        let Some(id_token) = answer["id_token"].as_str().filter(|_| status.is_success()) else {
            let reason = answer["error"].as_str().unwrap_or("no ID token");
            return Err(format!("{issuer} answers {status} with {reason}; sign in again").into());
        };
        self.0.insert(ID_TOKEN.into(), id_token.into());
        if let Some(next) = answer["refresh_token"].as_str().filter(|it| !it.is_empty()) {
            self.0.insert(REFRESH_TOKEN.into(), next.into());
        }
        Ok(())
    }

    fn grant(&self, endpoint: &str, in_header: bool) -> Result<Request<Vec<u8>>, BoxError> {
        let (id, secret) = (self.require("client-id")?, self.get("client-secret"));
        let mut request =
            Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "refresh_token");
        form.append_pair("refresh_token", self.require(REFRESH_TOKEN)?);
        if in_header {
            let [id, secret]: [String; 2] = [id, secret.unwrap_or_default()]
                .map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect());
            let pair = BASE64_STANDARD.encode(format!("{id}:{secret}"));
            request = request.header(AUTHORIZATION, format!("Basic {pair}"));
        } else {
            form.append_pair("client_id", id);
            form.extend_pairs(secret.map(|secret| ("client_secret", secret)));
        }
        Ok(request.body(form.finish().into())?)
    }

    async fn send(&self, mut request: Request<Vec<u8>>) -> Result<(StatusCode, Value), BoxError> {
        let mut server = request.uri().clone().into_parts();
        let path = server.path_and_query.replace("/".try_into()?);
        *request.uri_mut() = path.map(Uri::from).unwrap_or_default();
        let mut config = Config::new(server.try_into()?);
        let authorities = data_or_file(
            self.get("idp-certificate-authority-data"),
            self.get("idp-certificate-authority"),
        )?;
        config.root_cert = authorities.map(|pem| {
            let certificates = CertificateDer::pem_slice_iter(&pem).flatten();
            certificates.map(|it| it.to_vec()).collect()
        });
        let client = connection::issuer_client(&config)?;
        let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
        let body = serde_json::from_slice(&body.collect_bytes().await?);
        Ok((head.status, body.unwrap_or_default()))
    }
}
