//! Certificates in the format of Open Cluster Management's operator, and a client's view of them.

use std::time::{Duration, SystemTime};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
};
use serde_json::{Value, json};

pub const DAY: Duration = Duration::from_hours(24);

fn rsa_key() -> KeyPair {
    KeyPair::from_pem(include_str!("rsa-key.pem")).unwrap()
}

/// The `data` of a TLS Secret, with the key as PKCS #1.
fn secret_data(chain: &str) -> Value {
    const PKCS8_HEADER_BYTES: usize = 26;
    let key = BASE64_STANDARD.encode(&rsa_key().serialized_der()[PKCS8_HEADER_BYTES..]);
    let tag = "RSA PRIVATE KEY";
    let key = format!("-----BEGIN {tag}-----\n{key}\n-----END {tag}-----\n");
    json!({"tls.crt": BASE64_STANDARD.encode(chain), "tls.key": BASE64_STANDARD.encode(key)})
}

fn params(hosts: &[String], age: Duration, life: u32) -> CertificateParams {
    let mut params = CertificateParams::new(hosts).unwrap();
    params.not_before = (SystemTime::now() - age).into();
    params.not_after = params.not_before + DAY * life;
    params.key_usages = vec![
        KeyUsagePurpose::DigitalSignature,
        KeyUsagePurpose::KeyEncipherment,
    ];
    params
}

pub struct RsaCa(CertifiedIssuer<'static, KeyPair>);

impl RsaCa {
    pub fn new() -> Self {
        let mut params = params(&[], DAY * 100, 365);
        params
            .distinguished_name
            .push(DnType::CommonName, "cluster-manager-webhook@1");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        Self(CertifiedIssuer::self_signed(params, rsa_key()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn signer_data(&self) -> Value {
        secret_data(&self.pem())
    }

    /// A certificate for 30 days, of which `age` has passed.
    pub fn serving_data(&self, hosts: &[String], age: Duration) -> Value {
        let mut params = params(hosts, age, 30);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        secret_data(&(params.signed_by(&rsa_key(), &self.0).unwrap().pem() + &self.pem()))
    }
}

pub fn decode(value: &Value) -> String {
    let bytes = BASE64_STANDARD.decode(value.as_str().unwrap_or_default());
    String::from_utf8(bytes.unwrap()).unwrap()
}

pub fn encode(text: impl AsRef<[u8]>) -> Value {
    json!(BASE64_STANDARD.encode(text))
}

/// Whether a TLS client that trusts `bundle` accepts the Secret's certificate for `host`.
pub fn verify(secret: &Value, bundle: &str, host: &str) -> Result<(), rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());

    #[expect(deprecated, reason = "it lacks key exchanges, and none happens here")]
    let provider = rustls::crypto::ring::default_provider();
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.into())
        .build()
        .unwrap();
    let leaf =
        CertificateDer::from_pem_slice(decode(&secret["data"]["tls.crt"]).as_bytes()).unwrap();
    verifier
        .verify_server_cert(&leaf, &[], &host.try_into().unwrap(), &[], UnixTime::now())
        .map(drop)
}
