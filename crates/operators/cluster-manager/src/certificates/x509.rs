//! Reading and making certificates. Times are Unix seconds.

use std::{collections::BTreeSet, net::IpAddr};

use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SignatureAlgorithm, SigningKey,
};
use ring::{rand::SystemRandom, signature};
use x509_parser::prelude::{ASN1Time, FromDer, GeneralName, X509Certificate};

/// A certificate that is known to parse.
#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    der: Vec<u8>,
    not_before: i64,
    pub not_after: i64,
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

    pub fn pem(&self) -> String {
        let block = Pem::new("CERTIFICATE", self.der.clone());
        pem::encode_config(&block, EncodeConfig::new().set_line_ending(LineEnding::LF))
    }

    /// When 80% of its life has passed.
    pub fn renewal(&self) -> i64 {
        self.not_after - (self.not_after - self.not_before) / 5
    }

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
    pub certificate: Certificate,
    key: Key,
    pub chain_pem: Vec<u8>,
    pub key_pem: Vec<u8>,
}

impl Identity {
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

    pub fn new_ca(name: &str, from: i64, until: i64) -> Result<Self, rcgen::Error> {
        let mut params = params(name, Vec::new(), from, until)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        Self::made(&params.self_signed(&key)?.pem(), &key)
    }

    /// A serving certificate that does not outlive this CA, and has it next in its chain.
    pub fn issue(&self, names: &[String], from: i64, until: i64) -> Result<Self, rcgen::Error> {
        let until = until.min(self.certificate.not_after);
        let subject = names.first().map_or("", String::as_str);
        let mut params = params(subject, names.to_vec(), from, until)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let ca = self.certificate.pem();
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let leaf = params.signed_by(&key, &Issuer::from_ca_cert_pem(&ca, &self.key)?)?;
        Self::made(&(leaf.pem() + &ca), &key)
    }

    fn made(chain: &str, key: &KeyPair) -> Result<Self, rcgen::Error> {
        Self::load(chain.as_bytes(), key.serialize_pem().as_bytes())
            .ok_or(rcgen::Error::CouldNotParseCertificate)
    }
}

fn params(
    subject: &str,
    names: Vec<String>,
    from: i64,
    until: i64,
) -> Result<CertificateParams, rcgen::Error> {
    let time = |seconds| ASN1Time::from_timestamp(seconds).map_err(|_| rcgen::Error::Time);
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = time(from)?.to_datetime();
    params.not_after = time(until)?.to_datetime();
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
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
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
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
                .map_err(|_| rcgen::Error::RingUnspecified)?;
                Ok(signed)
            }
        }
    }
}
