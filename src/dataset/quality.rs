//! What in a dataset will spoil a model.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use serde::Serialize;

use super::Record;
use crate::request::Request;
use crate::text::clipped;

/// With fewer benign requests than this, the held-back figures mean little.
const FEW: usize = 50;
/// Headers are compared on this many requests of each label, spread over the input.
const HEADER_SAMPLE: usize = 2048;
/// A header gives the label away when the shares of the two labels that have it differ by this.
const GIVEAWAY: f64 = 0.8;
const MAX_LISTED: usize = 10_000;
const MAX_NAMED: usize = 5;

#[derive(Debug, Default)]
pub struct QualityReport {
    pub warnings: Vec<String>,
    /// How many suspected attacks were left out of sources labelled benign.
    pub set_aside: u64,
    /// The first ten thousand of them.
    pub suspects: Vec<Suspect>,
}

#[derive(Debug, Serialize)]
pub struct Suspect {
    /// Its file and line.
    pub source: String,
    #[serde(flatten)]
    pub request: Request,
}

/// Looks at records one by one, keeping eight bytes of each. Arrays are benign, then malicious.
#[derive(Default)]
pub(super) struct QualityCheck {
    /// A hash of each request, with its label as the lowest bit.
    fingerprints: Vec<u64>,
    rows: [usize; 2],
    rows_by_source: Vec<[usize; 2]>,
    samples: [Vec<Vec<(String, String)>>; 2],
    profile: QualityReport,
}

impl QualityCheck {
    pub fn add(&mut self, record: &Record, source: usize) {
        if record.origin.is_some() {
            return;
        }
        let label = usize::from(record.is_malicious());
        let hasher = FixedState::default();
        self.fingerprints
            .push(hasher.hash_one(&record.request) << 1 | label as u64);
        self.rows[label] += 1;
        self.rows_by_source
            .resize(self.rows_by_source.len().max(source + 1), [0, 0]);
        self.rows_by_source[source][label] += 1;
        // Reservoir sampling.
        let sample = &mut self.samples[label];
        if sample.len() < HEADER_SAMPLE {
            sample.push(record.request.headers.clone());
        } else if let Some(old) =
            sample.get_mut(hasher.hash_one(self.rows) as usize % self.rows[label])
        {
            old.clone_from(&record.request.headers);
        }
    }

    pub fn set_aside(&mut self, request: Request, source: String) {
        self.profile.set_aside += 1;
        if self.profile.suspects.len() < MAX_LISTED {
            self.profile.suspects.push(Suspect { source, request });
        }
    }

    pub fn finish(mut self) -> QualityReport {
        self.fingerprints.sort_unstable();
        let checks = [
            Self::suspects,
            Self::conflicts,
            Self::few_benign,
            Self::telling_sources,
            Self::telling_headers,
            Self::duplicates,
        ];
        self.profile.warnings = checks.iter().filter_map(|check| check(&self)).collect();
        self.profile
    }

    fn suspects(&self) -> Option<String> {
        let QualityReport {
            set_aside,
            suspects,
            ..
        } = &self.profile;
        let places: Vec<_> = suspects
            .iter()
            .take(MAX_NAMED)
            .map(|suspect| &*suspect.source)
            .collect();
        (*set_aside > 0).then(|| {
            format!(
                "suspected attacks in benign sources were set aside: {set_aside}, starting at {}",
                places.join("; ")
            )
        })
    }

    fn repeats(&self) -> impl Iterator<Item = &[u64]> {
        self.fingerprints.chunk_by(|a, b| a >> 1 == b >> 1)
    }

    fn conflicts(&self) -> Option<String> {
        let count = self
            .repeats()
            .filter(|same| same.first() != same.last())
            .count();
        (count > 0).then(|| {
            format!("conflicting labels: requests that are both benign and malicious: {count}")
        })
    }

    fn duplicates(&self) -> Option<String> {
        let rows = self.fingerprints.len();
        let count = rows - self.repeats().count();
        (count * 10 > rows).then(|| format!("{count} of {rows} requests are duplicates, so there is less to learn from than it seems"))
    }

    fn few_benign(&self) -> Option<String> {
        let [benign, _] = self.rows;
        (benign < FEW).then(|| format!("too few benign requests to learn what is normal: {benign}"))
    }

    fn has_enough(&self) -> bool {
        self.rows.iter().all(|&rows| rows >= FEW / 5)
    }

    fn telling_sources(&self) -> Option<String> {
        (self.has_enough() && self.rows_by_source.iter().all(|rows| rows.contains(&0))).then(|| {
            "the source gives the label away: if the attacks were not aimed at this site, the model \
             learns the difference between the sources; give them as graft donors instead".into()
        })
    }

    /// Names only headers, since values may be private.
    fn telling_headers(&self) -> Option<String> {
        let mut shares = HashMap::<(String, Option<&str>), [f64; 2]>::default();
        for (label, sample) in self.samples.iter().enumerate() {
            for headers in sample {
                let traits = headers.iter().flat_map(|(name, value)| {
                    [None, Some(&**value)].map(|value| (name.to_ascii_lowercase(), value))
                });
                for found in traits.collect::<BTreeSet<_>>() {
                    shares.entry(found).or_default()[label] += 1.0 / sample.len() as f64;
                }
            }
        }
        let telling = shares
            .iter()
            .filter(|(_, [benign, malicious])| (benign - malicious).abs() >= GIVEAWAY);
        let names: BTreeSet<_> = telling.map(|((name, _), _)| clipped(name, 40)).collect();
        let names: Vec<_> = names.into_iter().take(MAX_NAMED).collect();
        (self.has_enough() && !names.is_empty())
            .then(|| format!("a header gives the label away, and the model may learn it instead of the attacks: {}", names.join(", ")))
    }
}
