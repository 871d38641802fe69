//! From sources to one [`Sample`], on all cores, and reading no file that was read before.

use std::io::{BufRead, BufReader, BufWriter, IntoInnerError};
use std::sync::Mutex;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use bytes::Bytes;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::sample::{Row, Sample, ticket};
use super::source::check_found;
use super::{Labels, Source, write_json_lines};
use crate::progress::Progress;
use crate::redact::replace_secrets;
use crate::settings::Screening;
use crate::store::{self, Entry};

/// Raise this when the same file gives another sample.
const VERSION: u32 = 1;
/// The files' own samples are thinned until together they stand for about this much text for each
/// row of the final one. That bounds what a refresh has to merge.
const TEXT_FOR_A_ROW: u64 = 2500;
/// What a log takes once it is decompressed, roughly.
const COMPRESSION: u64 = 10;
/// The largest files may lie mostly outside the window, so they do not count towards thinning.
const UNCOUNTED_FILES: usize = 8;

/// Where each file's own sample is kept between runs, under a key for the file as it is.
pub trait SampleCache: Sync {
    fn load(&self, key: &str) -> Result<Option<Bytes>>;
    fn save(&self, key: &str, content: Bytes) -> Result<()>;
}

/// One file, or a whole source that has none.
struct Part<'a> {
    source: &'a Source,
    file: Option<Entry>,
    order: (u32, u32),
}

/// The first line of a stored sample. Its rows follow.
#[derive(Deserialize, Serialize)]
struct Head {
    /// No row before this time was offered, and none from this ticket on is in the uniform part.
    since: i64,
    thinned_from: u64,
    ceilings: [u64; 2],
    read: u64,
    warnings: Vec<String>,
}

pub struct Gathering<'a> {
    parts: Vec<Part<'a>>,
    sources: &'a [Source],
    screening: Screening,
    since: i64,
    progress: &'a Progress,
}

pub struct Gathered {
    pub sample: Sample,
    pub warnings: Vec<String>,
}

impl<'a> Gathering<'a> {
    /// Lists the files. This and all that follows blocks like [`Source::for_each`].
    pub fn new(
        sources: &'a [Source],
        screening: Screening,
        progress: &'a Progress,
    ) -> Result<Self> {
        let since = screening
            .window
            .map_or(i64::MIN, |window| window.start(Timestamp::now()));
        let mut parts = Vec::new();
        for (number, source) in (0..).zip(sources) {
            let files = source.files()?;
            let whole = files.is_empty().then_some(None);
            let files = files
                .into_iter()
                .filter(|file| modified(file) >= since)
                .map(Some);
            parts.extend((0..).zip(files.chain(whole)).map(|(index, file)| Part {
                source,
                file,
                order: (number, index),
            }));
        }
        Ok(Self {
            parts,
            sources,
            screening,
            since,
            progress,
        })
    }

    /// Stores the samples of one shard's files, for [`Gathering::merge`] to find.
    pub fn read_shard(&self, index: usize, shards: usize, cache: &dyn SampleCache) -> Result<()> {
        let own: Vec<_> = self
            .parts
            .iter()
            .filter(|part| part.file.is_some())
            .skip(index)
            .step_by(shards)
            .collect();
        let ceiling = self.ceiling();
        self.each(&own, |part| self.stored(part, ceiling, cache).map(drop))
            .map(drop)
    }

    /// The keys of the files' samples in a cache.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        self.parts.iter().filter_map(|part| self.key(part))
    }

    /// The rows' secrets have been replaced, unless they are to be kept.
    pub fn merge(&self, cache: Option<&dyn SampleCache>) -> Result<Gathered> {
        let ceiling = self.ceiling();
        let merged = Mutex::new(Sample::new(self.screening, ceiling));
        let warnings = self.each(&Vec::from_iter(&self.parts), |part| {
            let (head, rows) = match cache.filter(|_| part.file.is_some()) {
                Some(cache) => self.stored(part, ceiling, cache)?,
                None => self.read(part, ceiling)?,
            };
            let mut merged = merged.lock().ok().context("reading panicked")?;
            merged.read += head.read;
            (0..2).for_each(|label| merged.lower_ceiling(label, head.ceilings[label]));
            for Row {
                ticket,
                order,
                place,
                seen,
                mut record,
            } in rows.into_iter().filter(|row| self.is_recent(row.seen.time))
            {
                record.seen = seen;
                merged.offer(
                    ticket,
                    (part.order.0, part.order.1, order.2),
                    record,
                    || place,
                );
            }
            Ok(head.warnings)
        })?;
        let sample = merged.into_inner().ok().context("reading panicked")?;
        let window = self
            .screening
            .window
            .map(|window| format!("no request is from the last {}", String::from(window)));
        check_found(self.sources, sample.read as usize)
            .map_err(|error| window.map_or(error, crate::invalid::data))?;
        Ok(Gathered {
            sample,
            warnings: warnings.concat(),
        })
    }

    /// Of several errors, that of the first part is returned.
    fn each<T: Send>(
        &self,
        parts: &[&Part],
        work: impl Fn(&Part) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.progress.begin("reading", 0);
        let runtime = Handle::try_current().ok();
        let done = parts.par_iter().with_max_len(1).map(|part| {
            let _entered = runtime.as_ref().map(Handle::enter);
            work(part)
        });
        done.collect::<Vec<_>>().into_iter().collect()
    }

    fn is_recent(&self, time: Option<i64>) -> bool {
        time.is_none_or(|time| time >= self.since)
    }

    /// A power of two, so that a stored sample serves on while the traffic grows.
    fn ceiling(&self) -> u64 {
        let files = self.parts.iter().filter_map(|part| part.file.as_ref());
        let is_compressed =
            |file: &Entry| matches!(file.name.rsplit('.').next(), Some("gz" | "zst" | "parquet"));
        let mut sizes: Vec<_> = files
            .map(|file| file.size * if is_compressed(file) { COMPRESSION } else { 1 })
            .collect();
        sizes.sort_unstable();
        let text: u64 = sizes.iter().rev().skip(UNCOUNTED_FILES).sum();
        let wanted = TEXT_FOR_A_ROW * Sample::size_for(self.screening) as u64;
        u64::MAX >> (text / wanted).checked_ilog2().unwrap_or_default()
    }

    fn key(&self, part: &Part) -> Option<String> {
        let Entry {
            location,
            size,
            version,
            ..
        } = part.file.as_ref()?;
        let Screening {
            keep_secrets,
            sample_size,
            ..
        } = self.screening;
        let causes = (
            VERSION,
            location.to_string(),
            size,
            version,
            part.source.label,
            &part.source.options,
            keep_secrets,
            sample_size,
        );
        Some(store::key(&causes))
    }

    fn stored(
        &self,
        part: &Part,
        ceiling: u64,
        cache: &dyn SampleCache,
    ) -> Result<(Head, Vec<Row>)> {
        let key = self.key(part).context("only a file has a stored sample")?;
        // One that is damaged is made again.
        let found = cache.load(&key)?.and_then(|content| decode(&content).ok());
        if let Some(found) =
            found.filter(|(head, _)| head.since <= self.since && head.thinned_from >= ceiling)
        {
            return Ok(found);
        }
        let (head, rows) = self.read(part, ceiling)?;
        let mut content = zstd::Encoder::new(Vec::new(), 1)?;
        content.include_checksum(true)?;
        let mut lines = BufWriter::new(content);
        write_json_lines([&head], &mut lines)?;
        write_json_lines(&rows, &mut lines)?;
        let content = lines.into_inner().map_err(IntoInnerError::into_error)?;
        cache.save(&key, content.finish()?.into())?;
        Ok((head, rows))
    }

    fn read(&self, part: &Part, ceiling: u64) -> Result<(Head, Vec<Row>)> {
        let (mut sample, mut number) = (Sample::new(self.screening, ceiling), 0);
        let salt = part
            .file
            .as_ref()
            .map_or(part.order.0.into(), |file| file.size);
        let warnings =
            part.source
                .for_each_in(part.file.as_ref(), Labels::Required, |record, at| {
                    number += 1;
                    if number % 1024 == 0 {
                        self.progress.advance(1024);
                        self.progress.check()?;
                    }
                    if self.is_recent(record.seen.time) {
                        sample.read += 1;
                        sample.offer(ticket(salt, number), (0, 0, number), record, || {
                            at.to_string()
                        });
                    }
                    Ok(())
                })?;
        let head = Head {
            since: self.since,
            thinned_from: ceiling,
            ceilings: sample.ceilings,
            read: sample.read,
            warnings,
        };
        let mut rows: Vec<_> = sample.into_rows().into_iter().map(|(row, _)| row).collect();
        if !self.screening.keep_secrets {
            // A generated request is made of screened ones and of made-up values.
            let originals = rows
                .par_iter_mut()
                .filter(|row| row.record.origin.is_none());
            originals.for_each(|row| replace_secrets(&mut row.record.request));
        }
        Ok((head, rows))
    }
}

fn modified(file: &Entry) -> i64 {
    file.modified
        .duration_since(UNIX_EPOCH)
        .map_or(0, |age| age.as_secs() as i64)
}

fn decode(content: &[u8]) -> Result<(Head, Vec<Row>)> {
    let mut lines = BufReader::new(zstd::Decoder::new(content)?).lines();
    let head = serde_json::from_str(&lines.next().context("the sample is empty")??)?;
    let rows = lines.map(|line| Ok(serde_json::from_str(&line?)?));
    Ok((head, rows.collect::<Result<_>>()?))
}
