//! Who is asking. The API server says so in headers, which count only on a connection with its
//! front-proxy certificate. It publishes how to recognise both in a ConfigMap. Under
//! `knockon up --kubeconfig`, a CA of its own takes the place of that.

use std::{collections::BTreeMap, error::Error, path::PathBuf, sync::Arc, time::Duration};

use axum::{extract::connect_info::Connected, serve::IncomingStream};
use http::{HeaderMap, StatusCode};
use k8s_openapi::api::{authentication::v1::UserInfo, core::v1::ConfigMap};
use knockon_api::explain::front_proxy as header;
use knockon_core::{TypeKey, describe};
use knockon_kube::{Api, Call};
use knockon_runtime::tls::{
    TlsListener, provider,
    rustls::{
        self, DigitallySignedStruct, DistinguishedName, RootCertStore, SignatureScheme,
        client::danger::HandshakeSignatureValid,
        crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
        pki_types::{CertificateDer, UnixTime, pem::PemObject},
        server::{
            WebPkiClientVerifier,
            danger::{ClientCertVerified, ClientCertVerifier},
        },
    },
};
use percent_encoding::percent_decode_str;
use tokio::{sync::Mutex, time::Instant};
use x509_parser::parse_x509_certificate;

use super::Refusal;

const NAMESPACE: &str = "kube-system";
const CONFIG_MAP: &str = "extension-apiserver-authentication";
/// How long the ConfigMap, or a failure to read it, is cached.
const CACHED_FOR: Duration = Duration::from_secs(5);

type Fault = Box<dyn Error + Send + Sync>;
type LoadedRules = Result<Arc<Rules>, Refusal>;

/// The certificates of a connection's other end, which has the first one's key.
#[derive(Clone)]
pub(super) struct Peer(Arc<[CertificateDer<'static>]>);

impl Connected<IncomingStream<'_, TlsListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, TlsListener>) -> Self {
        let (_, connection) = stream.io().get_ref();
        Self(connection.peer_certificates().unwrap_or_default().into())
    }
}

pub(super) struct FrontProxy {
    api: Api,
    ca_file: Option<PathBuf>,
    known: Mutex<Option<(Instant, LoadedRules)>>,
}

impl FrontProxy {
    pub fn new(api: Api, ca_file: Option<PathBuf>) -> Self {
        let known = Mutex::default();
        Self {
            api,
            ca_file,
            known,
        }
    }

    pub async fn identify(&self, peer: &Peer, headers: &HeaderMap) -> Result<UserInfo, Refusal> {
        let stranger = || {
            let message = "only the API server, with its front-proxy certificate, may ask";
            Refusal::new(StatusCode::UNAUTHORIZED, message)
        };
        let (own, intermediates) = peer.0.split_first().ok_or_else(stranger)?;
        let rules = self.rules().await?;
        let user = rules.user(headers);
        user.filter(|_| rules.trusts(own, intermediates))
            .ok_or_else(stranger)
    }

    async fn rules(&self) -> LoadedRules {
        let mut known = self.known.lock().await;
        if let Some((_, rules)) = known.as_ref().filter(|it| it.0.elapsed() < CACHED_FOR) {
            return rules.clone();
        }
        let rules = self.read().await.map(Arc::new).map_err(|fault| {
            let source = match &self.ca_file {
                Some(file) => file.display().to_string(),
                None => format!("the ConfigMap {NAMESPACE}/{CONFIG_MAP}"),
            };
            Refusal::unavailable(format!(
                "the indexer cannot use {source}: {}",
                describe(&*fault)
            ))
        });
        *known = Some((Instant::now(), rules.clone()));
        rules
    }

    async fn read(&self) -> Result<Rules, Fault> {
        if let Some(file) = &self.ca_file {
            return Rules::with_standard_headers(&tokio::fs::read_to_string(file).await?);
        }
        let config_maps = Call::collection(&TypeKey::local("", "v1", "configmaps"), NAMESPACE);
        let (_, body) = self.api.send(config_maps.segment(CONFIG_MAP)).await?;
        let config_map: ConfigMap = serde_json::from_slice(&body)?;
        Rules::new(&config_map.data.unwrap_or_default())
    }
}

/// The API server's `--requestheader-*` flags.
struct Rules {
    authorities: Arc<dyn ClientCertVerifier>,
    /// Empty if any name will do.
    names: Vec<String>,
    username_headers: Vec<String>,
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
}

impl Rules {
    fn new(data: &BTreeMap<String, String>) -> Result<Self, Fault> {
        let flag = |name| data.get(&format!("requestheader-{name}"));
        let list = |name| -> serde_json::Result<Vec<String>> {
            let listed: Option<_> = serde_json::from_str(flag(name).map_or("null", |it| it))?;
            Ok(listed.unwrap_or_default())
        };
        let pem = flag("client-ca-file").ok_or("the API server has no front-proxy CA")?;
        Ok(Self {
            authorities: authorities(pem)?,
            names: list("allowed-names")?,
            username_headers: list("username-headers")?,
            uid_headers: list("uid-headers")?,
            group_headers: list("group-headers")?,
            extra_prefixes: list("extra-headers-prefix")?,
        })
    }

    fn with_standard_headers(pem: &str) -> Result<Self, Fault> {
        Ok(Self {
            authorities: authorities(pem)?,
            names: Vec::new(),
            username_headers: vec![header::USER.into()],
            uid_headers: vec![header::UID.into()],
            group_headers: vec![header::GROUP.into()],
            extra_prefixes: vec![header::EXTRA.into()],
        })
    }

    fn trusts(&self, own: &CertificateDer<'_>, intermediates: &[CertificateDer<'_>]) -> bool {
        let is_named = || {
            parse_x509_certificate(own).is_ok_and(|(_, certificate)| {
                let name = certificate.subject().iter_common_name().last();
                let name = name.and_then(|name| name.as_str().ok());
                self.names.iter().any(|allowed| Some(&**allowed) == name)
            })
        };
        let verified = self
            .authorities
            .verify_client_cert(own, intermediates, UnixTime::now());
        verified.is_ok() && (self.names.is_empty() || is_named())
    }

    fn user(&self, headers: &HeaderMap) -> Option<UserInfo> {
        let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into();
        let values = |names: &[String]| -> Vec<String> {
            let values = names.iter().flat_map(|name| headers.get_all(name));
            values.filter(|it| !it.is_empty()).map(text).collect()
        };
        let mut extra = BTreeMap::<String, Vec<String>>::new();
        for prefix in self.extra_prefixes.iter().map(|it| it.to_lowercase()) {
            for (name, value) in headers {
                if let Some(key) = name.as_str().strip_prefix(&prefix) {
                    let key = percent_decode_str(key).decode_utf8_lossy();
                    extra.entry(key.into()).or_default().push(text(value));
                }
            }
        }
        Some(UserInfo {
            username: Some(values(&self.username_headers).into_iter().next()?),
            uid: values(&self.uid_headers).into_iter().next(),
            groups: Some(values(&self.group_headers)),
            extra: Some(extra),
        })
    }
}

fn authorities(pem: &str) -> Result<Arc<dyn ClientCertVerifier>, Fault> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?)
}

/// Has a client prove that it holds its certificate's key, and leaves the certificate to be checked
/// with each request: a connection can outlive both it and its authority.
#[derive(Debug)]
pub(super) struct AnyCertificate(WebPkiSupportedAlgorithms);

impl AnyCertificate {
    pub fn new() -> Self {
        Self(provider().signature_verification_algorithms)
    }
}

impl ClientCertVerifier for AnyCertificate {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
    use serde_json::json;

    use super::*;

    fn authority() -> CertifiedIssuer<'static, KeyPair> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    }

    fn rules(ca: &CertifiedIssuer<'_, KeyPair>, names: &str) -> Rules {
        let data = json!({
            "requestheader-client-ca-file": ca.pem(),
            "requestheader-allowed-names": names,
            "requestheader-username-headers": r#"["X-Remote-User"]"#,
            "requestheader-group-headers": r#"["X-Remote-Group"]"#,
            "requestheader-extra-headers-prefix": r#"["X-Remote-Extra-"]"#,
        });
        Rules::new(&serde_json::from_value(data).unwrap()).unwrap()
    }

    #[test]
    fn a_certificate_needs_the_authority_and_an_allowed_name() {
        let (ca, other) = (authority(), authority());
        let trusts = |allowed, issuer: &CertifiedIssuer<'_, KeyPair>, name: &str| {
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::CommonName, name);
            let issued = params.signed_by(&KeyPair::generate().unwrap(), issuer);
            rules(&ca, allowed).trusts(issued.unwrap().der(), &[])
        };
        assert!(trusts(r#"["proxy"]"#, &ca, "proxy"));
        assert!(trusts("[]", &ca, "someone"));
        assert!(!trusts(r#"["proxy"]"#, &ca, "someone"));
        assert!(!trusts(r#"["proxy"]"#, &other, "proxy"));
    }

    #[test]
    fn the_headers_give_the_whole_user() {
        let rules = rules(&authority(), "[]");
        let mut headers = HeaderMap::new();
        for (name, value) in [
            ("x-remote-group", "a"),
            ("x-remote-group", "b"),
            ("x-remote-extra-example.com%2fscopes", "view"),
        ] {
            headers.append(name, value.parse().unwrap());
        }
        assert_eq!(rules.user(&headers), None);
        headers.append(
            "x-remote-user",
            http::HeaderValue::from_bytes("zoë".as_bytes()).unwrap(),
        );
        assert_eq!(
            json!(rules.user(&headers)),
            json!({"username": "zoë", "groups": ["a", "b"], "extra": {"example.com/scopes": ["view"]}})
        );
    }
}
