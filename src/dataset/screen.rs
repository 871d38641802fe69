//! The way in for traffic that will be stored or learned from.

use anyhow::Result;

use super::profile::{Profile, Profiler};
use super::{Label, Labels, Record, Source, suspects};
use crate::progress::Progress;
use crate::redact::replace_secrets;
use crate::settings::Screening;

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
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<Profile> {
    progress.begin("reading", 0);
    let mut profiler = Profiler::default();
    let mut skipped = Vec::new();
    for source in sources {
        profiler.begin_source();
        let is_unchecked = source.label == Some(Label::Benign) && !screening.keep_suspects;
        skipped.extend(source.for_each(Labels::Required, |mut record, at| {
            progress.check()?;
            progress.advance(1);
            let is_suspect = is_unchecked && suspects::is_suspect(&record.request);
            // A generated request is made of screened ones and of made-up values.
            if !screening.keep_secrets && record.origin.is_none() {
                replace_secrets(&mut record.request);
            }
            if is_suspect {
                profiler.set_aside(record.request, at);
                return Ok(());
            }
            profiler.add(&record);
            visit(record)
        })?);
    }
    let mut profile = profiler.finish();
    for warning in &profile.warnings {
        tracing::warn!("{warning}");
    }
    profile.warnings.extend(skipped);
    Ok(profile)
}
