//! Reading a list's JSON as it arrives, so that memory follows its largest item and not its length.

use bytes::{Buf, Bytes, BytesMut};
use futures::{Stream, TryStreamExt};
use kube::core::ListMeta;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use crate::ApiError;

/// Passes each item's JSON to `visit`. A list that is cut short is an error.
pub(crate) async fn read(
    chunks: impl Stream<Item = Result<Bytes, ApiError>> + Unpin,
    visit: &mut impl FnMut(&[u8]),
) -> Result<ListMeta, ApiError> {
    let buffer = BytesMut::new();
    let (mut reader, mut metadata) = (Reader { chunks, buffer }, None);
    reader.expect(b'{').await?;
    loop {
        let key: String = serde_json::from_slice(&reader.value().await?)?;
        reader.expect(b':').await?;
        match &*key {
            "metadata" => metadata = Some(serde_json::from_slice(&reader.value().await?)?),
            "items" if reader.peek().await? == b'[' => reader.array(visit).await?,
            _ => {
                reader.value().await?;
            }
        }
        if !reader.skip(b',').await? {
            reader.expect(b'}').await?;
            // Reading to the end keeps an HTTP/1.1 connection usable.
            while reader.chunks.try_next().await?.is_some() {}
            return metadata.ok_or(ApiError::Malformed);
        }
    }
}

struct Reader<S> {
    chunks: S,
    buffer: BytesMut,
}

impl<S: Stream<Item = Result<Bytes, ApiError>> + Unpin> Reader<S> {
    async fn array(&mut self, visit: &mut impl FnMut(&[u8])) -> Result<(), ApiError> {
        self.expect(b'[').await?;
        let mut more = self.peek().await? != b']';
        while more {
            visit(&self.value().await?);
            // A page of large objects takes seconds, and the thread also has heartbeats to send.
            tokio::task::yield_now().await;
            more = self.skip(b',').await?;
        }
        self.expect(b']').await
    }

    /// The next whole value. Doubling the buffer between attempts keeps the parsing linear.
    async fn value(&mut self) -> Result<BytesMut, ApiError> {
        loop {
            let mut values = Deserializer::from_slice(&self.buffer).into_iter::<IgnoredAny>();
            let (parsed, end) = (matches!(values.next(), Some(Ok(_))), values.byte_offset());
            // A number at the buffer's end may go on.
            if parsed && end < self.buffer.len() {
                return Ok(self.buffer.split_to(end));
            }
            self.grow_to(2 * self.buffer.len() + 1).await?;
        }
    }

    async fn peek(&mut self) -> Result<u8, ApiError> {
        loop {
            match self.buffer.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.buffer.advance(1),
                Some(byte) => return Ok(byte),
                None => self.grow_to(1).await?,
            }
        }
    }

    async fn skip(&mut self, byte: u8) -> Result<bool, ApiError> {
        let found = self.peek().await? == byte;
        self.buffer.advance(found.into());
        Ok(found)
    }

    async fn expect(&mut self, byte: u8) -> Result<(), ApiError> {
        self.skip(byte)
            .await?
            .then_some(())
            .ok_or(ApiError::Malformed)
    }

    /// Fails if there is nothing more.
    async fn grow_to(&mut self, length: usize) -> Result<(), ApiError> {
        let before = self.buffer.len();
        while self.buffer.len() < length
            && let Some(chunk) = self.chunks.try_next().await?
        {
            self.buffer.extend_from_slice(&chunk);
        }
        (self.buffer.len() > before)
            .then_some(())
            .ok_or(ApiError::Malformed)
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;

    const LIST: &str = r#" {"n": -1.5e3, "items" : [{"a": "]}\"", "items": [1]} , {}],
        "metadata": {"continue": "c"}} "#;

    async fn items_of(json: &str, chunk: usize) -> Result<(Vec<String>, ListMeta), ApiError> {
        let chunks = json.as_bytes().chunks(chunk).map(Bytes::copy_from_slice);
        let mut items = Vec::new();
        let mut visit = |json: &[u8]| items.push(String::from_utf8_lossy(json).trim().to_owned());
        let metadata = read(stream::iter(chunks).map(Ok), &mut visit).await?;
        Ok((items, metadata))
    }

    #[tokio::test]
    async fn where_the_chunks_end_makes_no_difference() {
        for chunk in 1..=LIST.len() {
            let (items, metadata) = items_of(LIST, chunk).await.unwrap();
            assert_eq!(items, [r#"{"a": "]}\"", "items": [1]}"#, "{}"]);
            assert_eq!(metadata.continue_.unwrap(), "c");
        }
    }

    #[tokio::test]
    async fn a_list_may_be_empty() {
        for items in ["[]", "[ ]", "null"] {
            let json = format!(r#"{{"metadata": {{}}, "items": {items}}}"#);
            assert_eq!(items_of(&json, 3).await.unwrap().0, [""; 0]);
        }
    }

    #[tokio::test]
    async fn part_of_a_list_and_what_is_no_list_are_errors() {
        let parts = (0..LIST.trim_end().len()).map(|length| &LIST[..length]);
        for json in parts.chain(["<html>", "{}", r#"{"message": "no route"}"#]) {
            assert!(items_of(json, 7).await.is_err(), "{json}");
        }
    }
}
