//! Private keys and certificates. A certificate is a dict with the PEM texts `Cert` and `Key`.

use k8s_openapi::jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, SanType,
};
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use x509_parser::prelude::{ASN1Time, FromDer, X509Certificate};

use super::call::{Call, Function, function, ok};
use super::encoding::{base64, utf8};
use super::keys::{dsa_key, rsa_key};
use super::random;
use crate::template::error::Result;
use crate::template::value::Value;

const NO_KEY: &str = "the key cannot be made";
const BAD_CERTIFICATE: &str = "the certificate is not valid PEM";
const SECONDS_PER_DAY: i64 = 86_400;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Authority,
    SelfSigned,
    Signed,
}

pub const ALL: &[Function] = &[
    function("genPrivateKey", 1..=1, |c| {
        ok(new_key(c, c.text(0)?, 4096)?)
    }),
    function("genCA", 2..=2, |c| issue(c, Role::Authority, None)),
    function("genCAWithKey", 3..=3, |c| {
        issue(c, Role::Authority, Some(c.text(2)?))
    }),
    function("genSelfSignedCert", 4..=4, |c| {
        issue(c, Role::SelfSigned, None)
    }),
    function("genSelfSignedCertWithKey", 5..=5, |c| {
        issue(c, Role::SelfSigned, Some(c.text(4)?))
    }),
    function("genSignedCert", 5..=5, |c| issue(c, Role::Signed, None)),
    function("genSignedCertWithKey", 6..=6, |c| {
        issue(c, Role::Signed, Some(c.text(5)?))
    }),
    function("buildCustomCert", 2..=2, |c| {
        let (certificate, key) = (utf8(base64(c.text(0)?)?)?, utf8(base64(c.text(1)?)?)?);
        let der = pem::parse(&certificate).map_err(|_| BAD_CERTIFICATE)?;
        X509Certificate::from_der(der.contents()).map_err(|_| BAD_CERTIFICATE)?;
        let is_key = pem::parse(&key).is_ok_and(|key| key.tag().ends_with("PRIVATE KEY"));
        is_key
            .then(|| Value::dict([("Cert", certificate), ("Key", key)]))
            .ok_or_else(|| "the key is not valid PEM".into())
    }),
];

fn new_key(call: &mut Call, kind: &str, rsa_bits: usize) -> Result<String> {
    call.budget().slow_call()?;
    call.context.trace.volatile = true;
    let curve = |algorithm| {
        KeyPair::generate_for(algorithm)
            .ok()
            .map(|key| key.serialize_pem())
    };
    let pem = match kind {
        "" | "rsa" => call
            .budget()
            .search_for_key(|deadline| rsa_key(rsa_bits, deadline))?,
        "dsa" => dsa_key(),
        "ecdsa" => curve(&rcgen::PKCS_ECDSA_P256_SHA256),
        "ed25519" => curve(&rcgen::PKCS_ED25519),
        _ => return Err("the type must be rsa, dsa, ecdsa or ed25519".into()),
    };
    Ok(pem.ok_or(NO_KEY)?)
}

fn signing_key(pem: &str) -> Result<KeyPair> {
    let rsa = rsa::PrivateKey::from_pkcs1_pem(pem).ok();
    let pkcs8 = rsa.and_then(|key| key.to_pkcs8_pem(LineEnding::LF).ok());
    KeyPair::from_pem(pkcs8.as_ref().map_or(pem, |pem| pem.as_str()))
        .map_err(|_| "the key must be RSA, or ECDSA or Ed25519 in PKCS #8".into())
}

fn issue(call: &mut Call, role: Role, key: Option<&str>) -> Result<Value> {
    const SIGNING_STEPS: usize = 10_000;
    call.budget().step(SIGNING_STEPS)?;
    let params = params(call, role)?;
    let pem = match key {
        Some(pem) => pem.to_owned(),
        None => new_key(call, "rsa", 2048)?,
    };
    let key = signing_key(&pem)?;
    let certificate = if role == Role::Signed {
        let authority = call.dict(4)?;
        let authority = authority.borrow();
        let (Some(Value::Text(ca)), Some(Value::Text(ca_key))) =
            (authority.get("Cert"), authority.get("Key"))
        else {
            return Err(call.wrong(4, "a certificate"));
        };
        let issuer = Issuer::from_ca_cert_pem(ca, signing_key(ca_key)?);
        params.signed_by(&key, &issuer.map_err(|_| BAD_CERTIFICATE)?)
    } else {
        params.self_signed(&key)
    };
    let certificate = certificate.map_err(|_| "the certificate cannot be signed")?;
    Ok(Value::dict([("Cert", certificate.pem()), ("Key", pem)]))
}

fn params(call: &mut Call, role: Role) -> Result<CertificateParams> {
    let mut params = CertificateParams::default();
    params.serial_number = Some(random::bytes(call, 16)?.into());
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, call.text(0)?);
    params.key_usages = vec![
        KeyUsagePurpose::KeyEncipherment,
        KeyUsagePurpose::DigitalSignature,
    ];
    params.extended_key_usages = vec![
        ExtendedKeyUsagePurpose::ServerAuth,
        ExtendedKeyUsagePurpose::ClientAuth,
    ];
    let days = if role == Role::Authority {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        call.int(1)?
    } else {
        params.is_ca = IsCa::ExplicitNoCa;
        params.subject_alt_names = alternative_names(call)?;
        call.int(3)?
    };
    let now = Timestamp::now().as_second();
    let time = |seconds| ASN1Time::from_timestamp(seconds).map_err(|_| "the days are out of range");
    params.not_before = time(now)?.to_datetime();
    params.not_after =
        time(now.saturating_add(days.saturating_mul(SECONDS_PER_DAY)))?.to_datetime();
    Ok(params)
}

fn alternative_names(call: &Call) -> Result<Vec<SanType>> {
    let texts = |i| match call.arg(i) {
        Value::Nil => Ok(Vec::new()),
        _ => call.printed(call.list(i)?),
    };
    let addresses = texts(1)?
        .into_iter()
        .map(|text| text.parse().ok().map(SanType::IpAddress));
    let hosts = texts(2)?
        .into_iter()
        .map(|text| text.try_into().ok().map(SanType::DnsName));
    addresses
        .chain(hosts)
        .collect::<Option<_>>()
        .ok_or_else(|| "an IP address or a DNS name is not valid".into())
}
