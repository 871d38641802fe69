//! CSV, TSV and Parquet.

use std::io::{self, BufRead, BufReader};

use anyhow::{Context, Result, anyhow, bail};
use csv::{ByteRecord, ReaderBuilder};
use parquet::file::reader::SerializedFileReader;

use super::columns::Columns;
use super::line::LineReader;
use super::names::Column;
use super::{Input, Rows};
use crate::request::bytes_as_text;
use crate::temporary::TemporaryFile;

/// The row that names a table's columns.
pub struct Header {
    lines_above: usize,
    delimiter: u8,
    names: Vec<String>,
}

impl Header {
    /// The header that this line is, if one of its cells names the URL.
    pub fn of(line: &[u8], lines_above: usize, columns: &Columns) -> Option<Self> {
        let headers = b",;\t|".iter().filter_map(|&delimiter| {
            let cells = reader(delimiter)
                .from_reader(line)
                .into_byte_records()
                .next()?
                .ok()?;
            let names: Vec<_> = cells.iter().map(bytes_as_text).collect();
            // A name is no sentence and no JSON, so a line of a log is no header.
            let is_name = |name: &String| !name.contains(['"', '{', '}']);
            (columns.layout(&names).has(&Column::Url) && names.iter().all(is_name)).then_some(
                Self {
                    lines_above,
                    delimiter,
                    names,
                },
            )
        });
        headers.rev().max_by_key(|header| header.names.len())
    }
}

fn reader(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true);
    builder
}

pub fn read_text(input: Input, header: Header, columns: &Columns, rows: &mut Rows) -> Result<()> {
    let Header {
        lines_above,
        delimiter,
        names,
    } = header;
    let file = rows.at.file;
    if let Some(column) = columns.missing(&names) {
        bail!("{file} has no column named {column}");
    }
    let layout = columns.layout(&names);
    let mut input = BufReader::new(input);
    for _ in 0..lines_above {
        input.skip_until(b'\n')?;
    }
    let mut table = reader(delimiter).from_reader(input);
    let mut cells = ByteRecord::new();
    while table
        .read_byte_record(&mut cells)
        .with_context(|| format!("reading {file}"))?
    {
        let is_blank = |cell: &[u8]| cell.trim_ascii().is_empty();
        // Files that were joined repeat their header.
        if cells.iter().all(is_blank) || cells.iter().eq(names.iter().map(String::as_bytes)) {
            continue;
        }
        let record = if cells.iter().skip(names.len()).all(is_blank) {
            layout.record(|index| Some(bytes_as_text(cells.get(index)?).into()))
        } else {
            Err(anyhow!(
                "the row has more cells than the header; quote cells that hold the delimiter"
            ))
        };
        rows.take(
            lines_above as u64 + cells.position().map_or(0, csv::Position::line),
            record.map(Some),
        )?;
    }
    Ok(())
}

/// Parquet is read from its end, so a stream first goes to a temporary file.
pub fn read_parquet(mut input: Input, mut reader: LineReader, rows: &mut Rows) -> Result<()> {
    let file = rows.at.file;
    let reading = || format!("reading {file}");
    let mut copy = TemporaryFile::new()?;
    io::copy(&mut input, &mut copy).with_context(reading)?;
    rows.at.unit = "row";
    for (number, row) in (1..).zip(SerializedFileReader::new(copy.0).with_context(reading)?) {
        let entry = row.with_context(reading)?.to_json_value();
        reader
            .read_entry(&entry)
            .into_iter()
            .try_for_each(|row| rows.take(number, row))?;
    }
    Ok(())
}
