//! The way in for traffic that will be stored or learned from.

use std::io::{BufReader, BufWriter, IntoInnerError, Seek};

use anyhow::Result;
use rayon::prelude::*;

use super::profile::{Profile, Profiler};
use super::source::check_found;
use super::suspects::{Doubt, Sieve};
use super::{Label, Labels, Record, Source, write_json_lines};
use crate::progress::Progress;
use crate::redact::replace_secrets;
use crate::settings::Screening;
use crate::temporary::TemporaryFile;

/// Requests are examined in portions of up to this many, or this many bytes.
const PORTION: usize = 1024;
const PORTION_BYTES: usize = 4 << 20;

/// All records of these sources, screened. Blocks like [`Source::for_each`].
pub fn read_screened(
    sources: &[Source],
    screening: Screening,
    progress: &Progress,
) -> Result<(Vec<Record>, Profile)> {
    let mut records = Vec::new();
    let profile = screen(sources, screening, progress, |record| {
        records.push(record);
        Ok(())
    })?;
    Ok((records, profile))
}

/// Replaces secrets, sets suspected attacks aside, and hands on the rest. Logs what it warns of.
pub(super) fn screen(
    sources: &[Source],
    screening: Screening,
    progress: &Progress,
    visit: impl FnMut(Record) -> Result<()>,
) -> Result<Profile> {
    progress.begin("reading", 0);
    let mut screen = Screen {
        screening,
        visit,
        profiler: Profiler::default(),
        sieve: Sieve::new()?,
        doubtful: BufWriter::new(TemporaryFile::new()?),
    };
    let (mut skipped, mut found) = (Vec::new(), 0);
    for source in sources {
        screen.profiler.begin_source();
        let is_unchecked = source.label == Some(Label::Benign) && !screening.keep_suspects;
        let (mut portion, mut bytes) = (Vec::new(), 0);
        skipped.extend(source.for_each(Labels::Required, |record, at| {
            progress.check()?;
            progress.advance(1);
            found += 1;
            bytes += record.request.size();
            portion.push((record, at.to_string()));
            if portion.len() == PORTION || bytes >= PORTION_BYTES {
                bytes = 0;
                screen.take(std::mem::take(&mut portion), is_unchecked)?;
            }
            Ok(())
        })?);
        screen.take(portion, is_unchecked)?;
    }
    check_found(sources, found)?;
    let mut profile = screen.finish()?;
    for warning in &profile.warnings {
        tracing::warn!("{warning}");
    }
    profile.warnings.extend(skipped);
    Ok(profile)
}

struct Screen<V> {
    screening: Screening,
    visit: V,
    profiler: Profiler,
    sieve: Sieve,
    /// Each doubtful record with its place and the doubt, until all the traffic has been seen.
    doubtful: BufWriter<TemporaryFile>,
}

impl<V: FnMut(Record) -> Result<()>> Screen<V> {
    /// Takes records, each with its file and line.
    fn take(&mut self, mut portion: Vec<(Record, String)>, is_unchecked: bool) -> Result<()> {
        let unchecked = portion
            .iter()
            .map(|(record, _)| record)
            .filter(|_| is_unchecked);
        let mut doubts = self
            .sieve
            .examine(&unchecked.collect::<Vec<_>>())?
            .into_iter();
        if !self.screening.keep_secrets {
            // A generated request is made of screened ones and of made-up values.
            let originals = portion
                .par_iter_mut()
                .filter(|(record, _)| record.origin.is_none());
            originals.for_each(|(record, _)| replace_secrets(&mut record.request));
        }
        for (record, place) in portion {
            if let Some(doubt) = doubts.next().flatten() {
                write_json_lines([(record, place, doubt)], &mut self.doubtful)?;
            } else {
                self.profiler.add(&record);
                (self.visit)(record)?;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Profile> {
        let mut doubtful = self
            .doubtful
            .into_inner()
            .map_err(IntoInnerError::into_error)?;
        doubtful.rewind()?;
        for row in serde_json::Deserializer::from_reader(BufReader::new(doubtful)).into_iter() {
            let (record, place, doubt): (Record, String, Doubt) = row?;
            if self.sieve.is_suspect(&doubt) {
                self.profiler.set_aside(record.request, place);
            } else {
                self.profiler.add(&record);
                (self.visit)(record)?;
            }
        }
        Ok(self.profiler.finish())
    }
}
