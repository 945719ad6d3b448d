//! How gRPC streams carry the messages.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::{BufferSettings, Codec};
use tonic_prost::{ProstDecoder, ProstEncoder};

/// A buffer grows as needed. An indexer has two for each slot of each replica.
const INITIAL_BYTES: usize = 512;
/// Messages that are ready go out together, up to about this size.
const CHUNK_BYTES: usize = 32 << 10;

/// Protocol Buffers, with smaller buffers than tonic's.
#[derive(Default)]
pub(crate) struct Compact<Out, In>(PhantomData<(Out, In)>);

impl<Out: Message + 'static, In: Message + Default + 'static> Codec for Compact<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = ProstEncoder<Out>;
    type Decoder = ProstDecoder<In>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::new(INITIAL_BYTES, CHUNK_BYTES))
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstDecoder::new(BufferSettings::new(INITIAL_BYTES, CHUNK_BYTES))
    }
}
