//! The certificates of a CA bundle.

use k8s_openapi::jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};

/// A certificate as it stands in a bundle.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TrustedCertificate {
    /// A comment with its issuer's name, then its PEM block.
    pub entry: String,
    pub expires: Timestamp,
}

impl TrustedCertificate {
    pub fn from_der(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let issuer = certificate
            .issuer()
            .iter_common_name()
            .find_map(|name| name.as_str().ok())
            .unwrap_or_default();
        // The name must stay one line of comment.
        let issuer = issuer.replace(char::is_control, " ").replace("-----", " ");
        let block = pem::encode_config(
            &Pem::new("CERTIFICATE", der),
            EncodeConfig::new().set_line_ending(LineEnding::LF),
        );
        let expires = Timestamp::from_second(certificate.validity().not_after.timestamp())
            .unwrap_or(Timestamp::MAX);
        Some(Self {
            entry: format!("# {issuer}\n{block}"),
            expires,
        })
    }

    /// Every PEM block of `text`. The error never quotes the text, which may hold a key.
    pub fn parse(text: &str) -> Result<Vec<Self>, String> {
        let fault = |(index, block): (usize, Option<Self>)| {
            block.ok_or_else(|| {
                format!(
                    "holds a PEM block (number {}) that is not a valid certificate",
                    index + 1
                )
            })
        };
        Self::blocks(text).enumerate().map(fault).collect()
    }

    /// Block by block, so that one which is cut short is noticed and spoils no other.
    pub fn blocks(text: &str) -> impl Iterator<Item = Option<Self>> {
        const BEGIN: &str = "-----BEGIN ";
        text.split(BEGIN).skip(1).map(|rest| {
            let block = pem::parse(format!("{BEGIN}{rest}"))
                .ok()
                .filter(|block| block.tag() == "CERTIFICATE")?;
            Self::from_der(block.contents())
        })
    }
}
