//! Knockon's wire formats, generated from `proto/`, and their conversions to and from the model.
//!
//! As in Protocol Buffers generally, a missing message reads as an empty one. An unknown choice or
//! an invalid selector is [`Malformed`].

mod codec;
mod history;
mod object;
mod provenance;
mod run;
mod state;

use prost::Message;

pub use crate::{object::encoded_size, state::encode_receipt};

/// The generated code.
#[allow(missing_docs, clippy::all, clippy::pedantic)]
#[rustfmt::skip]
#[path = "generated/knockon.v1.rs"]
pub mod v1;

/// A message that decodes but makes no sense.
#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    /// A choice has no value that this release knows.
    #[error("{0} is missing or unknown")]
    Unknown(&'static str),
    /// A packed receipt does not unpack.
    #[error("the receipt is damaged")]
    Damaged,
    /// A selector is invalid.
    #[error(transparent)]
    Selector(#[from] knockon_core::InvalidSelector),
}

/// The most that one object takes on the bus. With [`in_parts`], it keeps a response within gRPC's
/// default limit of 4 MiB.
pub const MAX_OBJECT_BYTES: usize = 2 << 20;
const PART_BYTES: usize = 1 << 20;

/// Splits a list into message-sized parts, each with whether more follow. There is always one.
pub fn in_parts<T: Message>(
    objects: impl IntoIterator<Item = T>,
) -> impl Iterator<Item = (Vec<T>, bool)> {
    let mut objects = objects.into_iter().peekable();
    let mut more = true;
    std::iter::from_fn(move || {
        if !more {
            return None;
        }
        let (mut part, mut bytes) = (Vec::new(), 0);
        while bytes < PART_BYTES
            && let Some(object) = objects.next()
        {
            bytes += object.encoded_len();
            part.push(object);
        }
        more = objects.peek().is_some();
        Some((part, more))
    })
}

/// Moves a decoded list that an indexer will keep into an allocation of its own size. The decoder's
/// has room for at least four wire messages, and shrinking that would leave a hole in the heap.
fn boxed<T>(mut list: Vec<T>) -> Box<[T]> {
    let mut exact = Vec::with_capacity(list.len());
    exact.append(&mut list);
    exact.into()
}

/// Converts an optional message, reading a missing one as empty.
fn or_empty<Wire: Default + Into<Model>, Model>(message: Option<Wire>) -> Model {
    message.unwrap_or_default().into()
}
