//! From the bytes of one file to its records. The content decides the format, not the name.

mod access_log;
mod array;
mod columns;
mod combined;
mod envelope;
mod har;
mod json;
mod line;
mod lines;
mod log_format;
mod names;
mod pattern;
mod raw_http;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod w3c;

use std::fmt;
use std::io::{self, Cursor, Read};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use self::columns::{Columns, Misread};
use self::line::LineReader;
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
/// Nothing for a row that is known to hold no request, which is no fault.
type Row = Result<Option<Record>>;

/// What the user has said of a source's layout.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Options {
    pub columns: Vec<ColumnMapping>,
    /// nginx's `log_format` or Apache's `LogFormat`.
    pub log_format: Option<String>,
}

/// The file gave no request, and nothing in it looks like one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotTraffic(String);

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
    options: &Options,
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
    let (columns, mut reader) = (Columns::new(&options.columns)?, LineReader::new(options)?);
    let (format, start, input) =
        open(Box::new(input), &columns, options).with_context(|| format!("reading {name}"))?;
    let read = match format {
        Format::Empty => return Ok(None),
        Format::Unknown => Err(anyhow::anyhow!(
            "reading {name}: the format is not known. Give JSON, an access log, HAR, raw HTTP, Parquet, or a table whose header row \
             names a URL column (`--column url=NAME`), or describe its lines (`--log-format`)"
        )),
        Format::Lines => rows.take_lines(input, |lines| reader.read_line(lines.current())),
        Format::RawHttp => rows.take_lines(input, |lines| vec![raw_http::read(lines).map(Some)]),
        Format::JsonArray => array::read_array(input, reader, &mut rows),
        Format::Har => har::read(input, &mut rows),
        Format::Table(header) => table::read_text(input, header, &columns, &mut rows),
        Format::Parquet => table::read_parquet(input, reader, &mut rows),
    };
    match read.and_then(|()| rows.check()) {
        Err(error)
            if rows.read == 0
                && start.is_some_and(|start| !mentions_a_request(&start))
                && !error.chain().any(<dyn std::error::Error>::is::<io::Error>) =>
        {
            Err(NotTraffic(format!("{error:#}")).into())
        }
        Ok(()) if rows.read == 0 => Err(NotTraffic(format!("{name} holds no requests")).into()),
        read => read.map(|()| (rows.skipped > 0).then(|| rows.describe_skipped())),
    }
}

/// Whether text has a method, or a cell or a value that is a path or an address.
fn mentions_a_request(text: &[u8]) -> bool {
    static MENTION: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        pattern::compile(
            r#"(?m)\b(?:GET|POST|PUT|PATCH|DELETE|HEAD)\b|(?:^|[,;\t|"])(?:https?://[^/\s]+)?/[\w/.-]*\?\w+="#,
        )
    });
    MENTION.is_match(text)
}

enum Format {
    Empty,
    Unknown,
    Lines,
    JsonArray,
    Har,
    RawHttp,
    Table(table::Header),
    Parquet,
}

/// The format, the start of the text unless it is a table's or an archive's, and the decompressed content.
fn open<'a>(
    input: Input<'a>,
    columns: &Columns,
    options: &Options,
) -> Result<(Format, Option<Vec<u8>>, Input<'a>)> {
    let (magic, input) = peek(input, |start| start.len() >= 4)?;
    match magic[..] {
        [b'P', b'A', b'R', b'1', ..] => return Ok((Format::Parquet, None, input)),
        [b'P', b'K', 3, 4, ..] => {
            bail!("this is a zip file or a spreadsheet; unpack it, or save it as CSV")
        }
        _ => {}
    }
    let whole_lines = |start: &[u8]| memchr::memrchr(b'\n', start).unwrap_or(0);
    let (start, input) = peek(text(input)?, |start| {
        whole_lines(start) >= har::START
            && recognise(&start[..whole_lines(start)], columns, options).is_some()
    })?;
    if start.trim_ascii().is_empty() && start.len() < START {
        return Ok((Format::Empty, None, input));
    }
    ensure!(
        start.contains(&b'\n') || !start.trim_ascii().contains(&b'\r'),
        "its lines end in carriage returns alone; save it with LF or CRLF line ends"
    );
    let format = recognise(&start, columns, options).unwrap_or(Format::Unknown);
    let start =
        matches!(format, Format::Unknown | Format::Lines | Format::JsonArray).then_some(start);
    Ok((format, start, input))
}

/// The input as UTF-8, with any compression and byte-order mark taken off.
pub fn text(input: Input<'_>) -> io::Result<Input<'_>> {
    let (magic, input) = peek(input, |start| start.len() >= 4)?;
    let bytes: Input = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(input)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(input)?),
        _ => input,
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(
        decoder.utf8_passthru(true).strip_bom(true).build(bytes),
    ))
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
fn recognise(start: &[u8], columns: &Columns, options: &Options) -> Option<Format> {
    if har::begins(start) {
        return Some(Format::Har);
    }
    let array = start.trim_ascii_start().strip_prefix(b"[");
    if matches!(array.map(<[u8]>::trim_ascii_start), Some([b'{' | b']', ..])) {
        return Some(Format::JsonArray);
    }
    let mut reader = LineReader::new(options).ok()?;
    let mut has_messages = false;
    let format = start
        .split(|&byte| byte == b'\n')
        .enumerate()
        .find_map(|(index, line)| {
            let rows = reader.read_line(line);
            has_messages |= !line.trim_ascii().is_empty()
                && !line.starts_with(b"#")
                && rows.iter().all(Result::is_ok);
            if line.trim_ascii_start().starts_with(b"{") || options.log_format.is_some() {
                Some(Format::Lines)
            } else if raw_http::request_line(line).is_some() {
                Some(Format::RawHttp)
            } else if rows.iter().any(|row| {
                row.as_ref()
                    .map_or_else(anyhow::Error::is::<Misread>, Option::is_some)
            }) {
                Some(Format::Lines)
            } else {
                table::Header::of(line, index, columns)
                    .filter(|_| w3c::Fields::of(line, columns).is_none())
                    .map(Format::Table)
            }
        });
    format.or(has_messages.then_some(Format::Lines))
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
    fn take(&mut self, number: u64, row: Row) -> Result<()> {
        self.at.number = number;
        match row {
            Ok(None) => Ok(()),
            Ok(Some(record)) => {
                self.read += 1;
                (self.visit)(record, self.at)
            }
            Err(error) if error.is::<io::Error>() || error.is::<Misread>() => {
                Err(error.context(self.at.to_string()))
            }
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

    /// Takes the rows that `read` finds on each line with text.
    fn take_lines(
        &mut self,
        input: Input,
        mut read: impl FnMut(&mut Lines) -> Vec<Row>,
    ) -> Result<()> {
        let mut lines = Lines::new(input);
        loop {
            match lines.advance_to_text() {
                Ok(true) => {
                    let number = lines.number();
                    read(&mut lines)
                        .into_iter()
                        .try_for_each(|row| self.take(number, row))?;
                }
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
