//! Checksums, password hashes and symmetric encryption.

use aes::Aes256;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use data_encoding::{BASE64, HEXLOWER};
use ring::{digest, hmac};

use super::call::{Call, Function, function, ok};
use super::encoding::{base64, utf8};
use super::random;
use crate::template::error::Result;
use crate::template::value::Value;

const BCRYPT_COST: u32 = 10;
const AES_BLOCK: usize = 16;

pub const ALL: &[Function] = &[
    function("sha1sum", 1..=1, |c| {
        checksum(c, &digest::SHA1_FOR_LEGACY_USE_ONLY)
    }),
    function("sha256sum", 1..=1, |c| checksum(c, &digest::SHA256)),
    function("sha512sum", 1..=1, |c| checksum(c, &digest::SHA512)),
    function("adler32sum", 1..=1, |c| {
        ok(adler2::adler32_slice(c.text(0)?.as_bytes()).to_string())
    }),
    function("bcrypt", 1..=1, |c| ok(password_hash(c, 0)?)),
    function("htpasswd", 2..=2, |c| match c.text(0)? {
        user if user.contains(':') => Err("the user name contains a colon".into()),
        user => ok(format!("{user}:{}", password_hash(c, 1)?)),
    }),
    function("derivePassword", 5..=5, derive_password),
    function("encryptAES", 2..=2, encrypt),
    function("decryptAES", 2..=2, decrypt),
];

fn checksum(call: &Call, algorithm: &'static digest::Algorithm) -> Result<Value> {
    ok(HEXLOWER.encode(digest::digest(algorithm, call.text(0)?.as_bytes()).as_ref()))
}

fn password_hash(call: &mut Call, i: usize) -> Result<String> {
    call.budget().slow_call()?;
    call.context.trace.volatile = true;
    let hash = bcrypt::non_truncating_hash_with_result(call.text(i)?, BCRYPT_COST);
    let hash = hash.map_err(|_| "the password is too long")?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA))
}

/// The password is the key, cut or padded with zeros.
fn aes_key(call: &Call) -> Result<[u8; 32]> {
    let password = call.text(0)?.as_bytes();
    Ok(std::array::from_fn(|i| {
        password.get(i).copied().unwrap_or(0)
    }))
}

fn encrypt(call: &mut Call) -> Result<Value> {
    let (key, text) = (aes_key(call)?, call.text(1)?);
    if text.is_empty() {
        return ok("");
    }
    let iv = random::bytes(call, AES_BLOCK)?;
    let cipher = cbc::Encryptor::<Aes256>::new_from_slices(&key, &iv).map_err(|e| e.to_string())?;
    ok(BASE64.encode(&[iv, cipher.encrypt_padded_vec::<Pkcs7>(text.as_bytes())].concat()))
}

fn decrypt(call: &mut Call) -> Result<Value> {
    let (key, bytes) = (aes_key(call)?, base64(call.text(1)?)?);
    if bytes.is_empty() {
        return ok("");
    }
    let plain = bytes.split_at_checked(AES_BLOCK).and_then(|(iv, blocks)| {
        let cipher = cbc::Decryptor::<Aes256>::new_from_slices(&key, iv).ok()?;
        cipher.decrypt_padded_vec::<Pkcs7>(blocks).ok()
    });
    ok(utf8(plain.ok_or(
        "the value was not encrypted with this password",
    )?)?)
}

/// The Master Password algorithm: a key from the user's password seeds a pattern for each site.
fn derive_password(call: &mut Call) -> Result<Value> {
    let counter = u32::try_from(call.int(0)?).map_err(|_| "the counter is out of range")?;
    let patterns: Vec<_> = password_patterns(call.text(1)?)?.split(' ').collect();
    let scoped = |name: &str| {
        let length = u32::try_from(name.len()).unwrap_or(u32::MAX).to_be_bytes();
        [
            b"com.lyndir.masterpassword".as_slice(),
            &length,
            name.as_bytes(),
        ]
        .concat()
    };
    call.budget().slow_call()?;
    let mut key = [0; 64];
    let cost = scrypt::Params::new(15, 8, 2).map_err(|e| e.to_string())?;
    scrypt::scrypt(
        call.text(2)?.as_bytes(),
        &scoped(call.text(3)?),
        &cost,
        &mut key,
    )
    .map_err(|e| e.to_string())?;
    let site = [scoped(call.text(4)?), counter.to_be_bytes().into()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &site);
    let mut choices = seed.as_ref().iter().map(|byte| usize::from(*byte));
    let pattern = patterns[choices.next().unwrap_or(0) % patterns.len()];
    let letters = pattern.chars().map(alphabet).zip(choices);
    ok(letters
        .filter_map(|(letters, i)| letters.chars().cycle().nth(i))
        .collect::<String>())
}

fn password_patterns(kind: &str) -> Result<&'static str> {
    Ok(match kind {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv \
             CvccCvcvCvcvno CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc \
             CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno \
             CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc \
             CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        _ => return Err("the type must be maximum, long, medium, short, basic or pin".into()),
    })
}

fn alphabet(class: char) -> &'static str {
    match class {
        'C' => "BCDFGHJKLMNPQRSTVWXYZ",
        'c' => "bcdfghjklmnpqrstvwxyz",
        'v' => "aeiou",
        'n' => "0123456789",
        'o' => "@&%?,=[]_:-+*$#!'^~;()/.",
        'a' => "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        _ => "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}
