//! RSA and DSA keys, made in a bounded time.

use std::time::Instant;

use dsa::pkcs8::der::Decode;
use getrandom::rand_core::{TryCryptoRng, TryRng};
use getrandom::{Error, SysRng};
use rsa::pkcs1::EncodeRsaPrivateKey;
use rsa::pkcs8::{EncodePrivateKey, LineEnding};

/// DSA's domain parameters are public, and keys may share them. A search for new ones is slow and
/// cannot be interrupted. These come from
/// `openssl genpkey -genparam -algorithm DSA -pkeyopt pbits:2048 -pkeyopt qbits:256`.
const DSA_PARAMETERS: &str = include_str!("dsa-parameters.pem");

/// Starts no search for a prime after `deadline`.
pub fn rsa_key(bits: usize, deadline: Instant) -> Option<String> {
    let key = rsa::PrivateKey::new(&mut RandomUntil(deadline), bits).ok()?;
    Some(key.to_pkcs1_pem(LineEnding::LF).ok()?.to_string())
}

pub fn dsa_key() -> Option<String> {
    let group = dsa::Components::from_der(pem::parse(DSA_PARAMETERS).ok()?.contents()).ok()?;
    let key = dsa::SigningKey::try_generate_from_rng_with_components(&mut SysRng, group).ok()?;
    Some(key.to_pkcs8_pem(LineEnding::LF).ok()?.to_string())
}

/// The system's random numbers until a deadline, and errors after it.
struct RandomUntil(Instant);

impl RandomUntil {
    fn source(&self) -> Result<SysRng, Error> {
        (Instant::now() < self.0)
            .then_some(SysRng)
            .ok_or(Error::UNEXPECTED)
    }
}

impl TryRng for RandomUntil {
    type Error = Error;

    fn try_next_u32(&mut self) -> Result<u32, Error> {
        self.source()?.try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Error> {
        self.source()?.try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        self.source()?.try_fill_bytes(bytes)
    }
}

impl TryCryptoRng for RandomUntil {}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_rsa_key_is_made_only_before_the_deadline() {
        assert_eq!(rsa_key(2048, Instant::now()), None);
        let key = rsa_key(2048, Instant::now() + Duration::from_hours(1));
        assert!(key.unwrap().contains("RSA PRIVATE KEY"));
    }

    #[test]
    fn dsa_keys_differ_although_they_share_parameters() {
        assert_ne!(dsa_key().unwrap(), dsa_key().unwrap());
    }
}
