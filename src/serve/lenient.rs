//! Escapes the bytes in a proxy's request lines that hyper would refuse or cut off.
//!
//! Proxies pass on a query such as `?q=<script>` as the client wrote it. Hyper would answer 400,
//! which blocks a request that was never judged, even under Monitor. Escaping changes nothing that
//! a model reads.
//!
//! Proxies do not pipeline, so a request starts with the first bytes after a final response. That
//! holds as long as a response that comes before the end of a body closes its connection.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const REFUSED: &AsciiSet = &CONTROLS
    .remove(b'\r')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'`')
    .add(b'^');

pub struct Lenient<S> {
    stream: S,
    position: Position,
    /// What has been read and escaped, but not yet handed on.
    pending: Bytes,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    BeforeRequest,
    InRequestLine,
    Elsewhere,
}

impl<S> Lenient<S> {
    pub fn new(stream: S) -> Self {
        Self {
            stream,
            position: Position::BeforeRequest,
            pending: Bytes::new(),
        }
    }

    /// The bytes just read, if they have to change.
    fn escaped(&mut self, bytes: &[u8]) -> Option<Bytes> {
        if self.position == Position::BeforeRequest && !bytes.is_empty() {
            let method = bytes
                .iter()
                .take_while(|byte| byte.is_ascii_uppercase() || **byte == b'-');
            let is_request = bytes[method.count()..].starts_with(b" /");
            self.position = if is_request {
                Position::InRequestLine
            } else {
                Position::Elsewhere
            };
        }
        if self.position != Position::InRequestLine {
            return None;
        }
        let (line, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).unwrap_or(bytes.len()));
        if !rest.is_empty() {
            self.position = Position::Elsewhere;
        }
        let escaped = std::borrow::Cow::from(percent_encode(line, REFUSED));
        (escaped.len() > line.len()).then(|| [escaped.as_bytes(), rest].concat().into())
    }

    fn note_written(&mut self, start: &[u8]) {
        if matches!(start.strip_prefix(b"HTTP/1.1 "), Some([b'2'..=b'5', ..])) {
            self.position = Position::BeforeRequest;
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Lenient<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.pending.is_empty() {
            let start = buffer.filled().len();
            ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
            let Some(escaped) = self.escaped(&buffer.filled()[start..]) else {
                return Poll::Ready(Ok(()));
            };
            self.pending = escaped;
            buffer.set_filled(start);
        }
        let length = self.pending.len().min(buffer.remaining());
        buffer.put_slice(&self.pending.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Lenient<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.note_written(pieces.first().map_or(&[], |piece| piece));
        Pin::new(&mut self.stream).poll_write_vectored(context, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
