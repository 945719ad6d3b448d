//! X.509 version 1 client certificates, which rcgen does not make.

use base64::{Engine, prelude::BASE64_STANDARD};
use knockon_pki::new_key;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey,
};
use serde_json::{Value, json};

const SEQUENCE: u8 = 0x30;
const BIT_STRING: u8 = 0x03;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, new_key().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A kubeconfig's user.
    pub fn user(&self, name: &str, group: &str) -> Value {
        let (mut params, key) = (CertificateParams::default(), new_key().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        params
            .distinguished_name
            .push(DnType::OrganizationName, group);
        let version_three = params.signed_by(&key, &self.0).unwrap();
        let parts = members(version_three.der());
        // From the serial number to the public key: no version, and no extensions.
        let signed = encode(SEQUENCE, &members(parts[0])[1..7].concat());
        let signature = [vec![0], self.0.key().sign(&signed).unwrap()].concat();
        let signature = encode(BIT_STRING, &signature);
        let der = encode(SEQUENCE, &[&signed, parts[1], &signature].concat());
        let body = BASE64_STANDARD.encode(der);
        let pem = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
        json!({
            "client-certificate-data": BASE64_STANDARD.encode(pem),
            "client-key-data": BASE64_STANDARD.encode(key.serialize_pem()),
        })
    }
}

/// Where the content of the first DER value starts, and where it ends.
fn bounds(der: &[u8]) -> (usize, usize) {
    let (start, length) = match der[1] {
        0x81 => (3, der[2].into()),
        0x82 => (4, u16::from_be_bytes([der[2], der[3]])),
        short => (2, short.into()),
    };
    (start, start + usize::from(length))
}

fn members(sequence: &[u8]) -> Vec<&[u8]> {
    let (mut rest, mut members) = (&sequence[bounds(sequence).0..], Vec::new());
    while !rest.is_empty() {
        members.extend(rest.split_off(..bounds(rest).1));
    }
    members
}

fn encode(tag: u8, content: &[u8]) -> Vec<u8> {
    let head = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short @ ..0x80] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&head, content].concat()
}
