//! A stream that can be looked into before it is read, and cut into sections.

use std::io::{self, BufRead, Read};

/// The least that is asked of the source at once.
const CHUNK: usize = 32 << 10;

/// An error of the source ends the stream. Whoever made the source knows what it means.
pub struct Input<'a> {
    source: &'a mut dyn Read,
    buffer: Vec<u8>,
    start: usize,
    has_ended: bool,
    /// The bytes consumed so far.
    pub position: usize,
}

impl<'a> Input<'a> {
    pub fn new(source: &'a mut dyn Read) -> Self {
        Self {
            source,
            buffer: Vec::new(),
            start: 0,
            has_ended: false,
            position: 0,
        }
    }

    /// The next `length` bytes, or fewer at the end.
    pub fn peek(&mut self, length: usize) -> &[u8] {
        let held = self.buffer.len() - self.start;
        if held < length && !self.has_ended {
            self.buffer.drain(..self.start);
            self.start = 0;
            let missing = length.max(CHUNK) - held;
            let mut source = (&mut *self.source).take(missing as u64);
            self.has_ended = source.read_to_end(&mut self.buffer).ok() != Some(missing);
        }
        let held = &self.buffer[self.start..];
        &held[..held.len().min(length)]
    }

    pub fn next_byte(&mut self) -> Option<u8> {
        self.peek(1).first().copied()
    }

    /// Consumes `prefix` if the stream goes on with it.
    pub fn accept(&mut self, prefix: &[u8]) -> bool {
        let is_there = self.peek(prefix.len()) == prefix;
        self.consume(if is_there { prefix.len() } else { 0 });
        is_there
    }

    /// The bytes before the place that `find` gives. It is shown each byte once, and then
    /// `lookahead` more that it will see again.
    pub fn until(
        &mut self,
        lookahead: usize,
        find: impl FnMut(&[u8]) -> Option<usize>,
    ) -> impl Read {
        Section {
            input: self,
            lookahead,
            find: Some(find),
        }
    }

    /// The bytes before the next `byte`.
    pub fn until_byte(&mut self, byte: u8) -> impl Read {
        self.until(0, move |window| memchr::memchr(byte, window))
    }
}

impl Read for Input<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}

impl BufRead for Input<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(1);
        Ok(&self.buffer[self.start..])
    }

    fn consume(&mut self, length: usize) {
        self.start += length;
        self.position += length;
    }
}

struct Section<'i, 'a, F> {
    input: &'i mut Input<'a>,
    lookahead: usize,
    /// Gone once the end has been reached.
    find: Option<F>,
}

impl<F: FnMut(&[u8]) -> Option<usize>> Read for Section<'_, '_, F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Some(find) = &mut self.find else {
            return Ok(0);
        };
        // A window of what is buffered already, so that short sections move no bytes.
        self.input.peek(self.lookahead + 1);
        let buffered = self.input.fill_buf()?.len();
        let room = out
            .len()
            .min(buffered.saturating_sub(self.lookahead).max(1));
        let window = self.input.peek(room + self.lookahead);
        let end = find(window).filter(|&end| end <= room);
        let length = end.unwrap_or(room.min(window.len()));
        out[..length].copy_from_slice(&window[..length]);
        self.input.consume(length);
        self.find.take_if(|_| end.is_some());
        Ok(length)
    }
}

/// Reads to the end, or to an error, and returns the number of bytes.
pub fn drain(source: &mut dyn Read) -> usize {
    let (mut buffer, mut total) = ([0; 4096], 0);
    while let Ok(length @ 1..) = source.read(&mut buffer) {
        total += length;
    }
    total
}

/// Up to `limit` bytes, fewer at the end or at an error.
pub fn start_of(source: &mut dyn Read, limit: usize) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = source.take(limit as u64).read_to_end(&mut start);
    start
}
