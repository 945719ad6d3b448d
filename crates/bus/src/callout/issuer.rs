//! The key that signs the answers to a server's callouts.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use data_encoding::{BASE32_NOPAD, BASE64URL_NOPAD};
use ring::{
    rand::{SystemRandom, generate},
    signature::{Ed25519KeyPair, KeyPair},
};
use serde_json::Value;

const HEADER: &str = r#"{"typ":"JWT","alg":"ed25519-nkey"}"#;
/// The first byte of an NKey tells its kind.
const ACCOUNT_KEY: u8 = 0;

pub(super) struct Issuer {
    key: Ed25519KeyPair,
    public_key: String,
}

impl Issuer {
    /// Also returns the password's file. What an earlier process left is kept, since the server has
    /// read it.
    pub fn open(dir: &Path) -> io::Result<(Self, PathBuf)> {
        let (seed, password) = (dir.join("seed"), dir.join("password"));
        write_once(&seed, &random()?)?;
        // NATS would read a value that starts with a digit as a number.
        let letters = format!("P{}", BASE32_NOPAD.encode(&random()?));
        write_once(&password, letters.as_bytes())?;
        let issuer = Self::from_seed(&fs::read(seed)?)?;
        // Last, because the server starts once this is there.
        write_once(&dir.join("issuer"), issuer.public_key.as_bytes())?;
        Ok((issuer, password))
    }

    pub fn from_seed(seed: &[u8]) -> io::Result<Self> {
        let key = Ed25519KeyPair::from_seed_unchecked(seed);
        let key = key.map_err(|_| io::Error::other("the seed is damaged"))?;
        let mut bytes = [&[ACCOUNT_KEY], key.public_key().as_ref()].concat();
        bytes.extend(crc16(&bytes).to_le_bytes());
        let public_key = BASE32_NOPAD.encode(&bytes);
        Ok(Self { key, public_key })
    }

    /// As an NKey.
    pub fn public_key(&self) -> &str {
        &self.public_key
    }

    /// A JWT with these claims.
    pub fn sign(&self, mut claims: Value) -> String {
        claims["iss"] = self.public_key().into();
        let parts = [HEADER, &claims.to_string()].map(|it| BASE64URL_NOPAD.encode(it.as_bytes()));
        let signed = parts.join(".");
        let signature = self.key.sign(signed.as_bytes());
        format!("{signed}.{}", BASE64URL_NOPAD.encode(signature.as_ref()))
    }
}

fn random() -> io::Result<[u8; 32]> {
    let bytes = generate(&SystemRandom::new());
    let bytes = bytes.map_err(|_| io::Error::other("the system gives no random numbers"))?;
    Ok(bytes.expose())
}

/// The file appears whole or not at all.
fn write_once(file: &Path, content: &[u8]) -> io::Result<()> {
    if file.exists() {
        return Ok(());
    }
    let partial = file.with_extension("partial");
    fs::write(&partial, content)?;
    fs::rename(partial, file)
}

/// CRC-16/XMODEM, with which an NKey ends.
fn crc16(bytes: &[u8]) -> u16 {
    let shift = |crc: u16, _| (crc << 1) ^ ((crc >> 15) * 0x1021);
    let add = |crc: u16, byte: &u8| (0..8).fold(crc ^ (u16::from(*byte) << 8), shift);
    bytes.iter().fold(0, add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_key_has_the_form_of_an_accounts_nkey() {
        assert_eq!(crc16(b"123456789"), 0x31c3);
        let issuer = Issuer::from_seed(&[7; 32]).unwrap();
        assert!(issuer.public_key().starts_with('A'));
        assert_eq!(issuer.public_key().len(), 56);
    }
}
