//! Numbered lines of bounded length.

use std::io::{BufRead, BufReader, Error, Read, Result};

const BUFFER: usize = 1 << 16;
/// Far above any request that is judged whole, yet a file without line ends cannot fill memory.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

pub struct Lines<'a> {
    input: BufReader<Box<dyn Read + 'a>>,
    line: Vec<u8>,
    number: u64,
    line_ends_seen: u64,
}

impl<'a> Lines<'a> {
    pub fn new(input: impl Read + 'a) -> Self {
        Self {
            input: BufReader::with_capacity(BUFFER, Box::new(input)),
            line: Vec::new(),
            number: 1,
            line_ends_seen: 0,
        }
    }

    /// The current line without its line end.
    pub fn current(&self) -> &[u8] {
        self.line.trim_suffix(b"\n").trim_suffix(b"\r")
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// Moves to the next line; false at the end of the file.
    pub fn advance(&mut self) -> Result<bool> {
        self.line.clear();
        self.number = self.line_ends_seen + 1;
        let mut bounded = (&mut self.input).take(MAX_RECORD_BYTES as u64 + 1);
        let length = bounded.read_until(b'\n', &mut self.line)?;
        if length > MAX_RECORD_BYTES {
            return Err(Error::other("the line is longer than 16 MiB"));
        }
        self.line_ends_seen += 1;
        Ok(length > 0)
    }

    /// Moves to the next line that is not blank; false at the end of the file.
    pub fn advance_to_text(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.line.trim_ascii_start().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Up to `length` bytes after the current line, whatever lines they span.
    pub fn take(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.input)
            .take(length as u64)
            .read_to_end(&mut bytes)?;
        self.line_ends_seen += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        Ok(bytes)
    }
}
