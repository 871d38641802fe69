//! From the bytes of one file to its records. The content decides the format, not the name.

mod access_log;
mod columns;
mod har;
mod json;
mod lines;
mod raw_http;
mod table;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::{self, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use self::columns::Columns;
use self::lines::Lines;
use super::Record;
use crate::settings::ColumnMapping;

/// A format must show within this many bytes, which leaves room for a title above a table.
const START: usize = 1 << 16;
/// A file fails if more than one in this many of its rows hold no request.
const TOLERATED_ONE_IN: u64 = 20;
/// How many skipped rows of a file are named.
const EXAMPLES: usize = 3;

type Input<'a> = Box<dyn Read + 'a>;

/// Where a record stands, such as `access.log, line 7`.
#[derive(Clone, Copy, Debug)]
pub struct Position<'a> {
    file: &'a str,
    unit: &'static str,
    number: u64,
}

impl<'a> Position<'a> {
    pub(super) fn row(file: &'a str, number: u64) -> Self {
        Self {
            file,
            unit: "row",
            number,
        }
    }
}

impl fmt::Display for Position<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, {} {}", self.file, self.unit, self.number)
    }
}

/// Hands each record of a file to `visit`. Returns a warning if some rows held no request.
pub fn read(
    name: &str,
    input: impl Read,
    mapping: &[ColumnMapping],
    visit: &mut dyn FnMut(Record, Position) -> Result<()>,
) -> Result<Option<String>> {
    let mut rows = Rows {
        at: Position {
            file: name,
            unit: "line",
            number: 1,
        },
        visit,
        read: 0,
        skipped: 0,
        examples: Vec::new(),
    };
    let columns = Columns::new(mapping)?;
    let (format, input) =
        open(Box::new(input), &columns).with_context(|| format!("reading {name}"))?;
    match format {
        Format::Empty => Ok(()),
        Format::JsonLines => {
            let mut objects = json::Objects::new(columns);
            rows.take_lines(input, |lines| objects.read_line(lines.current()))
        }
        Format::RawHttp => rows.take_lines(input, raw_http::read),
        Format::AccessLog(layout) => {
            rows.take_lines(input, |lines| access_log::read(layout, lines.current()))
        }
        Format::JsonArray => json::read_array(input, columns, &mut rows),
        Format::Har => har::read(input, &mut rows),
        Format::Table(header) => table::read_text(input, header, &columns, &mut rows),
        Format::Parquet => table::read_parquet(input, columns, &mut rows),
    }?;
    rows.check()?;
    Ok((rows.skipped > 0).then(|| rows.describe_skipped()))
}

enum Format {
    Empty,
    JsonLines,
    JsonArray,
    Har,
    RawHttp,
    AccessLog(&'static regex::bytes::Regex),
    Table(table::Header),
    Parquet,
}

/// The format and the decompressed content.
fn open<'a>(input: Input<'a>, columns: &Columns) -> Result<(Format, Input<'a>)> {
    let (magic, input) = peek(input, |start| start.len() >= 4)?;
    let bytes: Input = match magic[..] {
        [b'P', b'A', b'R', b'1', ..] => return Ok((Format::Parquet, input)),
        [b'P', b'K', 3, 4, ..] => {
            bail!("this is a zip file or a spreadsheet; unpack it, or save it as CSV")
        }
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(input)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(input)?),
        _ => input,
    };
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    let whole_lines = |start: &[u8]| memchr::memrchr(b'\n', start).unwrap_or(0);
    let (start, input) = peek(Box::new(text), |start| {
        whole_lines(start) >= har::START
            && recognise(&start[..whole_lines(start)], columns).is_some()
    })?;
    if start.trim_ascii().is_empty() && start.len() < START {
        return Ok((Format::Empty, input));
    }
    ensure!(
        start.contains(&b'\n') || !start.trim_ascii().contains(&b'\r'),
        "its lines end in carriage returns alone; save it with LF or CRLF line ends"
    );
    let format = recognise(&start, columns).context(
        "the format is not known. Give JSON, an access log, HAR, raw HTTP, Parquet, or a table \
         whose header row names a URL column (`--column url=NAME`, or `columns` in a Dataset)",
    )?;
    Ok((format, input))
}

/// The start of the input, and the input from its start. A live stream is not waited on for more
/// than is enough.
fn peek(
    mut input: Input<'_>,
    is_enough: impl Fn(&[u8]) -> bool,
) -> io::Result<(Vec<u8>, Input<'_>)> {
    let mut start = Vec::new();
    let mut piece = [0; 8192];
    while start.len() < START && !is_enough(&start) {
        match input.read(&mut piece)? {
            0 => break,
            length => start.extend(&piece[..length]),
        }
    }
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

/// The format of the first line that has one.
fn recognise(start: &[u8], columns: &Columns) -> Option<Format> {
    if har::begins(start) {
        return Some(Format::Har);
    }
    let array = start.trim_ascii_start().strip_prefix(b"[");
    if matches!(array.map(<[u8]>::trim_ascii_start), Some([b'{' | b']', ..])) {
        return Some(Format::JsonArray);
    }
    start
        .split(|&byte| byte == b'\n')
        .enumerate()
        .find_map(|(index, line)| {
            if line.trim_ascii_start().starts_with(b"{") {
                Some(Format::JsonLines)
            } else if raw_http::request_line(line).is_some() {
                Some(Format::RawHttp)
            } else {
                let log = access_log::layout_of(line).map(Format::AccessLog);
                log.or_else(|| table::Header::of(line, index, columns).map(Format::Table))
            }
        })
}

/// Passes on the rows of a file that hold a request, and counts the others.
struct Rows<'a> {
    at: Position<'a>,
    visit: &'a mut dyn FnMut(Record, Position) -> Result<()>,
    read: u64,
    skipped: u64,
    examples: Vec<String>,
}

impl Rows<'_> {
    fn take(&mut self, number: u64, row: Result<Record>) -> Result<()> {
        self.at.number = number;
        match row {
            Ok(record) => {
                self.read += 1;
                (self.visit)(record, self.at)
            }
            Err(error) if error.is::<io::Error>() => Err(error.context(self.at.to_string())),
            Err(error) => {
                self.skipped += 1;
                if self.examples.len() < EXAMPLES {
                    self.examples
                        .push(format!("{} {number}: {error:#}", self.at.unit));
                }
                // A huge file of the wrong kind need not be read to its end.
                if self.skipped > self.read + 10_000 {
                    self.check()
                } else {
                    Ok(())
                }
            }
        }
    }

    /// Takes the record that `read` finds on each line with text.
    fn take_lines(
        &mut self,
        input: Input,
        mut read: impl FnMut(&mut Lines) -> Result<Record>,
    ) -> Result<()> {
        let mut lines = Lines::new(input);
        loop {
            match lines.advance_to_text() {
                Ok(true) => self.take(lines.number(), read(&mut lines))?,
                Ok(false) => return Ok(()),
                Err(error) => self.take(lines.number(), Err(error.into()))?,
            }
        }
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.skipped * TOLERATED_ONE_IN <= self.read + self.skipped,
            self.describe_skipped()
        );
        Ok(())
    }

    fn describe_skipped(&self) -> String {
        let Self {
            at, skipped, read, ..
        } = self;
        let examples = self.examples.join("; ");
        format!(
            "{}, {examples} ({skipped} of {} rows hold no request)",
            at.file,
            read + skipped
        )
    }
}
