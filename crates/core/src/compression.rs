//! Zstandard, with a dictionary for the JSON of objects.

use std::{
    io::{self, Write},
    sync::LazyLock,
};

use parking_lot::Mutex;
use zstd::zstd_safe::{self, CCtx, CDict, DCtx, DDict, SafeResult};

const LEVEL: i32 = 1;
/// It builds no Huffman table, which is most of the work on a short text.
const FAST_LEVEL: i32 = -1;
/// The field names and defaults of Kubernetes, as raw content. They are half of a compressed Pod.
///
/// It must never change: stored bodies refer to its bytes, and every client has a copy. One that
/// was trained on a cluster would show one tenant's objects to another.
const DICTIONARY: &[u8] = include_bytes!("compression/dictionary.txt");

static FOR_COMPRESSING: LazyLock<CDict<'_>> = LazyLock::new(|| CDict::create(DICTIONARY, LEVEL));
static FOR_DECOMPRESSING: LazyLock<DDict<'_>> = LazyLock::new(|| DDict::create(DICTIONARY));

// Making a context costs more than using it on an ordinary object, and one for each thread would be
// much of a reconciler's memory.
static COMPRESSORS: Mutex<Vec<CCtx<'static>>> = Mutex::new(Vec::new());
static DECOMPRESSORS: Mutex<Vec<DCtx<'static>>> = Mutex::new(Vec::new());

/// Compresses without the dictionary.
pub fn compress(plain: &[u8]) -> io::Result<Box<[u8]>> {
    pack(plain, |context, into| context.compress(into, plain, LEVEL))
}

/// Like [`compress`], for a short text that mostly repeats itself.
pub fn compress_fast(plain: &[u8]) -> io::Result<Box<[u8]>> {
    pack(plain, |context, into| {
        context.compress(into, plain, FAST_LEVEL)
    })
}

/// Compresses an object's JSON.
pub fn compress_json(json: &[u8]) -> io::Result<Box<[u8]>> {
    pack(json, |context, into| {
        context.compress_using_cdict(into, json, &FOR_COMPRESSING)
    })
}

fn pack(
    plain: &[u8],
    write: impl FnOnce(&mut CCtx<'static>, &mut Vec<u8>) -> SafeResult,
) -> io::Result<Box<[u8]>> {
    let mut packed = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    with_one_of(&COMPRESSORS, |context| write(context, &mut packed))?;
    // Shrinking it in place would leave a hole in the heap, and a list holds every body at once.
    Ok(packed.as_slice().into())
}

/// Undoes any of the ways to compress.
pub fn decompress(packed: &[u8]) -> io::Result<Vec<u8>> {
    decompress_after(&[], packed)
}

/// Like [`decompress`], with `head` in front.
pub fn decompress_after(head: &[u8], packed: &[u8]) -> io::Result<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(packed).ok().flatten();
    let size = size.and_then(|it| usize::try_from(it).ok()?.checked_add(head.len()));
    let mut plain = Vec::new();
    // A damaged frame can state any size.
    plain.try_reserve_exact(size.ok_or(io::ErrorKind::InvalidData)?)?;
    let mut plain = io::Cursor::new(plain);
    plain.write_all(head)?;
    with_one_of(&DECOMPRESSORS, |context| {
        context.decompress_using_ddict(&mut plain, packed, &FOR_DECOMPRESSING)
    })?;
    Ok(plain.into_inner())
}

fn with_one_of<Context: Default>(
    spare: &Mutex<Vec<Context>>,
    work: impl FnOnce(&mut Context) -> SafeResult,
) -> io::Result<usize> {
    let mut context = spare.lock().pop().unwrap_or_default();
    let result = work(&mut context);
    spare.lock().push(context);
    result.map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Digest;

    const JSON: &[u8] = br#"{"metadata":{"name":"a"},"spec":{"restartPolicy":"Always","terminationGracePeriodSeconds":30,"dnsPolicy":"ClusterFirst"}}"#;

    #[test]
    fn a_damaged_body_is_an_error_and_harms_no_later_one() {
        let json = format!("{:?}", (0..50_000).collect::<Vec<_>>()).into_bytes();
        let whole = compress_json(&json).unwrap();
        for damaged in [&whole[..whole.len() / 2], &whole[1..]] {
            assert!(decompress(damaged).is_err());
            assert_eq!(decompress(&whole).unwrap(), json);
        }
    }

    #[test]
    fn a_body_that_was_stored_without_the_dictionary_opens() {
        let json = JSON.repeat(3);
        let stored = zstd::bulk::compress(&json, LEVEL).unwrap();
        assert_eq!(decompress(&stored).unwrap(), json);
    }

    #[test]
    fn the_dictionary_is_used_and_has_not_changed() {
        let packed = compress_json(JSON).unwrap();
        assert!(packed.len() < compress(JSON).unwrap().len() / 2);
        assert_eq!(decompress(&packed).unwrap(), JSON);
        assert_eq!(Digest::of(DICTIONARY), Digest(0xcf04_9bb8_5cab_b9c1));
    }
}
