//! The stored form of a dataset: gzipped JSON Lines in which each record has its part.

use std::io::{BufWriter, IntoInnerError, Write};

use anyhow::Result;
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Record, formats};

/// Headers repeat from one request to the next, and the compressor finds that best in long pieces.
const BUFFER: usize = 1 << 18;

/// Records in the stored form.
pub fn encode(records: impl IntoIterator<Item = impl serde::Serialize>) -> Result<Bytes> {
    Ok(compress(Vec::new(), |out| write_json_lines(records, out))?.into())
}

pub fn gzip(lines: &[u8]) -> Result<Bytes> {
    Ok(compress(Vec::new(), |out| Ok(out.write_all(lines)?))?.into())
}

/// The records in a file's content, stored or in any other format. Errors cite `name`.
pub fn decode(name: &str, content: &[u8]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    let read = formats::read(
        name,
        content,
        &formats::Options::default(),
        &mut |record, _| {
            records.push(record);
            Ok(())
        },
    );
    read.map(|_| records)
}

pub fn write_json_lines(
    records: impl IntoIterator<Item = impl serde::Serialize>,
    out: &mut impl Write,
) -> Result<()> {
    for record in records {
        serde_json::to_writer(&mut *out, &record)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

fn compress<W: Write>(
    sink: W,
    write: impl FnOnce(&mut BufWriter<GzEncoder<W>>) -> Result<()>,
) -> Result<W> {
    let encoder = GzEncoder::new(sink, Compression::fast());
    let mut out = BufWriter::with_capacity(BUFFER, encoder);
    write(&mut out)?;
    let encoder = out.into_inner().map_err(IntoInnerError::into_error)?;
    Ok(encoder.finish()?)
}
