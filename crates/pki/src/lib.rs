//! Reading and making certificates. Times are Unix seconds.

use std::{collections::BTreeSet, net::IpAddr, ops::Range};

use pem::{EncodeConfig, LineEnding, Pem};
pub use rcgen::Error;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose::{self, ClientAuth, ServerAuth},
    IsCa, Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SignatureAlgorithm, SigningKey,
};
use ring::{rand::SystemRandom, signature};
use x509_parser::prelude::{ASN1Time, FromDer, GeneralName, X509Certificate};

/// From 1975 to 4096, for certificates that nothing renews.
pub const FOREVER: Range<i64> = 157_766_400..67_090_118_400;

/// A certificate that is known to parse.
#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    der: Vec<u8>,
    not_before: i64,
    /// When it expires.
    pub not_after: i64,
    /// Whether it may sign others.
    pub is_ca: bool,
    /// Its subject alternative names.
    pub names: BTreeSet<String>,
    public_key: Vec<u8>,
}

impl Certificate {
    fn from_der(der: &[u8]) -> Option<Self> {
        let (_, parsed) = X509Certificate::from_der(der).ok()?;
        let names = parsed.subject_alternative_name().ok()?;
        let names = names.iter().flat_map(|names| &names.value.general_names);
        Some(Self {
            der: der.to_vec(),
            not_before: parsed.validity.not_before.timestamp(),
            not_after: parsed.validity.not_after.timestamp(),
            is_ca: parsed.is_ca(),
            names: names.filter_map(host).collect(),
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
        })
    }

    /// Every readable certificate in PEM text.
    pub fn all_in(text: &[u8]) -> Vec<Self> {
        let blocks = pem::parse_many(text).unwrap_or_default();
        blocks
            .iter()
            .filter_map(|block| Self::from_der(block.contents()))
            .collect()
    }

    /// Its PEM block.
    pub fn pem(&self) -> String {
        let block = Pem::new("CERTIFICATE", self.der.clone());
        pem::encode_config(&block, EncodeConfig::new().set_line_ending(LineEnding::LF))
    }

    /// When 80% of its life has passed.
    pub fn renewal(&self) -> i64 {
        self.not_after - (self.not_after - self.not_before) / 5
    }

    /// Whether `ca` issued it.
    pub fn is_signed_by(&self, ca: &Self) -> bool {
        let parsed = (
            X509Certificate::from_der(&self.der),
            X509Certificate::from_der(&ca.der),
        );
        matches!(parsed, (Ok((_, this)), Ok((_, ca)))
            if this.issuer == ca.subject && this.verify_signature(Some(ca.public_key())).is_ok())
    }
}

fn host(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DNSName(name) => Some((*name).to_owned()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(*bytes).map(IpAddr::from);
            let v6 = <[u8; 16]>::try_from(*bytes).map(IpAddr::from);
            Some(v4.or(v6).ok()?.to_string())
        }
        _ => None,
    }
}

/// A certificate with the key that belongs to it, and the two as they are stored.
pub struct Identity {
    /// The first certificate of the chain.
    pub certificate: Certificate,
    key: Key,
    /// The contents of `tls.crt`.
    pub chain_pem: Vec<u8>,
    /// The contents of `tls.key`.
    pub key_pem: Vec<u8>,
}

impl Identity {
    /// Reads the two, if both parse and the key belongs to the certificate.
    pub fn load(chain_pem: &[u8], key_pem: &[u8]) -> Option<Self> {
        let certificate = Certificate::all_in(chain_pem).into_iter().next()?;
        let key = Key::load(key_pem)?;
        (key.der_bytes() == certificate.public_key).then(|| Self {
            certificate,
            key,
            chain_pem: chain_pem.to_vec(),
            key_pem: key_pem.to_vec(),
        })
    }

    /// A new certificate authority.
    pub fn new_ca(name: &str, validity: Range<i64>) -> Result<Self, Error> {
        let mut params = params(name, &[], validity)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![
            KeyUsagePurpose::DigitalSignature,
            KeyUsagePurpose::KeyCertSign,
        ];
        Self::sign_itself(&params)
    }

    /// A certificate for `hosts` that signs itself, and that its clients trust directly.
    pub fn self_signed(name: &str, hosts: &[String], validity: Range<i64>) -> Result<Self, Error> {
        Self::sign_itself(&params(name, hosts, validity)?)
    }

    /// A serving certificate that does not outlive this CA, and has it next in its chain.
    pub fn issue(&self, hosts: &[String], validity: Range<i64>) -> Result<Self, Error> {
        let name = hosts.first().map_or("", String::as_str);
        self.sign(name, hosts, validity, &[ServerAuth])
    }

    /// As [`Identity::issue`], for servers that are also each other's clients.
    pub fn issue_peer(&self, hosts: &[String], validity: Range<i64>) -> Result<Self, Error> {
        let name = hosts.first().map_or("", String::as_str);
        // A common name may have at most 64 characters.
        let name = name.split('.').next().unwrap_or(name);
        self.sign(name, hosts, validity, &[ServerAuth, ClientAuth])
    }

    /// As [`Identity::issue`], for the client called `name`.
    pub fn issue_client(&self, name: &str, validity: Range<i64>) -> Result<Self, Error> {
        self.sign(name, &[], validity, &[ClientAuth])
    }

    fn sign(
        &self,
        name: &str,
        hosts: &[String],
        validity: Range<i64>,
        usages: &[ExtendedKeyUsagePurpose],
    ) -> Result<Self, Error> {
        let end = validity.end.min(self.certificate.not_after);
        let mut params = params(name, hosts, validity.start..end)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = usages.to_vec();
        params.use_authority_key_identifier_extension = true;
        let (ca, key) = (self.certificate.pem(), new_key()?);
        let leaf = params.signed_by(&key, &Issuer::from_ca_cert_pem(&ca, &self.key)?)?;
        Self::from_new(&(leaf.pem() + &ca), &key)
    }

    fn sign_itself(params: &CertificateParams) -> Result<Self, Error> {
        let key = new_key()?;
        Self::from_new(&params.self_signed(&key)?.pem(), &key)
    }

    fn from_new(chain: &str, key: &KeyPair) -> Result<Self, Error> {
        Self::load(chain.as_bytes(), key.serialize_pem().as_bytes())
            .ok_or(Error::CouldNotParseCertificate)
    }
}

/// A new P-256 key. A handshake costs several times as much with rcgen's default, P-384.
pub fn new_key() -> Result<KeyPair, Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn params(name: &str, hosts: &[String], validity: Range<i64>) -> Result<CertificateParams, Error> {
    let time = |seconds| ASN1Time::from_timestamp(seconds).map_err(|_| Error::Time);
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = time(validity.start)?.to_datetime();
    params.not_after = time(validity.end)?.to_datetime();
    Ok(params)
}

/// rcgen reads PKCS #8 only, and Open Cluster Management's operator writes PKCS #1.
enum Key {
    Pkcs8(Box<KeyPair>),
    Pkcs1(Box<signature::RsaKeyPair>),
}

impl Key {
    fn load(text: &[u8]) -> Option<Self> {
        let block = pem::parse(text).ok()?;
        Some(if block.tag() == "RSA PRIVATE KEY" {
            Self::Pkcs1(
                signature::RsaKeyPair::from_der(block.contents())
                    .ok()?
                    .into(),
            )
        } else {
            Self::Pkcs8(KeyPair::try_from(block.contents()).ok()?.into())
        })
    }
}

impl PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        match self {
            Self::Pkcs8(key) => key.der_bytes(),
            Self::Pkcs1(key) => key.public().as_ref(),
        }
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        match self {
            Self::Pkcs8(key) => key.algorithm(),
            Self::Pkcs1(_) => &rcgen::PKCS_RSA_SHA256,
        }
    }
}

impl SigningKey for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        match self {
            Self::Pkcs8(key) => key.sign(message),
            Self::Pkcs1(key) => {
                let mut signed = vec![0; key.public().modulus_len()];
                key.sign(
                    &signature::RSA_PKCS1_SHA256,
                    &SystemRandom::new(),
                    message,
                    &mut signed,
                )
                .map_err(|_| Error::RingUnspecified)?;
                Ok(signed)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leaf_is_signed_by_its_ca_and_does_not_outlive_it() {
        let ca = Identity::new_ca("ca", 0..1000).unwrap();
        let other = Identity::new_ca("ca", FOREVER).unwrap();
        let hosts = ["127.0.0.1".to_owned(), "localhost".to_owned()];
        let server = ca.issue(&hosts, 0..2000).unwrap().certificate;
        assert_eq!(server.names, hosts.into());
        for leaf in [server, ca.issue_client("me", 0..2000).unwrap().certificate] {
            assert!(leaf.is_signed_by(&ca.certificate) && !leaf.is_signed_by(&other.certificate));
            assert_eq!((leaf.not_after, leaf.is_ca), (1000, false));
        }
    }
}
