//! The stored form of a dataset: gzipped JSON Lines in which each record has its part.

use std::io::{BufRead, BufReader, BufWriter, IntoInnerError, Read, Seek, Write};

use anyhow::Result;
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::screen::screen;
use super::split::{Member, assign};
use super::{Counts, Profile, Record, Source, formats};
use crate::progress::Progress;
use crate::settings::{Screening, SplitSettings};
use crate::temporary::TemporaryFile;

/// Headers repeat from one request to the next, and the compressor finds that best in long pieces.
const BUFFER: usize = 1 << 18;

pub struct Ingested {
    /// What [`decode`] reads.
    pub content: Bytes,
    pub counts: Counts,
    pub profile: Profile,
}

/// Reads, screens, splits and encodes labelled traffic, and adds the cases. Blocks like [`Source::for_each`].
///
/// No part can be given before all records are seen, so they wait in a temporary file. Memory
/// holds some fifty bytes for each, and only after that the compressed result.
pub fn ingest(
    sources: &[Source],
    cases: &[Record],
    screening: Screening,
    split: &SplitSettings,
    progress: &Progress,
) -> Result<Ingested> {
    let mut members = Vec::new();
    let mut waiting = TemporaryFile::new()?;
    let mut out = BufWriter::with_capacity(BUFFER, zstd::Encoder::new(&mut waiting, 1)?);
    let profile = screen(sources, screening, progress, |mut record| {
        members.push(Member::of(&record));
        record.split = None;
        write_json_lines([&record], &mut out)
    })?;
    out.into_inner()
        .map_err(IntoInnerError::into_error)?
        .finish()?;

    progress.begin("splitting", members.len() as u64);
    let mut counts = Counts::default();
    waiting.rewind()?;
    let mut lines = BufReader::with_capacity(BUFFER, zstd::Decoder::new(waiting)?);
    let parts = assign(&members, split);
    let mut stored = compress(TemporaryFile::new()?, |out| {
        let mut line = Vec::new();
        for (member, part) in members.into_iter().zip(parts) {
            line.clear();
            lines.read_until(b'\n', &mut line)?;
            // Adding the last field as text spares parsing each record a second time.
            out.write_all(&line[..line.len() - "}\n".len()])?;
            out.write_all(br#","split":"#)?;
            serde_json::to_writer(&mut *out, &part)?;
            out.write_all(b"}\n")?;
            counts.add(member.label, Some(part));
            progress.advance(1);
        }
        for case in cases {
            counts.add(case.label, case.split);
        }
        write_json_lines(cases, out)
    })?;
    let mut content = Vec::new();
    stored.rewind()?;
    stored.read_to_end(&mut content)?;
    Ok(Ingested {
        content: content.into(),
        counts,
        profile,
    })
}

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
    formats::read(name, content, &[], &mut |record, _| {
        records.push(record);
        Ok(())
    })?;
    Ok(records)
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
