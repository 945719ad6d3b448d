//! Object bodies, which stay compressed from the watcher to the run that reads them.

use std::{cell::RefCell, io};

use bytes::Bytes;
use zstd::{
    stream::read::Decoder,
    zstd_safe::{self, CCtx, DCtx, ResetDirective},
};

const LEVEL: i32 = 1;

thread_local! {
    // Making a context costs more than using it on an ordinary object.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

/// As much of an object's JSON as the bus carries, compressed with Zstandard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Body {
    /// Nothing: the reader asks the API server.
    #[default]
    Absent,
    /// `{"metadata": …}` alone.
    Metadata(Bytes),
    /// The whole object.
    Full(Bytes),
}

impl Body {
    /// The compressed bytes; empty when absent.
    pub fn compressed(&self) -> &[u8] {
        match self {
            Self::Absent => &[],
            Self::Metadata(bytes) | Self::Full(bytes) => bytes,
        }
    }

    /// The JSON text; empty when absent.
    pub fn json(&self) -> io::Result<Vec<u8>> {
        match self {
            Self::Absent => Ok(Vec::new()),
            Self::Metadata(bytes) | Self::Full(bytes) => decompress(bytes),
        }
    }
}

/// Compresses with Zstandard.
pub fn compress(plain: &[u8]) -> io::Result<Bytes> {
    let mut packed = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    let done = COMPRESSOR.with_borrow_mut(|context| context.compress(&mut packed, plain, LEVEL));
    done.map_err(zstd_error)?;
    // A copy has no spare capacity, and a list holds every body at once.
    Ok(Bytes::copy_from_slice(&packed))
}

/// Undoes [`compress`].
pub fn decompress(packed: &[u8]) -> io::Result<Vec<u8>> {
    DECOMPRESSOR.with_borrow_mut(|context| {
        context
            .reset(ResetDirective::SessionOnly)
            .map_err(zstd_error)?;
        let mut plain = Vec::new();
        io::copy(&mut Decoder::with_context(packed, context), &mut plain)?;
        Ok(plain)
    })
}

fn zstd_error(code: zstd_safe::ErrorCode) -> io::Error {
    io::Error::other(zstd_safe::get_error_name(code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_body_is_an_error_and_harms_no_later_one() {
        let json = format!("{:?}", (0..50_000).collect::<Vec<_>>()).into_bytes();
        let whole = compress(&json).unwrap();
        for damaged in [whole.slice(..whole.len() / 2), whole.slice(1..)] {
            assert!(Body::Full(damaged).json().is_err());
            assert_eq!(Body::Full(whole.clone()).json().unwrap(), json);
        }
    }
}
