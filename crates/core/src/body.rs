//! Object bodies, which stay compressed from the watcher to the run that reads them.

use std::io;

use parking_lot::Mutex;
use zstd::zstd_safe::{self, CCtx, DCtx};

const LEVEL: i32 = 1;

// Making a context costs more than using it on an ordinary object, and one for each thread would be
// much of a reconciler's memory.
static COMPRESSORS: Mutex<Vec<CCtx<'static>>> = Mutex::new(Vec::new());
static DECOMPRESSORS: Mutex<Vec<DCtx<'static>>> = Mutex::new(Vec::new());

/// As much of an object's JSON as the bus carries, compressed with Zstandard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Body {
    /// Nothing: the reader asks the API server.
    #[default]
    Absent,
    /// `{"metadata": …}` alone.
    Metadata(Box<[u8]>),
    /// The whole object.
    Full(Box<[u8]>),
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
pub fn compress(plain: &[u8]) -> io::Result<Box<[u8]>> {
    let mut packed = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    let done = with_one_of(&COMPRESSORS, |context| {
        context.compress(&mut packed, plain, LEVEL)
    });
    done.map_err(zstd_error)?;
    // A copy has no spare capacity, and a list holds every body at once.
    Ok(packed.as_slice().into())
}

/// Undoes [`compress`].
pub fn decompress(packed: &[u8]) -> io::Result<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(packed).ok().flatten();
    let size = size.and_then(|it| usize::try_from(it).ok());
    let mut plain = Vec::new();
    // A damaged frame can state any size.
    plain.try_reserve_exact(size.ok_or(io::ErrorKind::InvalidData)?)?;
    let done = with_one_of(&DECOMPRESSORS, |context| {
        context.decompress(&mut plain, packed)
    });
    done.map_err(zstd_error)?;
    Ok(plain)
}

fn with_one_of<Context: Default, T>(
    spare: &Mutex<Vec<Context>>,
    work: impl FnOnce(&mut Context) -> T,
) -> T {
    let mut context = spare.lock().pop().unwrap_or_default();
    let result = work(&mut context);
    spare.lock().push(context);
    result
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
        for damaged in [&whole[..whole.len() / 2], &whole[1..]] {
            assert!(Body::Full(damaged.into()).json().is_err());
            assert_eq!(Body::Full(whole.clone()).json().unwrap(), json);
        }
    }
}
