//! Sending together the responses that are ready together.
//!
//! The HTTP/2 library flushes after each frame of over 256 bytes. A batch of runs would take a system
//! call for each, and wake its replica as often.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncWrite, BufWriter, ReadBuf};
use tonic::transport::server::Connected;

/// One TLS record.
const BUFFER_BYTES: usize = 16 << 10;

/// A connection that puts a flush off until its task's next turn. The task must then read or shut
/// down, as an HTTP/2 server always does.
pub(super) struct Coalescing<T> {
    inner: BufWriter<T>,
    is_flushed: bool,
    /// It has been written to since its task was last woken for a flush.
    needs_turn: bool,
}

impl<T: AsyncWrite> Coalescing<T> {
    pub fn new(connection: T) -> Self {
        Self {
            inner: BufWriter::with_capacity(BUFFER_BYTES, connection),
            is_flushed: true,
            needs_turn: false,
        }
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncRead for Coalescing<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.is_flushed {
            self.is_flushed = Pin::new(&mut self.inner).poll_flush(cx)?.is_ready();
        }
        Pin::new(&mut self.inner).poll_read(cx, buf)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Coalescing<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        (self.is_flushed, self.needs_turn) = (false, true);
        Pin::new(&mut self.inner).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if std::mem::take(&mut self.needs_turn) {
            cx.waker().wake_by_ref();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}

impl<T> Connected for Coalescing<T> {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn flushed_writes_go_out_at_the_next_read_even_to_a_slow_peer_and_at_shutdown() {
        let (near, mut far) = duplex(2);
        let mut near = Coalescing::new(near);
        for frame in [b"abc", b"def"] {
            near.write_all(frame).await.unwrap();
            near.flush().await.unwrap();
        }
        assert!(far.read_u8().now_or_never().is_none());
        let server = tokio::spawn(async move {
            let last = near.read_u8().await.unwrap();
            near.write_u8(last).await.unwrap();
            near.shutdown().await.unwrap();
        });
        let mut received = vec![0; 6];
        far.read_exact(&mut received).await.unwrap();
        far.write_u8(b'g').await.unwrap();
        far.read_to_end(&mut received).await.unwrap();
        server.await.unwrap();
        assert_eq!(received, b"abcdefg");
    }
}
