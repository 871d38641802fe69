//! Scores labelled requests once. Figures, the threshold and the report all read those scores.

mod binomial;
pub mod compare;
pub mod gate;
mod probes;
pub mod threshold;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;

pub use self::binomial::upper_bound;
use crate::dataset::{self, Labels, Record, Source};
use crate::model::{Bundle, Cache, Metrics, Model, Prepared, Score, Threshold};
use crate::progress::Progress;

/// Requests that are parsed and scored at once.
const PORTION: usize = 512;
/// A site's requests share most of their pieces.
const CACHE_BYTES: usize = 16 << 20;

/// What a model made of one request.
#[derive(Clone, Copy)]
pub struct Scored {
    pub logit: f32,
    pub is_malicious: bool,
    /// Enforce blocks such a request whatever its score. A case was read under its detector's limits.
    pub is_unread: bool,
    pub is_case: bool,
}

impl Scored {
    fn new(record: &Record, request: &Prepared, score: &Score) -> Self {
        Self {
            logit: score.logit,
            is_malicious: record.is_malicious(),
            is_unread: request.parsed.unread.is_some() && record.case.is_none(),
            is_case: record.case.is_some(),
        }
    }

    pub fn is_flagged(&self, threshold: Threshold) -> bool {
        self.is_unread || threshold.flags(self.logit)
    }
}

/// Hands each record to `visit` in order, as a detector with the default limits would score it.
pub fn for_each_score(
    model: &Model,
    records: &[&Record],
    mut visit: impl FnMut(&Record, &Prepared, &Score) -> Result<()>,
) -> Result<()> {
    let cache = Cache::new(CACHE_BYTES);
    for records in records.chunks(PORTION) {
        for (record, (prepared, score)) in
            records.iter().zip(score_portion(model, records, &cache)?)
        {
            visit(record, &prepared, &score)?;
        }
    }
    Ok(())
}

fn score_portion(
    model: &Model,
    records: &[&Record],
    cache: &Cache,
) -> Result<Vec<(Prepared, Score)>> {
    let prepare = |record: &&Record| Prepared::new(record.request.parse(), &model.reader);
    let prepared: Vec<_> = records.par_iter().map(prepare).collect();
    let readings: Vec<_> = prepared.iter().map(|request| &request.reading).collect();
    let scores = model.score(&readings, Some(cache))?;
    Ok(prepared.into_iter().zip(scores).collect())
}

pub fn score(model: &Model, records: &[&Record], progress: &Progress) -> Result<Vec<Scored>> {
    ensure!(
        records.iter().all(|record| record.label.is_some()),
        "every request needs a label to be evaluated on"
    );
    progress.begin("evaluating", records.len() as u64);
    let mut scored = Vec::with_capacity(records.len());
    for_each_score(model, records, |record, prepared, score| {
        scored.push(Scored::new(record, prepared, score));
        progress.advance(1);
        Ok(progress.check()?)
    })?;
    Ok(scored)
}

pub fn metrics(scored: &[Scored], threshold: Threshold) -> Metrics {
    Metrics::from_verdicts(
        scored
            .iter()
            .map(|row| (row.is_malicious, row.is_flagged(threshold))),
    )
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    #[serde(flatten)]
    pub metrics: Metrics,
    /// The requests that were not wholly read. They count as flagged.
    pub unread: usize,
    /// For each kind of attack that the data names.
    pub attacks: BTreeMap<String, AttackRecall>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct AttackRecall {
    pub rows: u64,
    pub caught: u64,
    pub recall: f64,
}

impl Evaluation {
    /// Holds only counts. Blocks like [`Source::for_each`].
    pub fn of(bundle: &Bundle, sources: &[Source], progress: &Progress) -> Result<Self> {
        let (cache, mut counts, mut unread) = (Cache::new(CACHE_BYTES), BTreeMap::new(), 0);
        let mut attacks = BTreeMap::<String, AttackRecall>::new();
        progress.begin("evaluating", 0);
        dataset::in_portions(sources, Labels::Required, |records, _| {
            for (record, (request, score)) in records.iter().zip(score_portion(
                &bundle.model,
                &Vec::from_iter(&records),
                &cache,
            )?) {
                let row = Scored::new(record, &request, &score);
                *counts
                    .entry((row.is_malicious, row.is_flagged(bundle.threshold)))
                    .or_default() += 1;
                unread += usize::from(row.is_unread);
                if let (Some(kind), true) = (&record.attack, row.is_malicious) {
                    let of_kind = attacks.entry(kind.clone()).or_default();
                    of_kind.rows += 1;
                    of_kind.caught += u64::from(row.is_flagged(bundle.threshold));
                    of_kind.recall = of_kind.caught as f64 / of_kind.rows as f64;
                }
            }
            progress.advance(records.len() as u64);
            Ok(())
        })?;
        Ok(Self {
            metrics: Metrics::from_verdicts(
                counts
                    .into_iter()
                    .flat_map(|(verdict, count)| std::iter::repeat_n(verdict, count)),
            ),
            unread,
            attacks,
        })
    }
}
