//! An OIDC issuer with a CA of its own, which takes each refresh token once.

use std::{fs, path::Path, sync::Arc};

use axum::{
    Router,
    routing::{get, post},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use knockon_runtime::tls::{TlsListener, server_config};
use knockon_sandbox::Port;
use parking_lot::Mutex;
use serde_json::{Value, json};

pub struct Issuer {
    url: String,
    ca: Vec<u8>,
    tokens: Arc<Mutex<Tokens>>,
    _port: Port,
}

#[derive(Default)]
struct Tokens {
    /// By refresh token: whether it is unspent, and its client's secret.
    granted: Vec<(bool, Option<&'static str>)>,
    refreshes: usize,
}

impl Tokens {
    fn grant(&mut self, secret: Option<&'static str>) -> String {
        self.granted.push((true, secret));
        format!("r{}", self.granted.len() - 1)
    }

    /// A client with a secret must send it in the header, and one without must use the form.
    fn refresh(&mut self, headers: &HeaderMap, form: &str) -> Option<String> {
        let rest = form.strip_prefix("grant_type=refresh_token&refresh_token=r")?;
        let (number, client) = rest.split_once('&').unwrap_or((rest, ""));
        let (unspent, secret) = self.granted.get_mut(number.parse::<usize>().ok()?)?;
        let is_known = match *secret {
            Some(secret) => {
                let pair = BASE64_STANDARD.encode(format!("cli:{}", secret.replace(' ', "+")));
                *headers.get(AUTHORIZATION)? == format!("Basic {pair}")
            }
            None => client == "client_id=cli",
        };
        if !is_known || !std::mem::take(unspent) {
            return None;
        }
        let secret = *secret;
        self.refreshes += 1;
        Some(self.grant(secret))
    }
}

impl Issuer {
    pub async fn start(dir: &Path, id_token: String) -> Self {
        let (port, tls) = (Port::reserve(dir, "issuer").unwrap(), dir.join("issuer"));
        knockon_local::write_loopback_certificate(&tls).unwrap();
        let url = format!("https://{}/realm", port.address());
        let metadata = json!({"token_endpoint": format!("{url}/token")}).to_string();
        let tokens = Arc::<Mutex<Tokens>>::default();
        let shared = tokens.clone();
        let refresh = move |headers: HeaderMap, form: String| {
            let (status, answer) = match shared.lock().refresh(&headers, &form) {
                Some(next) => (
                    StatusCode::OK,
                    json!({"id_token": id_token, "refresh_token": next}),
                ),
                None => (StatusCode::BAD_REQUEST, json!({"error": "invalid_grant"})),
            };
            async move { (status, answer.to_string()) }
        };
        let routes = Router::new()
            .route("/realm/.well-known/openid-configuration", get(metadata))
            .route("/realm/token", post(refresh));
        let listener = TlsListener::bind(port.address(), server_config(&tls).unwrap()).await;
        tokio::spawn(axum::serve(listener.unwrap(), routes).into_future());
        Self {
            url,
            ca: fs::read(tls.join("tls.crt")).unwrap(),
            tokens,
            _port: port,
        }
    }

    /// A kubeconfig's user, whose ID token has expired.
    pub fn user(&self, secret: Option<&'static str>) -> Value {
        let mut config = json!({
            "idp-issuer-url": self.url,
            "idp-certificate-authority-data": BASE64_STANDARD.encode(&self.ca),
            "client-id": "cli",
            "id-token": format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#)),
            "refresh-token": self.tokens.lock().grant(secret),
        });
        if let Some(secret) = secret {
            config["client-secret"] = secret.into();
        }
        json!({"auth-provider": {"name": "oidc", "config": config}})
    }

    pub fn refreshes(&self) -> usize {
        self.tokens.lock().refreshes
    }
}
