//! gzip, deflate, brotli and zstd, whether they are declared or not.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use brotli_decompressor::{BrotliDecoderParameter, Decompressor};
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use super::input::{Input, drain};
use super::text;
use super::{Declared, Reader, Reserve, Role, file};
use crate::request::Unread;

/// Inflating and scanning a byte costs about this many times less than the model reading one.
const MAX_RATIO: usize = 256;
/// Short, repetitive bodies may inflate to this whatever their ratio.
const FREE_BYTES: usize = 256 << 10;
/// How much of a body is tried to learn whether it is compressed.
const TRIAL_BYTES: usize = 1 << 10;
/// The 8 MiB that RFC 9659 allows zstd in HTTP.
const ZSTD_WINDOW_LOG: u32 = 23;

#[derive(Clone, Copy, PartialEq)]
enum Codec {
    Gzip,
    Zlib,
    Deflate,
    Brotli,
    Zstd,
}

impl Codec {
    fn by_magic(start: &[u8]) -> Option<Self> {
        match *start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [method, flags, ..]
                if method & 0x8f == 8 && u16::from_be_bytes([method, flags]) % 31 == 0 =>
            {
                Some(Self::Zlib)
            }
            _ => None,
        }
    }

    /// The codec of content that came without a declaration.
    fn by_content(start: &[u8], is_whole_body: bool) -> Option<Self> {
        let gives = |codec: Self, is_wanted: fn(&[u8]) -> bool| {
            let mut plain = Vec::new();
            let read = codec
                .decoder(start, codec.window_log(start))
                .and_then(|decoder| decoder.take(TRIAL_BYTES as u64).read_to_end(&mut plain));
            read.is_ok() && !plain.is_empty() && is_wanted(&plain)
        };
        match Self::by_magic(start) {
            Some(Self::Zlib) if gives(Self::Zlib, |_| true) => Some(Self::Zlib),
            Some(codec @ (Self::Gzip | Self::Zstd)) => Some(codec),
            // These two have no magic number. A trial for each of many parts would cost too much.
            _ if is_whole_body && !file::is_text(start) => {
                let is_text = |plain: &[u8]| {
                    let printable = plain.iter().filter(|byte| byte.is_ascii_graphic()).count();
                    printable >= 4 && text::noise(plain) <= 1
                };
                [Self::Brotli, Self::Deflate]
                    .into_iter()
                    .find(|&codec| gives(codec, is_text))
            }
            _ => None,
        }
    }

    fn decoder<'a>(
        self,
        source: impl BufRead + 'a,
        window_log: u32,
    ) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(source)),
            Self::Zlib => Box::new(ZlibDecoder::new(source)),
            Self::Deflate => Box::new(DeflateDecoder::new(source)),
            Self::Brotli => {
                let mut decoder = Decompressor::new(source, 4096);
                // It would allow a window of 1 GiB, which HTTP does not.
                decoder.set_parameter(BrotliDecoderParameter::BROTLI_DECODER_PARAM_LARGE_WINDOW, 0);
                Box::new(decoder)
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(source)?;
                decoder.window_log_max(window_log)?;
                Box::new(decoder)
            }
        })
    }

    /// The binary logarithm of the past output that a decoder keeps, as the stream's header says.
    fn window_log(self, start: &[u8]) -> u32 {
        match (self, start) {
            (Self::Gzip | Self::Zlib | Self::Deflate, _) => 15,
            // RFC 7932, section 9.1.
            (Self::Brotli, [bits, ..]) if bits & 1 == 1 => 17 + u32::from(bits >> 1 & 7),
            (Self::Brotli, _) => 16,
            // RFC 8878, section 3.1.1.1.2. Later frames may have the default window.
            (Self::Zstd, [0x28, _, _, _, flags, window, ..]) if flags & 0x20 == 0 => {
                (10 + u32::from(window.div_ceil(8))).clamp(21, ZSTD_WINDOW_LOG)
            }
            (Self::Zstd, _) => ZSTD_WINDOW_LOG,
        }
    }
}

/// Bounds what all the decompressors of one body put out and hold.
pub struct Meter<'a> {
    received: Cell<usize>,
    inflated: Cell<usize>,
    windows: Cell<usize>,
    max_inflated: usize,
    reserve: Reserve<'a>,
}

impl<'a> Meter<'a> {
    pub fn new(max_inflated: usize, reserve: Reserve<'a>) -> Self {
        Self {
            received: Cell::new(0),
            inflated: Cell::new(0),
            windows: Cell::new(0),
            max_inflated,
            reserve,
        }
    }

    /// The body as it was sent.
    pub fn counting(&self, source: impl Read) -> impl Read {
        Counting(source, &self.received)
    }

    fn excess(&self) -> Option<Unread> {
        let inflated = self.inflated.get();
        if inflated > FREE_BYTES + MAX_RATIO * self.received.get() {
            Some(Unread::TooCostly)
        } else {
            (inflated > self.max_inflated).then_some(Unread::BodyTooLarge)
        }
    }
}

struct Counting<'a, R>(R, &'a Cell<usize>);

impl<R: Read> Read for Counting<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(out)?;
        self.1.update(|count| count + length);
        Ok(length)
    }
}

/// A decoder's output, which ends early at a fault or a bound.
struct Inflating<'a> {
    decoder: io::Result<Box<dyn Read + 'a>>,
    meter: &'a Meter<'a>,
    window: usize,
    produced: usize,
    stopped: Option<Unread>,
}

impl Read for Inflating<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let meter = self.meter;
        self.stopped = self.stopped.or(meter.excess());
        let read = match &mut self.decoder {
            _ if self.stopped.is_some() => return Ok(0),
            Ok(decoder) => decoder.read(out).ok(),
            Err(_) => None,
        };
        let length = read.unwrap_or_default();
        let growth = length.min(self.window.saturating_sub(self.produced));
        self.produced += length;
        meter.inflated.update(|bytes| bytes + length);
        meter.windows.update(|bytes| bytes + growth);
        if read.is_none() {
            self.stopped = Some(Unread::UnknownEncoding);
        } else if growth > 0 && !(meter.reserve)(meter.windows.get()) {
            self.stopped = Some(Unread::TooCostly);
        }
        Ok(length)
    }
}

impl Reader<'_> {
    /// Takes off the encodings of `Content-Encoding`, the last one first.
    pub(super) fn decode(&mut self, input: &mut Input, codings: &[&str], declared: Declared) {
        let Some((coding, inner)) = codings.split_last() else {
            return self.read(input, declared);
        };
        let magic = Codec::by_magic(input.peek(4));
        let codec = match coding.trim_ascii().to_ascii_lowercase().as_str() {
            _ if input.next_byte().is_none() => return,
            "gzip" | "x-gzip" => magic.filter(|&codec| codec == Codec::Gzip),
            "zstd" => Some(Codec::Zstd),
            "br" => Some(Codec::Brotli),
            "deflate" => magic.or(Some(Codec::Deflate)),
            // Chunk signatures stand between the bytes, which are as they were.
            "" | "identity" | "utf-8" | "aws-chunked" => None,
            _ => {
                self.leave_unread(Unread::UnknownEncoding);
                None
            }
        };
        let Some(codec) = codec else {
            return self.nested(|reader| reader.decode(input, inner, declared));
        };
        let stopped = self.inflate(input, codec, |reader, plain| {
            reader.decode(plain, inner, declared);
        });
        let trailing = input.next_byte().map(|_| Unread::UnknownEncoding);
        self.body.unread = self.body.unread.or(stopped).or(trailing);
    }

    /// Reads content that is compressed although nothing says so, if this is such content.
    pub(super) fn read_if_compressed(&mut self, input: &mut Input, declared: Declared) -> bool {
        let start = input.peek(self.limits.max_text_bytes);
        let is_whole_body =
            self.layers == 0 && !(declared.boundary.is_some() && start.starts_with(b"--"));
        let Some(codec) = Codec::by_content(start, is_whole_body) else {
            return false;
        };
        // An application may take the bytes as they are.
        self.search(start, declared.name);
        let stopped = self.inflate(input, codec, |reader, plain| {
            // No archive is opened, and `.tar.gz` is one like `.zip`.
            if infer::archive::is_tar(plain.peek(512)) {
                reader.skip(declared.name, 512);
            } else {
                reader.read(plain, declared);
            }
        });
        // A compressed file may be cut into chunks, or be a sparse image.
        let is_archive = ["zip", "zstd", "tar"].map(|kind| declared.content_type.contains(kind));
        match stopped {
            None => {}
            Some(Unread::UnknownEncoding) if !declared.is_document() => self.skip(declared.name, 1),
            Some(_) if declared.role == Role::File || is_archive.contains(&true) => {
                self.skip(declared.name, 1);
            }
            Some(reason) => self.leave_unread(reason),
        }
        let rest = drain(input);
        if rest > 0 && declared.is_document() {
            self.leave_unread(Unread::UnknownEncoding);
        }
        self.skip(declared.name, rest);
        true
    }

    /// Lets `read` have the decompressed bytes. Returns why they ended early, if they did.
    fn inflate(
        &mut self,
        input: &mut Input,
        codec: Codec,
        read: impl FnOnce(&mut Self, &mut Input),
    ) -> Option<Unread> {
        let window_log = codec.window_log(input.peek(6));
        let mut plain = Inflating {
            decoder: codec.decoder(input, window_log),
            meter: self.meter,
            window: 1 << window_log,
            produced: 0,
            stopped: None,
        };
        self.nested(|reader| read(reader, &mut Input::new(&mut plain)));
        let held = plain.produced.min(plain.window);
        self.meter.windows.update(|bytes| bytes - held);
        plain.stopped
    }
}
